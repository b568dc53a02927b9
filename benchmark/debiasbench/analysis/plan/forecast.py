"""The standard errors to expect of a sample before its labels are in."""

from contextlib import suppress

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.estimation.sandwich import by_unit
from debiasbench.core.learners.beliefs import Beliefs, as_drawn_for
from debiasbench.core.learners.stacking import Stacker
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.sample import Sample


def expected_std_errors(sample: Sample, designs: list[Floats]) -> Floats:
    """(designs, terms), for each design's probabilities π.

    The variance is what would remain with every row labelled, plus Σ (1/π − 1) v, where v is the variance of a row's
    influence over what its gold might be.
    """
    sample = as_drawn_for(sample)
    beliefs = Beliefs.assumed(sample)
    if sample.n_expert >= Beliefs.fewest_labels:
        with suppress(FitError):
            beliefs = beliefs.taught(Stacker(sample), np.arange(sample.n_expert))
    root = beliefs.fit(sample)
    known = np.square(by_unit(root.row_influence(sample.all.scores(beliefs.values).mean()), sample)).sum(axis=1)
    variances = beliefs.variances(sample, root, list(range(len(known))))
    return np.sqrt([known + variances @ (1 / pi) for pi in designs])
