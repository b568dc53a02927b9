"""Time every family, method and command on simulated tables of growing size.

Usage: python scripts/scale.py [methods] [commands] [ROWSxCOLUMNS …] [FAMILY …] [COMMAND …]. Memory is as on Linux.
The largest size takes an hour and 20 GB.
"""

import resource
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import chdir, redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv

import debiasbench
from debiasbench import Annotator, Method, Population, Provenance, Question, encode
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.fitting import attempt

SIZES = [(rows, columns) for rows in (1_000, 100_000, 1_000_000) for columns in (3, 30, 300)]
STUDIES = {
    **{model: (model, model) for model in ("linear", "logit", "poisson", "multinomial")},
    "regressor": ("linear", "d"),
    "trial": ("linear", "linear"),
}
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
    words = rng.integers(1000, size=(8, rows)) + 300 * labels["logit"]
    table["text"] = [" ".join(f"w{word}" for word in text) for text in words.T.tolist()]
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
        question = Question(formula, model, (label,), **trial)  # type: ignore[arg-type]
        sample = encode(Population(table, question, [annotator], Provenance("simulated", "simulated")))
        times[study] = {"(encoding)": perf_counter() - start}
        for method in adapters:
            view = method.view(sample, "llm")
            if not method.unsupported(view):
                start = perf_counter()
                attempt(method, view, np.random.default_rng(0), "published")
                times[study][method.name] = perf_counter() - start
    print(pd.DataFrame(times).to_string(float_format="{:.3f}".format, na_rep=""))
    print(f"peak so far, with the table: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB", flush=True)


def calls(table: pd.DataFrame) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each command's second argument and options, as Python takes them."""
    model = "logit" if len(table) > 10 * table.shape[1] else "linear"  # a logit needs many rows per term
    formula, labels = f"{model} ~ {covariates(table)}", {"labels": {model: f"{model}_llm"}}
    return {
        "estimate": (formula, labels),
        "diagnose": (f"known ~ d + {covariates(table)}", {"labels": {"d": "d_llm"}}),
        "plan": (formula, labels),
        "plan-select": (formula, labels | {"select": 200, "out": "next.parquet"}),
        "compare": (formula, labels | {"repetitions": 4, "tracking": False}),
        "annotate": ("{text}", {"annotator": "naive-bayes", "gold": "logit", "out": "annotated.parquet"}),
    }


def flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if name == "labels":
            yield from (f"--label={gold}={annotator}" for gold, annotator in value.items())
        else:
            yield f"--no-{name}" if value is False else f"--{name}={value}"


def commands(table: pd.DataFrame) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(table), path)
        by_title = calls(table)
        for title in chosen(by_title):
            name = title.partition("-")[0]
            argument, options = by_title[title]
            second = f"--{'prompt' if name == 'annotate' else 'formula'}={argument}"
            command = [sys.executable, "-m", "debiasbench", name, str(path), second, *flags(options)]
            with TemporaryDirectory() as scratch:
                start = perf_counter()
                peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command], cwd=scratch))
                whole = perf_counter() - start
            with TemporaryDirectory() as scratch, chdir(scratch), redirect_stderr(StringIO()):
                start = perf_counter()
                getattr(debiasbench, name)(table, argument, **options)
                call = perf_counter() - start
            print(f"{title:12} CLI on a CSV {whole:6.1f} s, {peak / 1e6:5.2f} GB; Python on a DataFrame {call:6.2f} s")


if __name__ == "__main__":
    parts = [part for part in (methods, commands) if part.__name__ in sys.argv] or [methods, commands]
    sizes = [tuple(map(int, size.split("x"))) for size in sys.argv[1:] if size[0].isdigit()] or SIZES
    for rows, columns in sizes:
        print(f"\n{rows:,} rows, {columns} covariates; seconds", flush=True)
        simulated = simulate(rows, columns)
        for part in parts:
            part(simulated)
