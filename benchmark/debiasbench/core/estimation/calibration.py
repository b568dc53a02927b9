"""A quick prediction of gold, for the steps that every method shares."""

from functools import reduce

import numpy as np

from debiasbench.core.records.arrays import Floats, standardised
from debiasbench.core.records.labels import LabelValues
from debiasbench.core.records.sample import Sample

_RIDGE = 0.01  # in rows; it settles the prediction for an answer that no expert row has


def consensus(sample: Sample) -> LabelValues:
    """The annotators' mean answer for each label. It is empty if there is no annotator."""
    answers = [annotation.values for annotation in sample.annotations_with_answers]
    if not answers:
        return {}
    return {name: reduce(np.add, (each[name] for each in answers)) / len(answers) for name in answers[0]}


def calibrated(sample: Sample) -> LabelValues:
    """The consensus plus its expected error, which is fitted on the expert rows by least squares on the consensus."""
    predictions = {}
    for name, answers in consensus(sample).items():
        has_classes = len(answers) > 1
        x = answers if has_classes else np.vstack([np.ones_like(answers), standardised(answers)])
        has_gold = sample.has_gold(name)
        rows = sample.expert_rows[has_gold]
        expert_x = x[:, rows]
        errors = sample.gold_values[name].compress(has_gold, axis=1) - answers[:, rows]
        slopes = np.linalg.solve(expert_x @ expert_x.T + _RIDGE * np.eye(len(x)), expert_x @ errors.T)
        predicted = answers + slopes.T.dot(x)
        predictions[name] = predicted.clip(0, 1, out=predicted) if has_classes else in_range(sample, name, predicted)
    return predictions


def in_range(sample: Sample, name: str, values: Floats) -> Floats:
    """A formula may take a number's logarithm, which is known to exist only among the values that were seen."""
    gold = sample.gold_values[name]
    if sample.design.reevaluates and gold.size:
        return values.clip(gold.min(), gold.max())
    return np.maximum(values, 0) if sample.design.model.outcome == "count" else values
