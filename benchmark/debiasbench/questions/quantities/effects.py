"""Average marginal effects and average predictions: which scenarios they compare, and what they are called."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from debiasbench.core.errors import InputError, find_name, once_each
from debiasbench.core.fitting import Fit
from debiasbench.core.limits import MAX_COEFFICIENTS
from debiasbench.core.notes import note, spell
from debiasbench.core.progress import step
from debiasbench.core.quantities.averages import Average, Averager, Scenario
from debiasbench.core.records.arrays import Floats, PerRow
from debiasbench.core.records.design import Design
from debiasbench.core.records.estimate import Quantities
from debiasbench.questions.formula.values import FormulaValue
from debiasbench.questions.quantities.breakdown import Groups
from debiasbench.questions.quantities.counterfactuals import Counterfactuals
from debiasbench.questions.quantities.names import class_prefixes

_STEP = 1e-5  # of a derivative, in standard deviations

Settings = Mapping[str, FormulaValue]  # the variables that are set, each with its value on every row


class _Comparison(NamedTuple):
    """One effect, or with a single scenario and no title, the prediction."""

    title: str
    scenarios: list[Scenario]


def averages(
    fits: Sequence[Fit],
    changes: Counterfactuals,
    groups: Groups,
    at: Mapping[str, Sequence[object]],
    variables: Sequence[str] | None,
    counts_rows: bool,
) -> list[Quantities]:
    """For each fit, the effects of these `variables`, or else the predictions, in each group and `at` these values.

    They are named `class:variable: level vs reference | group, setting`, without the parts that do not apply.
    `counts_rows` says whether the rows count as a sample.
    """
    design = changes.sample.design
    prefixes = class_prefixes(design)
    if len(prefixes) * len(groups.names) * prod(map(len, at.values())) > MAX_COEFFICIENTS:
        raise InputError(f"--by and --at make over {MAX_COEFFICIENTS:,} combinations, the limit.")
    averagers = [Averager(fit, changes.sample, groups.codes, counts_rows) for fit in fits]

    names = []
    by_fit: list[list[Average]] = [[] for _ in fits]
    for where, settings in _settings(changes, at):
        for title, scenarios in _comparisons(changes, settings, variables):
            step(f"Averaging {title or where or 'the predictions'}")
            for prefix, group in product(prefixes, groups.titles):
                given = ", ".join(filter(None, [group, where]))
                names.append(prefix + (" | ".join(filter(None, [title, given])) or "average"))
            for averager, found in zip(averagers, by_fit, strict=True):
                found.append(averager.average(scenarios))
    if not names:
        raise InputError("The formula has no variable whose effect can be given. Try --quantity predictions.")

    bounds = _prediction_bounds(design) if variables is None else (-np.inf, np.inf)
    limits = np.outer(bounds, np.ones(len(names)))
    unit_weights = averagers[0].unit_weights(len(names)) if averagers and changes.sample.clusterings else None
    return [_stacked(names, found, limits, unit_weights) for found in by_fit]


def _prediction_bounds(design: Design) -> tuple[float, float]:
    if design.model.outcome == "number":
        return -np.inf, np.inf
    return 0, np.inf if design.model.outcome == "count" else 1


def _stacked(
    names: list[str], found: list[Average], limits: Floats, unit_weights: sparse.csr_array | None
) -> Quantities:
    noise = sparse.vstack([average.influence for average in found], format="csr")
    return Quantities(
        tuple(names),
        np.concatenate([average.values for average in found]),
        np.vstack([average.jacobian for average in found]),
        limits,
        influence=noise if noise.nnz else None,
        squared_moves=np.concatenate([average.moves for average in found]) ** 2,
        unit_weights=unit_weights,
    )


def _settings(changes: Counterfactuals, at: Mapping[str, Sequence[object]]) -> Iterator[tuple[str, Settings]]:
    """Each combination of the values of `--at`, in words and on every row."""
    spelt = [(find_name("variable in --at:", name, changes.variables), values) for name, values in at.items()]
    at = once_each(spelt, "--at")
    for values in product(*at.values()):
        chosen = dict(zip(at, values, strict=True))
        where = ", ".join(f"{name}={spell(value)}" for name, value in chosen.items())
        yield where, {name: changes.on_all_rows(name, value) for name, value in chosen.items()}


def _comparisons(
    changes: Counterfactuals, settings: Settings, variables: Sequence[str] | None
) -> Iterator[_Comparison]:
    if variables is None:
        yield _Comparison("", [_scenario(changes, 1.0, settings)])
        return
    for name in variables:
        if changes.levels(name):
            yield from _differences(changes, settings, name)
        elif changes.has_steps(name):
            note(f"{name!r} enters the formula in steps, so it has no slope. Compare predictions --at its values.")
        else:
            yield _Comparison(name, _central_difference(changes, settings, name))


def _differences(changes: Counterfactuals, settings: Settings, name: str) -> Iterator[_Comparison]:
    """Each level of a discrete variable against its reference."""

    def at_level(weight: float, level: str) -> Scenario:
        return _scenario(changes, weight, {**settings, name: changes.on_all_rows(name, level)})

    levels = changes.levels(name)
    reference = changes.reference(name)
    baseline = at_level(-1.0, reference)
    is_dummy = levels == ("0", "1") and reference == "0"
    for level in levels:
        if level != reference:
            yield _Comparison(name if is_dummy else f"{name}: {level} vs {reference}", [at_level(1.0, level), baseline])


def _central_difference(changes: Counterfactuals, settings: Settings, name: str) -> list[Scenario]:
    """The slope in a quantity, as the difference of two predictions over the distance between them."""
    sample = changes.sample
    if name in sample.labels:
        move = _STEP * float(sample.gold_values[name].std() or 1)
        return [_scenario(changes, sign / (2 * move), settings, {name: sign * move}) for sign in (1, -1)]

    # The steps stay within the variable's range, beyond which a spline or a root may not exist.
    observed = changes.columns[name]
    values = np.asarray(settings.get(name, observed))
    move = _STEP * observed.std()
    low = np.maximum(values - move, np.minimum(observed.min(), values))
    high = np.minimum(values + move, np.maximum(observed.max(), values))
    weight = 1 / (high - low)
    return [_scenario(changes, weight, {**settings, name: high}), _scenario(changes, -weight, {**settings, name: low})]


def _scenario(
    changes: Counterfactuals, weight: PerRow, settings: Settings, nudges: Mapping[str, float] | None = None
) -> Scenario:
    labels = {name: values for name, values in settings.items() if name in changes.sample.labels}
    covariates = {name: values for name, values in settings.items() if name not in labels}
    return Scenario(weight, changes.regressors(covariates), labels, nudges or {})
