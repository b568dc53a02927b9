"""A class's share in each group, as a linear model with a dummy for each group."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.core.limits import check_size
from debiasbench.core.models.linear import Linear
from debiasbench.core.records.arrays import Bools, Ints, renumbered, take
from debiasbench.core.records.design import Design, Outcome
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.labels import Label
from debiasbench.core.records.matrix import Matrix
from debiasbench.core.records.sample import Sample
from debiasbench.questions.quantities.breakdown import Groups
from debiasbench.questions.quantities.hypotheses import Contrasts


def labelled_by_group(sample: Sample, groups: Groups) -> Ints:
    """Each group's number of expert rows that are inside the question."""
    return np.bincount(groups.codes[sample.expert_rows[sample.inside > 0]], minlength=len(groups.names))


def shared_label(sample: Sample) -> Label:
    """The label whose classes' shares are asked for. Any other is a subset's."""
    return sample.labels[sample.design.outcome.labels[0]]


def by_group(sample: Sample, groups: Groups, kept: Bools) -> Sample:
    """The rows of the groups that are `kept`. The outcome is the last class."""
    check_size(sample.n_total, int(kept.sum()), f"{kept.sum():,} groups")
    rows = np.flatnonzero(kept[groups.codes])
    if len(rows) < sample.n_total:
        sample = _only(sample, rows)

    # Each dummy is scaled to a mean square of one, which makes the columns orthonormal.
    codes = renumbered(groups.codes[rows])
    terms = tuple(compress(groups.names, kept))
    scales = np.sqrt(np.bincount(codes) / len(codes))
    basis = np.diag(1 / scales)
    regressors = Expansion(terms, (), None, (Matrix(basis, codes),), basis, is_labelled=(False,) * len(terms))
    outcome, weights, subset = sample.design.outcome, sample.design.weights, sample.design.subset
    design = Design(Linear(), outcome, regressors, terms, terms, basis, scales, weights, subset=subset)
    return of_class(replace(sample, design=design), -1)


def _only(sample: Sample, rows: Ints) -> Sample:
    """The sample on these rows."""
    expert_rows = np.flatnonzero(sample.is_labelled[rows])
    sample = sample.draw(rows, expert_rows, take(sample.unequal_probabilities, rows), take(sample.strata, rows))
    clusterings = zip(["clusters", "second_clusters"], sample.clusterings, strict=False)
    changes: dict[str, Any] = {field: renumbered(codes) for field, codes in clusterings}
    return replace(sample, **changes)


def of_class(sample: Sample, position: int) -> Sample:
    """The sample whose outcome is whether its label has this class."""
    label = shared_label(sample)
    outcome = Outcome(label.name, coding=np.eye(len(label.classes))[[position]])
    return replace(sample, design=replace(sample.design, outcome=outcome))


def group_contrasts(groups: Groups, is_seen: Bools, differences: bool, hypotheses: Sequence[str]) -> Contrasts | None:
    """Each group's difference from the first that has an expert label, if `differences`, and then the hypotheses."""
    if not (differences or hypotheses):
        return None
    names = groups.names
    first = int(is_seen.argmax())
    if differences and len(names) < 2:
        raise InputError("Differences need two groups or more. Name their column with --by.")
    others = [i for i in range(len(names)) if differences and i != first]
    titles = [f"{names[i]} - {names[first]}" for i in others]
    matrix = np.eye(len(names))[others] - np.eye(len(names))[first]
    constants = np.zeros(len(others))
    further = [text for text in hypotheses if text not in titles]
    if further:
        read = Contrasts.read(further, names)
        titles += read.names
        matrix = np.vstack([matrix, read.matrix])
        constants = np.append(constants, read.constants)
    return Contrasts(tuple(titles), tuple(names), matrix, constants)
