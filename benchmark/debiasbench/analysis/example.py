"""`example`: a table to try the commands on."""

from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.registry import builtin_registry
from debiasbench.core.errors import InputError
from debiasbench.core.files import write_file
from debiasbench.core.notes import note

ROWS, EXPERTS = 10_000, 600


def example(path: str | Path | None = None, dataset: str | None = None) -> pd.DataFrame:
    """A table to try the commands on, which is also written to `path`.

    Args:
        path: A CSV file.
        dataset: A built-in data set, such as "sentiment", with gold on every row. By default, the table is simulated.

    Example:
        example(dataset="sentiment").head()
    """
    if path and Path(path).suffix != ".csv":
        raise InputError(f"The example is a CSV file, so its name must end in .csv, not {Path(path).name!r}.")
    if dataset:
        population = builtin_registry().resolve(Dataset, dataset).load()
        table = population.table
        held = f"{len(table):,} rows of {dataset}, with gold from {population.provenance.gold},"
    else:
        table, held = _simulated(), f"{ROWS:,} simulated posts, {EXPERTS} of them with a simulated expert label,"
    if path:
        text, path = table.to_csv(index=False, lineterminator="\n"), Path(path)
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists already. Choose another name.")
        write_file(path, text)
        note(f"Wrote {held} to {path}.")
    return table


def _simulated() -> pd.DataFrame:
    """Simulated posts, with two simulated LLMs' labels on every row and simulated expert labels on a few.

    The true log-odds of an offensive post are −1.2 + 0.5 · followers + 0.4 · [party is right].
    """
    rng = np.random.default_rng(0)
    followers, is_right = rng.normal(size=ROWS).round(3), rng.random(ROWS) < 0.5
    offensive = rng.logistic(size=ROWS) < -1.2 + 0.5 * followers + 0.4 * is_right
    table = pd.DataFrame({"simulated_post": np.arange(1, ROWS + 1), "followers": followers})
    table["party"] = np.where(is_right, "right", "left")
    table["replies"] = rng.normal(5 + 2 * offensive + followers, 2).round(1)
    table["offensive"] = pd.Series(np.where(offensive, "yes", "no")).where(rng.permutation(ROWS) < EXPERTS)
    for name, misses, false_alarms in ("llm_a", 0.1, 0.02 + 0.1 * is_right), ("llm_b", 0.25, 0.12):
        errs = rng.random(ROWS) < np.where(offensive, misses, false_alarms)
        table[name] = np.where(offensive ^ errs, "yes", "no")
    return table
