"""Who is compared with whom: strata, and pairs within them."""

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.inputs.cells import Cells

_FOLDS = 5
_MOST_LEVELS = 20


def predicted_strata(covariates: pd.DataFrame, outcome: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Return each unit's stratum: a group of about `size` units with similar out-of-bag predictions of the outcome.

    A whole fold is kept out of the forest's bag, and groups form within the fold. With one forest for all,
    a unit's outcome would move the other units' predictions, and so choose its own opponents.
    """
    from sklearn.ensemble import RandomForestRegressor

    features = _forest_features(covariates)
    folds = rng.permutation(len(outcome)) % _FOLDS
    strata = np.zeros(len(outcome), dtype=int)
    for fold in range(_FOLDS):
        held_out = folds == fold
        bag = ~held_out & np.isfinite(outcome)
        forest = RandomForestRegressor(min_samples_leaf=5, max_features=1 / 3, random_state=fold)
        predictions = forest.fit(features[bag], outcome[bag]).predict(features[held_out])
        strata[held_out] = _FOLDS * groups_by_rank(predictions, size) + fold
    return strata


def groups_by_rank(values: Floats, size: int) -> Ints:
    """Cut the sorted values into groups of at least `size`, as equal as can be, and return each value's group."""
    ranks = values.argsort(kind="stable").argsort()
    n_groups = max(len(values) // size, 1)
    return ranks * n_groups // len(values)


def outcome_to_predict(column: pd.Series) -> Floats:
    """Read a numeric or two-valued outcome as numbers, with NaN where it is missing."""
    cells = Cells.read(column)
    if len(cells.meanings) != 2:
        cells.refuse(cells.words | np.isinf(cells.numbers), "--group-size needs a numeric or two-valued outcome.")
    # With more outcomes than one fold can hold, every bag has some to learn from.
    largest_fold = len(column) // _FOLDS + 1
    if len(column) < 2 * _FOLDS or cells.filled.sum() <= largest_fold:
        raise InputError(f"Too few units have a value in {column.name!r} to predict it. Leave out --group-size.")
    return np.where(cells.filled, cells.codes, np.nan) if cells.words.any() else cells.numbers


def _forest_features(covariates: pd.DataFrame) -> Floats:
    """Return numbers as they are, and words as dummies for their commonest levels, with shape (units, features)."""
    features = []
    for _, column in covariates.items():
        cells = Cells.read(column)
        if cells.words.any():
            commonest = np.argsort(-cells.counts, kind="stable")[:_MOST_LEVELS]
            features.append(cells.codes[:, None] == commonest)
        else:
            features.append(cells.numbers)
    return np.column_stack(features).astype(float)


def draw_pairs(strata: Ints, per_unit: int | None, rng: np.random.Generator) -> Ints:
    """Return pairs of units within each stratum, with shape (pairs, 2).

    There are `per_unit` pairs for each unit, so that each meets twice as many others. If that is None, or a stratum is
    too small for it, all of its pairs are taken.
    """
    pairs = []
    for members in pd.Series(strata).groupby(strata).indices.values():
        units = rng.permutation(members)
        if per_unit is None or len(units) <= 2 * per_unit + 1:
            pairs.append(units[np.column_stack(np.triu_indices(len(units), k=1))])
        else:
            # Around a shuffled circle, each unit meets its nearest neighbours. So no pair repeats.
            for step in range(1, per_unit + 1):
                pairs.append(np.column_stack([units, np.roll(units, step)]))
    return np.concatenate(pairs)
