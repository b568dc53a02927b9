"""A class's share in each group, as a linear model with a dummy for each group."""

from dataclasses import replace

import numpy as np

from debiasbench.concepts.arrays import Bools, take
from debiasbench.concepts.design import Design, Expansion, Outcome
from debiasbench.concepts.matrix import Matrix
from debiasbench.concepts.sample import Sample
from debiasbench.limits import check_size
from debiasbench.models.linear import Linear
from debiasbench.quantities.groups import Groups


def by_group(sample: Sample, groups: Groups, kept: Bools) -> Sample:
    """The rows of the groups that are `kept`, which must hold all expert rows. The outcome is the last class."""
    check_size(sample.n_total, int(kept.sum()), f"{kept.sum():,} groups")
    rows = np.flatnonzero(kept[groups.codes])
    if len(rows) < sample.n_total:
        drawn = take(sample.unequal_probabilities, rows), take(sample.strata, rows)
        sample = sample.draw(rows, np.searchsorted(rows, sample.expert_rows), *drawn)
        first, second, *_ = *(np.unique(own, return_inverse=True)[1] for own in sample.clusterings), None, None
        sample = replace(sample, clusters=first, second_clusters=second)
    codes, terms = (kept.cumsum() - 1)[groups.codes[rows]], tuple(np.compress(kept, groups.names).tolist())
    scales = np.sqrt(np.bincount(codes) / len(codes))
    basis = np.diag(1 / scales)
    regressors = Expansion(terms, (), None, (Matrix(basis, codes),), basis, (False,) * len(terms))
    design = Design(Linear(), sample.design.outcome, regressors, terms, terms, basis, scales, sample.design.weights)
    return of_class(replace(sample, design=design), -1)


def of_class(sample: Sample, position: int) -> Sample:
    [(name, label)] = sample.labels.items()
    outcome = Outcome(name, coding=np.eye(len(label.classes))[[position]])
    return replace(sample, design=replace(sample.design, outcome=outcome))
