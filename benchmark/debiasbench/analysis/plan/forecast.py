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
    """Return the coefficients' standard errors if each row were labelled with probability π, for several designs.

        Var(θ̂) = Σ_u (Σ_{i in u} E ψ_i)² + Σ_i Var(ψ_i) / π_i

    ψ_i is row i's influence, and u runs over the independent units. The mean and variance are over what the row's gold
    might be, given its annotators' answers and any expert labels so far. With every π = 1 this is the variance with
    all rows labelled, and labelling fewer adds Σ (1/π_i − 1) Var(ψ_i).

    Each design has shape (rows,), and the result has shape (designs, terms).
    """
    sample = as_drawn_for(sample)
    beliefs = Beliefs.assumed(sample)
    if sample.n_expert >= Beliefs.fewest_labels:
        with suppress(FitError):
            beliefs = beliefs.taught(Stacker(sample), np.arange(sample.n_expert))
    root = beliefs.fit(sample)

    expected_influence = root.row_influence(sample.all.scores(beliefs.values).mean())  # (terms, rows)
    predictable = np.square(by_unit(expected_influence, sample)).sum(axis=1)
    row_variances = beliefs.variances(sample, root, list(range(len(predictable))))  # (terms, rows)
    return np.sqrt([predictable + row_variances @ (1 / probabilities) for probabilities in designs])
