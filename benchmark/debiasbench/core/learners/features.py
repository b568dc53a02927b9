"""All that is known on every row, as a stacker's features: the annotators, their confidence and the covariates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.records.arrays import Floats, standardised
from debiasbench.core.records.labels import LabelValues
from debiasbench.core.records.sample import Sample

_FURTHEST = 3.0  # standard deviations, beyond which a covariate predicts no more


class Features(NamedTuple):
    """Standardised variables, in the order of these fields and after a constant. None of them involves gold."""

    values: Floats  # (features, rows)
    n_consensus: int  # the annotators' mean answer
    n_regression: int  # the fitted values of the annotators' own regression
    n_others: int  # the covariates, and each annotator's answers and confidence


def features_of(sample: Sample, consensus: LabelValues, own_fit: Root) -> Features:
    """`own_fit` is the regression on the `consensus`."""
    x = sample.design.regressors.average(consensus)
    covariates = [x] if sample.covariates is None else [x, sample.covariates]
    blocks = [
        [_without_redundancy(answers) for answers in consensus.values()],
        list(_regression(sample, consensus, x, own_fit.theta)),
        covariates,
        list(_details(sample)),
    ]
    values, (n_consensus, n_regression, n_covariates, n_details) = _standardised(blocks, sample.n_total)
    may_lie_far_out = values[1 + n_consensus :][: n_regression + n_covariates]
    may_lie_far_out.clip(-_FURTHEST, _FURTHEST, out=may_lie_far_out)
    return Features(values, n_consensus, n_regression, n_covariates + n_details)


def _regression(sample: Sample, consensus: LabelValues, x: Floats, theta: Floats) -> Iterator[Floats]:
    design = sample.design
    if design.outcome.is_one_of_several:
        # Every class's fit has the same features, so that the shares add up.
        shares = consensus[design.outcome.labels[0]]
        yield np.linalg.solve(x @ x.T, x @ shares.T).T @ x
    elif design.model.outcome == "count" and design.model.defines_predict:
        yield design.model.predict(theta, x.T)[None]
    else:
        yield theta[: design.predictors * len(x)].reshape(-1, len(x)) @ x
    if design.regressors.labels:  # The outcome says something about a regressor.
        yield design.outcome.values(consensus)


def _details(sample: Sample) -> Iterator[Floats]:
    """What the consensus leaves out of each annotator's work."""
    are_several = len(sample.annotations_with_answers) > 1
    for annotation in sample.annotations:
        for name, answers in annotation.answers.items():
            if are_several:
                yield _without_redundancy(answers.values)
            if not answers.answered.all():
                yield answers.answered[None].astype(float)
            if answers.levels is None and sample.labels[name].classes:  # The answers are probabilities.
                yield np.log(answers.values + 1e-3)
            if annotation.confidence is not None:
                yield (annotation.confidence - annotation.confidence.mean()) * answers.values
        if annotation.scores is not None:
            yield annotation.scores


def _without_redundancy(values: Floats) -> Floats:
    """One of two classes says all."""
    return values[1:] if len(values) == 2 else values


def _standardised(blocks: list[list[Floats]], rows: int) -> tuple[Floats, list[int]]:
    """A constant and then each block's variables that vary, and the number of those in each block.

    They are written into one array, since on a large table they are most of what a fit holds in memory.
    """
    most = 1 + sum(len(variables) for block in blocks for variables in block)
    features = np.ones((most, rows))
    filled, counts = 1, []
    for block in blocks:
        start = filled
        for variables in block:
            for variable in standardised(variables, out=features[filled : filled + len(variables)]):
                if variable.any():
                    features[filled] = variable
                    filled += 1
        counts.append(filled - start)
    return features[:filled], counts
