"""Whole processes on simulated CSV files: `debiasbench estimate` beside the uncorrected analysis that it replaces.

Usage: python scripts/against_uncorrected.py [JOB …]. Each figure is the median of three runs. Memory is as on Linux.
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow.csv
from scale import PEAK_MEMORY

EXPERTS = 2_000
STATSMODELS = (
    "import sys, pandas as pd, statsmodels.api as sm; t = pd.read_csv(sys.argv[1]); "
    "print(sm.Logit(t['llm'], sm.add_constant(t.filter(regex='^x'))).fit(disp=False, cov_type='HC0').summary())"
)
PYFIXEST = (
    "import sys, pandas as pd, pyfixest as pf; "
    "print(pf.feols('llm ~' + sys.argv[2], pd.read_csv(sys.argv[1]), vcov='hetero').tidy())"
)
Job = tuple[dict[str, Any], str, str]  # the table's columns, the formula's right side and the uncorrected program


def logit(rows: int, columns: int) -> Job:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(columns, rows)).round(4)
    y = rng.logistic(size=rows) < x.sum(axis=0) / np.sqrt(columns)
    table = {f"x{i}": column for i, column in enumerate(x)}
    return table | {"y": 1 * y, "llm": 1 * (y ^ (rng.random(rows) < 0.12))}, " + ".join(table), STATSMODELS


def absorbed(rows: int, *levels: int) -> Job:
    rng = np.random.default_rng(0)
    groups = {f"g{i}": rng.integers(count, size=rows) for i, count in enumerate(levels)}
    effects = sum(rng.normal(size=count)[codes] for count, codes in zip(levels, groups.values(), strict=True))
    x = (rng.normal(size=(3, rows)) + effects / 2).round(4)
    y = x.sum(axis=0) / 3 + effects + rng.normal(size=rows)
    table = {f"x{i}": column for i, column in enumerate(x)}
    labels = {"y": y.round(3), "llm": (0.8 * y + rng.normal(size=rows)).round(3)}
    return table | groups | labels, f"{' + '.join(table)} | {' + '.join(groups)}", PYFIXEST


JOBS: dict[str, Callable[[], Job]] = {
    "small": lambda: logit(10_000, 5),
    "logit": lambda: logit(1_000_000, 30),
    "effects": lambda: absorbed(100_000, 1_500),
    "two-effects": lambda: absorbed(1_000_000, 50_000, 100),
}


def write(job: str, path: Path) -> tuple[str, str]:
    columns, terms, program = JOBS[job]()
    is_hidden = np.random.default_rng(1).permutation(len(columns["y"])) >= min(EXPERTS, len(columns["y"]) // 20)
    pyarrow.csv.write_csv(pyarrow.table(columns | {"y": pyarrow.array(columns["y"], mask=is_hidden)}), path)
    return terms, program


def measure(*arguments: str) -> str:
    runs = []
    for _ in range(3):
        start = perf_counter()
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, sys.executable, *arguments]))
        runs.append((perf_counter() - start, peak / 1e6))
    return "{:5.1f} s, {:.2f} GB".format(*np.median(runs, axis=0))


if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        with TemporaryDirectory() as folder:
            file = Path(folder) / "table.csv"
            right, uncorrected = write(name, file)
            ours = "-m", "debiasbench", "estimate", str(file), f"--formula=y ~ {right}", "--label=y=llm"
            print(f"{name:12} uncorrected {measure('-c', uncorrected, str(file), right)}", end="; ")
            print(f"ppi++ {measure(*ours, '--method=ppi++')}; default {measure(*ours)}", flush=True)
