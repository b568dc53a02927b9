"""A quick prediction of gold, for the steps that every method shares."""

import numpy as np

from debiasbench.core.records.arrays import Floats, standardised
from debiasbench.core.records.design import LabelValues
from debiasbench.core.records.sample import Sample

_RIDGE = 0.01  # in rows; it settles the prediction for an answer that no expert row has


def consensus(sample: Sample) -> LabelValues:
    """The annotators' mean answer for each label. It is empty if there is no annotator."""
    answers = [annotation.values for annotation in sample.annotations if annotation.answers]
    firsts = answers[0] if answers else {}
    return {name: sum((own[name] for own in answers[1:]), first) / len(answers) for name, first in firsts.items()}


def calibrated(sample: Sample) -> LabelValues:
    """The consensus, corrected by least squares on the expert rows."""
    values, rows = {}, sample.expert_rows
    for name, mean in consensus(sample).items():
        x = mean if len(mean) > 1 else np.vstack([np.ones_like(mean), standardised(mean)])
        own, errors = x[:, rows], sample.gold_values[name] - mean[:, rows]
        predicted = mean + np.linalg.solve(own @ own.T + _RIDGE * np.eye(len(x)), own @ errors.T).T.dot(x)
        values[name] = predicted.clip(0, 1, out=predicted) if len(mean) > 1 else in_range(sample, name, predicted)
    return values


def in_range(sample: Sample, name: str, values: Floats) -> Floats:
    """A formula may take a number's logarithm, which is known to exist only among the values that were seen."""
    design, gold = sample.design, sample.gold_values[name]
    if design.reevaluates and gold.size:
        return values.clip(gold.min(), gold.max())
    return np.maximum(values, 0) if design.model.outcome == "count" else values
