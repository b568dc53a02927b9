"""A trial's units: clusters as units, and the same units under another assignment."""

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
    """The measured outcomes, with the shape (expert rows,)."""
    return sample.design.outcome.values(sample.gold_values)[0]


def observed_effect(values: Floats, treated: Bools) -> float:
    """The difference in means between the treated units and the controls."""
    return float(values[treated].mean() - values[~treated].mean())


def fits_assignment(treated: Bools, p: float) -> bool:
    """Whether the number of treated units is within five binomial standard errors, √(n p (1 − p)), of n p."""
    n = len(treated)
    return bool(abs(treated.sum() - p * n) <= 5 * np.sqrt(n * p * (1 - p)) + 1)


def as_units(sample: Sample) -> Sample:
    """Where whole clusters were randomised, the sample with one row for each cluster, which holds its means.

    Where an annotator stands in for the experts within clusters, the rows stay, with clustered errors.
    """
    clusters = sample.clusters
    trial = sample.trial
    if trial is None or clusters is None:
        return sample
    treated_share = _group_means(trial.treated.astype(float), clusters)
    has_mixed_clusters = (treated_share % 1).any()
    if has_mixed_clusters or (sample.annotation_with_answers and not sample.labels_whole_clusters):
        return sample
    if sample.unequal_probabilities is not None:
        raise InputError("--probability cannot be honoured where whole clusters were randomised.")

    def means(values: Floats | None) -> Floats | None:
        return None if values is None else _group_means(values, clusters)

    annotations = []
    for given in sample.annotations:
        answers = _as_answers(given, _group_means(_predictions(sample, given), clusters)) if given.answers else {}
        annotations.append(
            Annotation(given.name, answers, means(given.confidence), means(given.scores), means(given.by_arm))
        )
    measured, positions = np.unique(clusters[sample.expert_rows], return_inverse=True)
    units = replace(sample, expert_rows=measured, clusters=None)
    assignment = Trial(treated_share == 1, trial.probability, _group_means(trial.baseline, clusters))
    return _assigned(units, assignment, _group_means(outcomes(sample), positions), annotations)


def _group_means(values: Floats, groups: Ints) -> Floats:
    """From the shape (rows,) to (groups,), or from (variables, rows) to (variables, groups)."""
    means = group_sums(np.atleast_2d(values), groups) / np.bincount(groups)
    return means[0] if values.ndim == 1 else means


def reassigned(sample: Sample, treated: Bools) -> Sample:
    """A fully measured trial under another assignment, if its observed effect τ̂ holds for every unit.

        y′ = y + τ̂ · (new assignment − observed assignment)

    An annotator that did not predict both arms has its predictions moved in the same way, by their own effect.
    """
    assert sample.trial
    observed = sample.trial.treated

    def moved(values: Floats) -> Floats:
        return values + observed_effect(values, observed) * (treated.astype(float) - observed)

    annotations = []
    for annotation in sample.annotations:
        if annotation.answers:
            if annotation.by_arm is None:
                predictions = moved(_predictions(sample, annotation))
            else:
                predictions = np.where(treated, annotation.by_arm[1], annotation.by_arm[0])
            annotation = replace(annotation, answers=_as_answers(annotation, predictions))
        annotations.append(annotation)
    return _assigned(sample, replace(sample.trial, treated=treated), moved(outcomes(sample)), annotations)


def _predictions(sample: Sample, annotation: Annotation) -> Floats:
    return sample.design.outcome.values(annotation.values)[0]


def _as_answers(annotation: Annotation, values: Floats) -> dict[str, Answers]:
    return {name: Answers(values[None], np.ones(len(values), dtype=bool), None) for name in annotation.answers}


def _assigned(sample: Sample, trial: Trial, y: Floats, annotations: Sequence[Annotation]) -> Sample:
    """The sample with this assignment, and with its outcome as a plain quantity."""
    [name] = sample.labels
    regressors = sample.design.regressors
    arms = regressors.basis.T @ [[1, 1], [0, 1]]  # The intercept and the treatment, for a control and a treated unit.
    regressors = replace(regressors, matrices=(Matrix(arms, trial.treated.astype(np.intp)),))
    return replace(
        sample,
        design=replace(sample.design, outcome=Outcome(name), regressors=regressors),
        labels={name: Label(name)},
        n_total=len(trial.treated),
        gold_values={name: y[None]},
        annotations=tuple(annotations),
        covariates=trial.baseline,
        trial=trial,
    )
