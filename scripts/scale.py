"""Time every family, method and command on simulated tables of growing size.

Usage: python scripts/scale.py [methods] [commands] [ROWSxCOLUMNS …] [FAMILY …] [COMMAND …]. Memory is as on Linux.
"""

import resource
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
import pyarrow.csv

import debiasbench
from debiasbench import Annotator, Method, Question
from debiasbench.concepts.encoding import encode
from debiasbench.registry import Registry

SIZES = [(1_000, 3), (1_000, 30), (100_000, 3), (100_000, 30), (100_000, 300), (1_000_000, 3), (1_000_000, 30)]
STUDIES = {
    **{model: (model, model) for model in ("linear", "logit", "poisson", "multinomial")},
    "regressor": ("linear", "d"),
    "trial": ("linear", "linear"),
}
COMMANDS = {"estimate": "logit", "diagnose": "d", "plan": "logit", "compare": "logit"}
# A small process in between, since a child's peak memory starts from its parent's.
PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def chosen(names: Iterable[str]) -> list[str]:
    """Those named on the command line, or else all."""
    return [name for name in names if name in sys.argv] or list(names)


def simulate(rows: int, columns: int) -> pd.DataFrame:
    """Every label is known on a twentieth of the rows, and on at least 500."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(columns, rows)).round(4)
    d, z = rng.integers(2, size=(2, rows))
    eta = x.sum(axis=0) / np.sqrt(columns) / 2 + 0.3 * d
    labels = {"d": d, "linear": rng.normal(eta).round(4), "logit": 1 * (rng.logistic(size=rows) < eta)}
    labels["poisson"] = rng.poisson(np.exp(eta))
    labels["multinomial"] = (eta * np.arange(3)[:, None] + rng.gumbel(size=(3, rows))).argmax(axis=0)
    table = {f"x{i}": column for i, column in enumerate(x)} | {"z": z, "known": labels["linear"]}
    for name, gold in labels.items():
        table[f"{name}_llm"] = np.where(rng.random(rows) < 0.2, rng.permutation(gold), gold)
        table[name] = np.where(np.arange(rows) < max(500, rows // 20), gold, np.nan)
    return pd.DataFrame(table, copy=False)


def covariates(table: pd.DataFrame) -> str:
    return " + ".join(name for name in table if name.startswith("x"))


def methods(table: pd.DataFrame) -> None:
    adapters = [kind() for kind in Registry().all(Method).values()]
    times: dict[str, dict[str, float]] = {}
    for study in chosen(STUDIES):
        model, label = STUDIES[study]
        formula = f"{'known ~ d +' if study == 'regressor' else f'{model} ~'} {covariates(table)}"
        trial = {"treatment": "z", "treatment_probability": 0.5} if study == "trial" else {}
        annotator = Annotator("llm", {label: f"{label}_llm"}, scores=("linear_llm",) * bool(trial))
        sample = view = None  # frees the last study's
        start = perf_counter()
        sample = encode(table, Question(formula, model, (label,), **trial), [annotator])  # type: ignore[arg-type]
        times[study] = {"(encoding)": perf_counter() - start}
        for method in adapters:
            if not method.unsupported(view := method.view(sample, "llm")):
                start = perf_counter()
                method.attempt(view, np.random.default_rng(0))
                times[study][method.name] = perf_counter() - start
    print(pd.DataFrame(times).to_string(float_format="{:.3f}".format, na_rep=""))
    print(f"peak so far, with the table: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB", flush=True)


def commands(table: pd.DataFrame) -> None:
    questions = {"logit": f"logit ~ {covariates(table)}", "d": f"known ~ d + {covariates(table)}"}
    compare = ["--repetitions", "4", "--no-tracking"]
    with TemporaryDirectory() as folder:
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(table), path := Path(folder) / "table.csv")
        for name in chosen(COMMANDS):
            label, more = COMMANDS[name], compare * (name == "compare")
            question = ["--formula", questions[label], "--label", f"{label}={label}_llm"]
            command = [sys.executable, "-m", "debiasbench", name, str(path), *question, *more]
            start = perf_counter()
            peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command], cwd=folder))
            whole, start = perf_counter() - start, perf_counter()
            options = {"repetitions": 4, "tracking": False, "out": Path(folder) / "python"} if more else {}
            getattr(debiasbench, name)(table, questions[label], labels={label: f"{label}_llm"}, **options)
            print(
                f"{name:9} CLI on a CSV {whole:6.1f} s, {peak / 1e6:5.2f} GB; "
                f"Python on a DataFrame {perf_counter() - start:6.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    parts = [part for part in (methods, commands) if part.__name__ in sys.argv] or [methods, commands]
    sizes = [tuple(map(int, size.split("x"))) for size in sys.argv[1:] if size[0].isdigit()] or SIZES
    for rows, columns in sizes:
        print(f"\n{rows:,} rows, {columns} covariates; seconds", flush=True)
        simulated = simulate(rows, columns)
        for part in parts:
            part(simulated)
