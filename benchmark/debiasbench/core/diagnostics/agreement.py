"""How well each annotator agrees with the experts."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.labels import Answers
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class ClassAgreement:
    name: str
    precision: float | None  # None if the annotator gives this class on no expert row
    recall: float
    f1: float


@dataclass(frozen=True)
class Agreement:
    """An unclassified row counts as a wrong answer throughout."""

    annotator: str
    label: str
    unclassified: int  # of all rows, those with no usable answer
    accuracy: float | None = None
    kappa: float | None = None  # Cohen's
    macro_f1: float | None = None
    classes: tuple[ClassAgreement, ...] = ()
    correlation: float | None = None  # for a quantity
    f1: float | None = None  # weighted by class size; stored results may have this in place of the macro F1


def agreements(sample: Sample) -> list[Agreement]:
    """Measured on the expert rows, weighted by 1/π. With a subset, the other labels are measured inside it."""
    subset = sample.design.subset
    found = []
    for annotation in sample.annotations:
        for name, answers in annotation.answers.items():
            measure = _class_agreement if sample.labels[name].classes else _correlation
            measures = measure(sample, name, answers)
            is_unclassified = ~answers.answered
            if subset and subset != name:  # An annotator need not answer a row that it puts outside the subset.
                is_unclassified &= annotation.answers[subset].given[0] < 1
            found.append(Agreement(annotation.name, name, int(is_unclassified.sum()), **measures))
    return found


def confusion(sample: Sample, label: str, answers: Answers) -> Floats:
    """Weighted shares of the expert rows, by gold class and then by likeliest answer. A tie is split evenly."""
    on_experts = answers.take(sample.expert_rows)
    weights = _weights(sample, label)
    is_likeliest = on_experts.given == on_experts.given.max(axis=0)
    given = (is_likeliest / is_likeliest.sum(axis=0) * on_experts.answered).T
    return (sample.gold_values[label] * weights / weights.sum()) @ given


def _weights(sample: Sample, label: str) -> Floats:
    return sample.labelled.shares[sample.expert_rows] * sample.has_gold(label)


def _class_agreement(sample: Sample, label: str, answers: Answers) -> dict[str, Any]:
    """Accuracy, Cohen's κ = (accuracy − chance) / (1 − chance), and each class's precision, recall and F1."""
    shares = confusion(sample, label, answers)
    weights = _weights(sample, label)
    right = shares.diagonal()
    predicted = shares.sum(axis=0)
    actual = sample.gold_values[label] @ weights / weights.sum()  # Unlike `shares`, it has the unanswered rows.
    classes = []
    for k, name in enumerate(sample.labels[label].class_names):
        if actual[k]:
            precision = float(right[k] / predicted[k]) if predicted[k] else None
            recall = float(right[k] / actual[k])
            f1 = float(2 * right[k] / (actual[k] + predicted[k]))
            classes.append(ClassAgreement(name, precision, recall, f1))
    accuracy = float(right.sum())
    chance = float(actual @ predicted)
    # Rounding makes a κ of zero exactly 0, and not −0.
    kappa = round(accuracy - chance, 12) / (1 - chance) + 0.0 if chance < 1 - 1e-12 else None
    macro_f1 = fmean(each.f1 for each in classes)
    return {"accuracy": accuracy, "kappa": kappa, "macro_f1": macro_f1, "classes": tuple(classes)}


def _correlation(sample: Sample, label: str, answers: Answers) -> dict[str, Any]:
    pair = np.vstack([sample.gold_values[label], answers.values[:, sample.expert_rows]])
    if not np.ptp(pair[:, sample.has_gold(label)], axis=1).all():
        return {}
    covariance = np.cov(pair, aweights=_weights(sample, label))
    return {"correlation": float(covariance[0, 1] / np.sqrt(covariance.diagonal().prod()))}
