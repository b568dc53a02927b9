"""`example`: a table to try the commands on."""

from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.analysis.options import ExampleOptions
from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.registry import builtin_registry
from debiasbench.core.errors import InputError
from debiasbench.core.files import write_file
from debiasbench.core.notes import note
from debiasbench.core.options import documented
from debiasbench.core.records.arrays import Floats

_ROWS = 10_000
_EXPERT_ROWS = 600


@documented(ExampleOptions)
def example(path: str | Path | None = None, dataset: str | None = None) -> pd.DataFrame:
    """A table to try the commands on, which is also written to `path`.

    Example:
        example(dataset="sentiment").head()
    """
    options = ExampleOptions.read({"path": path, "dataset": dataset})
    if options.dataset:
        population = builtin_registry().resolve(Dataset, options.dataset).load()
        table = population.table
        contents = f"{len(table):,} rows of {options.dataset}, with gold from {population.provenance.gold},"
    else:
        table = _simulated_posts()
        contents = f"{_ROWS:,} simulated posts, {_EXPERT_ROWS} of them with a simulated expert label,"
    if options.path:
        text = table.to_csv(index=False, lineterminator="\n")
        if options.path.exists() and options.path.read_bytes() != text.encode():
            raise InputError(f"{options.path} exists already. Choose another name.")
        write_file(options.path, text)
        note(f"Wrote {contents} to {options.path}.")
    return table


def _simulated_posts() -> pd.DataFrame:
    """Posts with two simulated LLMs' labels on every row, and simulated expert labels on a few.

    The true log-odds of an offensive post are −1.2 + 0.5 · followers + 0.4 · [party is right].
    """
    rng = np.random.default_rng(0)
    followers = rng.normal(size=_ROWS).round(3)
    is_right = rng.random(_ROWS) < 0.5
    is_offensive = rng.logistic(size=_ROWS) < -1.2 + 0.5 * followers + 0.4 * is_right

    def answers(miss_rate: float, false_alarm_rate: Floats | float) -> np.ndarray:
        is_wrong = rng.random(_ROWS) < np.where(is_offensive, miss_rate, false_alarm_rate)
        return np.where(is_offensive ^ is_wrong, "yes", "no")

    return pd.DataFrame(
        {
            "simulated_post": np.arange(1, _ROWS + 1),
            "followers": followers,
            "party": np.where(is_right, "right", "left"),
            "replies": rng.normal(5 + 2 * is_offensive + followers, 2).round(1),
            "offensive": pd.Series(np.where(is_offensive, "yes", "no")).where(rng.permutation(_ROWS) < _EXPERT_ROWS),
            "llm_a": answers(0.1, 0.02 + 0.1 * is_right),
            "llm_b": answers(0.25, 0.12),
        }
    )
