"""Coverage on a simulated table that grows between two rounds, through a real labelling folder.

Usage: python scripts/grown_table.py DESIGN REPETITIONS

The first round draws 150 of 2,000 rows, and the second 100 once there are 1,000 more. In the new rows the label is
commoner, its slope is reversed, and the annotator errs three times as often.
"""

import sys
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import debiasbench
from debiasbench.inputs.reader import read_table

N_OLD = 2000
N_NEW = 1000
# P(y = 1) is 0.2 + 0.3 d in the old rows and 0.7 − 0.3 d in the new ones, which are a third of all.
TRUTH = {"Intercept": (2 * 0.2 + 0.7) / 3, "d": (2 * 0.3 - 0.3) / 3}


def repetition(design: str, seed: int, folder: Path) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    is_new = np.arange(N_OLD + N_NEW) >= N_OLD
    d = rng.integers(2, size=len(is_new))
    gold = rng.random(len(d)) < np.where(is_new, 0.7 - 0.3 * d, 0.2 + 0.3 * d)
    errs = rng.random(len(d)) < np.where(is_new, 0.3, 0.1)
    table = pd.DataFrame({"post": np.arange(len(d)), "d": d, "llm": 1 * (gold ^ errs)})
    question = {"labels": {"y": "llm"}, "model": "linear", "id": "post", "labelling": folder, "seed": seed}
    for number, (rows, size) in enumerate([(table[:N_OLD], 150), (table, 100)], start=1):
        debiasbench.plan(rows, "y ~ d", select=size, design=design, **question)
        drawn = read_table(folder / f"round-{number}.xlsx")["post"].to_numpy(int)
        (folder / f"round-{number}.xlsx").unlink()
        pd.DataFrame({"post": drawn, "y": 1 * gold[drawn]}).to_csv(folder / f"round-{number}.csv", index=False)
    return debiasbench.estimate(table, "y ~ d", methods=["stacked"], **question).to_frame()


def main() -> None:
    design, repetitions = sys.argv[1:]
    frames = []
    for seed in range(int(repetitions)):
        with TemporaryDirectory() as folder, redirect_stderr(StringIO()):
            frames.append(repetition(design, seed, Path(folder)))
    records = pd.concat(frames)
    truth = records["term"].map(TRUTH)
    records["error"] = records["estimate"] - truth
    records["covers"] = (records["ci_low"] <= truth) & (truth <= records["ci_high"])
    summary = records.groupby(["method", "term"]).agg(
        coverage=("covers", "mean"), bias=("error", "mean"), spread=("error", "std"), std_error=("std_error", "mean")
    )
    print(summary.round(3))


if __name__ == "__main__":
    main()
