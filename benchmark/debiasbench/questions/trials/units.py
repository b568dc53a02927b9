"""Randomised experiments: clusters as units, and the same units under another assignment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Floats, Ints, group_sums
from debiasbench.core.records.design import Outcome
from debiasbench.core.records.labels import Answers, Label
from debiasbench.core.records.matrix import Matrix
from debiasbench.core.records.sample import Annotation, Sample, Trial


def outcomes(sample: Sample) -> Floats:
    """The measured outcomes."""
    return sample.design.outcome.values(sample.gold_values)[0]


def observed_effect(values: Floats, treated: Bools) -> float:
    return float(values[treated].mean() - values[~treated].mean())


def fits_assignment(treated: Bools, p: float) -> bool:
    """Whether the number of treated units is within five standard errors of what p implies."""
    return bool(abs(treated.sum() - p * len(treated)) <= 5 * np.sqrt(len(treated) * p * (1 - p)) + 1)


def as_units(sample: Sample) -> Sample:
    """Where whole clusters were randomised, one row per cluster, holding its means.

    Where an annotator stands in for the experts within clusters, the rows stay, with clustered errors.
    """
    clusters, trial = sample.clusters, sample.trial
    if trial is None or clusters is None:
        return sample

    def means(values: Floats, groups: Ints = clusters) -> Floats:
        return group_sums(values, groups) / np.bincount(groups)

    treated_share = means(trial.treated[None].astype(float))[0]
    if (treated_share % 1).any() or (not sample.labels_whole_clusters and sample.annotation_with_answers):
        return sample
    if sample.unequal_probabilities is not None:
        raise InputError("--probability cannot be honoured where whole clusters were randomised.")
    measured, positions = np.unique(clusters[sample.expert_rows], return_inverse=True)
    annotations = [
        Annotation(
            a.name,
            _as_answers(sample, a, means(_predictions(sample, a)[None])[0]) if a.answers else {},
            None if a.confidence is None else means(a.confidence[None])[0],
            None if a.scores is None else means(a.scores),
            None if a.by_arm is None else means(a.by_arm),
        )
        for a in sample.annotations
    ]
    baseline = means(trial.baseline)
    units = replace(sample, expert_rows=measured, clusters=None)
    y = means(outcomes(sample)[None], positions)[0]
    return _assigned(units, Trial(treated_share == 1, trial.probability, baseline), y, annotations)


def reassigned(sample: Sample, treated: Bools) -> Sample:
    """A fully measured trial under another assignment, if its observed effect holds for every unit.

    An annotator that did not predict both arms has its observed effect taken as constant too.
    """
    assert sample.trial
    observed = sample.trial.treated

    def moved(values: Floats) -> Floats:
        return values + observed_effect(values, observed) * (treated.astype(float) - observed)

    def predictions(annotation: Annotation) -> Floats:
        if annotation.by_arm is None:
            return moved(_predictions(sample, annotation))
        return np.where(treated, annotation.by_arm[1], annotation.by_arm[0])

    annotations = [
        replace(a, answers=_as_answers(sample, a, predictions(a))) if a.answers else a for a in sample.annotations
    ]
    return _assigned(sample, replace(sample.trial, treated=treated), moved(outcomes(sample)), annotations)


def _predictions(sample: Sample, annotation: Annotation) -> Floats:
    return sample.design.outcome.values(annotation.values)[0]


def _as_answers(sample: Sample, annotation: Annotation, values: Floats) -> dict[str, Answers]:
    return {name: Answers(values[None], np.ones(len(values), dtype=bool), None) for name in annotation.answers}


def _assigned(sample: Sample, trial: Trial, y: Floats, annotations: Sequence[Annotation]) -> Sample:
    """The sample with this assignment, and with its outcome as a plain quantity."""
    [name], regressors = sample.labels, sample.design.regressors
    matrix = Matrix(regressors.basis.T @ [[1, 1], [0, 1]], trial.treated.astype(np.intp))
    design = replace(sample.design, outcome=Outcome(name), regressors=replace(regressors, matrices=(matrix,)))
    return replace(
        sample,
        design=design,
        labels={name: Label(name)},
        n_total=len(trial.treated),
        gold_values={name: y[None]},
        annotations=tuple(annotations),
        covariates=trial.baseline,
        trial=trial,
    )
