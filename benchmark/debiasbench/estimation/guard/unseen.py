"""An allowance for the errors that the expert rows happen to lack.

The sandwich sees only the errors that were drawn, and with a good annotator there may be none. But the design says
what one would do. If row i were labelled, with probability π, and had the label k, it would move the estimate by

    u = H⁻¹ (ψ(k) − (1 − π) ψ(g)) / (N π),

where g is the prediction of its label. The typical move is w = Σ π u² / Σ π |u|, over all rows and their possible
labels. It is found apart for the moves down and up, since a share near zero can hide only a rise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from debiasbench.concepts.arrays import Floats, PerRow, standardised
from debiasbench.concepts.design import LabelValues
from debiasbench.concepts.equation import Scores
from debiasbench.concepts.rows import Rows
from debiasbench.concepts.sample import Sample
from debiasbench.estimation.calibration import calibrated, in_range
from debiasbench.estimation.guard.few_clusters import rows_per_error
from debiasbench.estimation.solving import evaluated

_LEAST, _MOST = 0.5, 2.5  # unseen errors allowed for
_PRIOR = 2  # errors on one side, which those that were seen on the other must outweigh
_USUAL = 2.5  # root mean square errors of a numeric label, up to which an error is no outlier


def unseen_variances(sample: Sample, theta: Floats, outputs: Floats, variances: Floats) -> Floats:
    """(2, terms): what to add to the variances of `outputs @ θ`, for the intervals' lower ends and their upper ends.

    It is 2.5 w² where no error was seen, or where those seen all point that way: their count is then like a Poisson
    variable, whose upper bound needs that much. It falls to 0.5 w² as the moves that were seen balance out.
    """
    typical, seen = _moves(sample, theta, outputs)
    squares, excess = (rows_per_error(sample) * typical) ** 2, seen - seen[::-1]
    tilt = (excess + _PRIOR * squares) / np.maximum(variances + _PRIOR * squares, 1e-300)
    unseen = (_LEAST + (_MOST - _LEAST) * tilt.clip(0, 1)) * squares
    if sample.design.model.outcome == "number":
        return unseen
    # On a log scale, errors that raise a rare share also shrink its standard error, so the other end needs up to w².
    return unseen + ((excess / np.maximum(variances, 1e-300)).clip(0, 1) * squares)[::-1]


def _moves(sample: Sample, theta: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """The typical move w, and Σ u² over the expert rows. Each is (2, terms), with the moves down first."""
    labelled, total = sample.labelled, sample.n_total
    is_annotated = bool(sample.annotation_with_answers) and not sample.is_fully_labelled
    values = calibrated(sample) if is_annotated else _gold_on_all_rows(sample)
    pi: PerRow = sample.n_expert / total if sample.unequal_probabilities is None else sample.probabilities
    own_pi = sample.probabilities[sample.expert_rows]

    def control(rows: Rows) -> Scores | None:
        return (1 - pi) * rows.scores(values) if is_annotated else None

    numbers = {name for name, label in sample.labels.items() if not label.classes}
    rows: Rows
    if is_annotated and sample.predictions_give_hessian:  # all rows show where the leverage is
        rows, root = sample.all, evaluated(sample.all.scores(values).mean(), theta)
        root.bread = outputs @ np.linalg.inv(root.hessian)
        weights = np.ones(total), 1 / sample.probabilities
    else:
        rows, root = labelled, evaluated(labelled.gold.mean(), theta)
        root.bread = outputs @ np.linalg.pinv(root.hessian, rtol=1e-10)
        weights = 1 / own_pi, 1 / own_pi**2
    errors = {name: _numeric_errors(sample, name, values[name], theta, is_annotated) for name in numbers}
    possible = map(rows.scores, _possible_labels(sample, values, errors))
    first, second = root.moments(possible, control(rows), *weights) / [[[total]], [[total**2]]]
    own = labelled.gold if (offset := control(labelled)) is None else labelled.gold - offset
    moves = root.bread @ root.group_scores(own) / (total * own_pi)
    seen = np.square(np.maximum([-moves, moves], 0)).sum(axis=-1)
    typical = second / np.maximum(first, 1e-6 * first.sum(axis=0) + 1e-300)
    if len(numbers) == len(values):
        # An outlier is known to be rare among all expert rows, so a small group is given only its part of one.
        usual = max(own.usual_share for own in errors.values())
        typical = np.maximum(usual * typical, np.sqrt(second / sample.n_expert))
    return typical, seen


def _gold_on_all_rows(sample: Sample) -> LabelValues:
    """The expert rows have their own gold. The others, which are not read, have any valid value."""
    values = sample.cycled_gold
    for name, own in values.items():
        own[:, sample.expert_rows] = sample.gold_values[name]
    return values


def each_class(classes: int, rows: int) -> list[Floats]:
    """A label's values if all rows had the first class, then if all had the second, and so on."""
    return [np.broadcast_to(marks[:, None], (classes, rows)) for marks in np.eye(classes)]


class _Errors(NamedTuple):
    """How wrong a numeric label's prediction may be."""

    largest: list[PerRow]  # down and up
    usual_share: float  # the size of an error that is no outlier, over that of the largest


def _possible_labels(sample: Sample, values: LabelValues, errors: dict[str, _Errors]) -> Iterator[LabelValues]:
    """Each label in turn as each of its classes, or as a number that is much lower or much higher."""
    for name, own in values.items():
        if len(own) > 1:
            options = each_class(len(own), sample.n_total)
        else:
            options = [in_range(sample, name, own + error) for error in errors[name].largest]
        yield from ({**values, name: option} for option in options)


def _numeric_errors(sample: Sample, name: str, predicted: Floats, theta: Floats, is_annotated: bool) -> _Errors:
    """An annotator may be wrong by as much as any gold lies below or above its fit on the covariates.

    That is at least the step between two values of the label. A count's errors grow with the root of its size.
    """
    design, gold = sample.design.take(sample.expert_rows), sample.gold_values[name][0]
    if design.model.outcome == "count" and isinstance(design.outcome.source, str) and design.outcome.source == name:
        fitted = design.model.predict(theta, design.regressors.average(sample.gold_values).T)
        own_spread, spread = np.sqrt(np.maximum(fitted, 1)), np.sqrt(np.maximum(predicted, 1))
        errors = (gold - fitted) / own_spread
    else:
        x = standardised(design.regressors.columns(sample.gold_values)[np.logical_not(design.regressors.is_labelled)])
        centred, own_spread, spread = gold - gold.mean(), np.ones(1), np.ones(1)
        errors = centred - np.linalg.solve(x @ x.T + 1e-9 * len(gold) * np.eye(len(x)), x @ centred) @ x
    step = np.diff(np.unique(gold)).min(initial=np.ptp(gold) or 1)
    seen = [errors, *[(gold - predicted[0, sample.expert_rows]) / own_spread] * is_annotated]
    usual = max(_USUAL * np.sqrt(min(own @ own for own in seen) / len(gold)), step)
    largest = [np.minimum(errors.min() * spread, -step), np.maximum(errors.max() * spread, step)]
    return _Errors(largest, usual / max(usual, np.abs(errors).max()))
