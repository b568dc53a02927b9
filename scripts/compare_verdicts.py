"""The figures of docs/analysis.md for `compare`: how often a sample names a winner that its full table does not.

Usage: python scripts/compare_verdicts.py tuning|held-out [SAMPLES]. Each sample keeps the gold of 200 random rows.
"""

import sys
from contextlib import redirect_stderr
from io import StringIO
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from intervals import HELD_OUT, TUNING
from joblib import Parallel, delayed

from debiasbench import Dataset, InputError, Population
from debiasbench.bench.board.naming import with_short_names
from debiasbench.bench.board.recommendation import choice, headline_board
from debiasbench.bench.runner.config import Config
from debiasbench.bench.runner.runner import execute, prepare
from debiasbench.core.adapters.registry import builtin_registry
from debiasbench.core.defaults import RECOMMENDED, YARDSTICK
from debiasbench.core.seeds import generator
from debiasbench.questions.table import UserTable

LABELS = 200
METHODS = [RECOMMENDED, "dsl", "ppi++", "ppi"]


def verdicts(population: Population, table: pd.DataFrame) -> dict[str, str]:
    """For each pair of methods the winner, and the advice if it is not the default. A tie is an empty text."""
    question = population.question
    dataset = UserTable(
        path=table,
        formula=question.formula,
        model=question.model,
        labels={name: (column,) for name, column in population.annotators[0].columns.items()},
        cluster=(question.cluster,) if question.cluster else (),
        assume_clean=True,
        assume_random=True,
    )
    config = Config(datasets=[dataset], methods=METHODS, experiments=[{"expert-share": {"experts": [LABELS]}}])
    try:
        with TemporaryDirectory() as folder, redirect_stderr(StringIO()):
            results = with_short_names(execute(prepare(config), Path(folder), jobs=1, quiet=True))
    except InputError:  # The expert rows alone cannot fit the model.
        return {}
    board = headline_board(results.cases[0], results)
    if board is None:
        return {}
    merits = {standing.title: standing.merit for standing in board.standings}
    found = {
        f"{first} / {second}": {1: first, 0: "", -1: second}[(merits[first] / merits[second]).sign]
        for first, second in combinations([*METHODS, YARDSTICK], 2)
    }
    chosen = choice(board)
    return found | {"advice": chosen.title if chosen and chosen.title != RECOMMENDED else ""}


def measure(name: str, samples: int) -> list[dict[str, str]]:
    population = builtin_registry().resolve(Dataset, name).load()
    [label] = population.question.labels
    table = population.table
    of_full_table = verdicts(population, table)
    records = []
    for number in range(samples if of_full_table else 0):
        is_labelled = generator(0, name, number).permutation(len(table)) < LABELS
        for verdict, winner in verdicts(population, table.assign(**{label: table[label].where(is_labelled)})).items():
            records.append({"data": name, "verdict": verdict, "sample": winner, "full": of_full_table[verdict]})
    return records


if __name__ == "__main__":
    names = TUNING if sys.argv[1] == "tuning" else HELD_OUT
    count = int(sys.argv[2]) if sys.argv[2:] else 10
    by_dataset = Parallel(-1)(delayed(measure)(name, count) for name in names)
    found = pd.DataFrame([record for records in by_dataset for record in records])
    found["false winner"] = (found["sample"] != "") & (found["sample"] != found["full"])
    found["winner found"] = np.where(found["full"] != "", found["sample"] == found["full"], np.nan)
    for key in "data", "verdict":
        summary = found.groupby(key, sort=False)[["false winner", "winner found"]].mean()
        print(summary.assign(verdicts=found[key].value_counts()).round(3).to_string(), end="\n\n")
    print(found[["false winner", "winner found"]].mean().round(3).to_string(), len(found), "verdicts")
