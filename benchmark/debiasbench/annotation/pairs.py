"""Who is compared with whom: strata, and pairs within them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.inputs.cells import Cells

FOLDS = 5
_MOST_LEVELS = 20


def predicted_strata(covariates: pd.DataFrame, outcome: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Groups of about `size` units with similar out-of-bag predictions of the outcome.

    A whole fold is kept out of the forest's bag, and groups form within the fold. With one forest for all,
    a unit's outcome would move the other units' predictions, and so choose its own opponents.
    """
    from sklearn.ensemble import RandomForestRegressor

    features = _as_numbers(covariates)
    folds = rng.permutation(len(outcome)) % FOLDS
    strata = np.zeros(len(outcome), dtype=int)
    for fold in range(FOLDS):
        bag, units = (folds != fold) & np.isfinite(outcome), np.flatnonzero(folds == fold)
        forest = RandomForestRegressor(min_samples_leaf=5, max_features=1 / 3, random_state=fold)
        predictions = forest.fit(features[bag], outcome[bag]).predict(features[units])
        strata[units] = FOLDS * groups_by_rank(predictions, size) + fold
    return strata


def groups_by_rank(values: Floats, size: int) -> Ints:
    ranks = values.argsort(kind="stable").argsort()
    return ranks * max(len(values) // size, 1) // len(values)


def _as_numbers(covariates: pd.DataFrame) -> Floats:
    """Numbers as they are, and words as dummies for their commonest levels."""
    blocks = []
    for _, column in covariates.items():
        cells = Cells.read(column)
        commonest = np.argsort(-cells.counts, kind="stable")[:_MOST_LEVELS]
        blocks.append(cells.codes[:, None] == commonest if cells.words.any() else cells.numbers)
    return np.column_stack(blocks).astype(float)


def draw_pairs(strata: Ints, per_unit: int | None, rng: np.random.Generator) -> Ints:
    """(pairs, 2). With `per_unit`, that many pairs for each unit, so that each meets twice as many others."""
    members = pd.Series(strata).groupby(strata).indices.values()
    blocks = [block for units in members for block in _pairs_within(rng.permutation(units), per_unit)]
    return np.concatenate(blocks)


def _pairs_within(units: Ints, per_unit: int | None) -> Iterator[Ints]:
    if per_unit is None or len(units) <= 2 * per_unit + 1:
        yield units[np.column_stack(np.triu_indices(len(units), k=1))]
    else:
        # Around a shuffled circle, each unit meets its nearest neighbours: no pair repeats, and all meet equally many.
        yield from (np.column_stack([units, np.roll(units, step)]) for step in range(1, per_unit + 1))
