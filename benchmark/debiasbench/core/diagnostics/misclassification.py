"""A binary label's error rates, and the values that undo them on average."""

from dataclasses import dataclass

from debiasbench.core.errors import FitError, MissingClassError
from debiasbench.core.models.linear import Linear
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class ErrorRates:
    rates: Floats  # α₀ and α₁: false positives and false negatives
    influence: Floats  # (2, expert rows): each row's part in their errors


def has_one_binary_regressor(sample: Sample) -> bool:
    """Whether the model is a plain linear one, and its only label is a regressor with two classes."""
    labels = sample.design.regressors.labels
    if sample.fixed_effects is not None or sample.question.unit:
        return False
    return (
        type(sample.design.model) is Linear and len(sample.labels) == len(labels) == 1 and len(labels[0].classes) == 2
    )


def error_rates(sample: Sample, label: str) -> ErrorRates:
    """A binary label's error rates on the expert rows that the annotator answered, weighted by 1/π."""
    answers = sample.annotation.answers[label]
    rows = sample.expert_rows
    weights = sample.gold_values[label] * (sample.labelled.shares * answers.answered)[rows]
    if not weights.any(axis=1).all():
        absent = sample.labels[label].class_names[weights.any(axis=1).argmin()]
        raise MissingClassError(f"no expert row with an answer has {label} = {absent!r}")
    weights /= weights.sum(axis=1, keepdims=True)
    wrong = answers.given[::-1, rows]  # for each true class, whether the other was given
    rates = (weights * wrong).sum(axis=1)
    return ErrorRates(rates, weights * (wrong - rates[:, None]))


def corrected_answers(values: Floats, rates: Floats) -> Floats:
    """1 − W and W, where W = (D̂ − α₀)/(1 − α₀ − α₁) has the true label as its expectation."""
    if rates.sum() > 1 - 1e-9:
        raise FitError(f"the error rates add up to {rates.sum():.2f}, so the annotator is no better than chance")
    return (values - rates[::-1, None]) / (1 - rates.sum())
