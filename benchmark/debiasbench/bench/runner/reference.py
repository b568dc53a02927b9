"""The reference fit of a benchmark. statsmodels makes it where it can, so that an error in our solver cannot hide."""

import warnings
from typing import Any

from debiasbench.core.errors import FitError, InputError
from debiasbench.core.estimation.quantiles import exactly
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.estimation.within_between import regrouped
from debiasbench.core.intervals.two_way import with_two_way_errors
from debiasbench.core.models.quantile import Quantile
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample


def full_root(population: Sample) -> Root:
    try:
        return find_root(regrouped(population).labelled.gold.mean())
    except FitError as failure:
        raise InputError(f"The model cannot be fitted even with every row labelled ({failure}).") from failure


def fit_reference(population: Sample) -> Estimate:
    """The unpenalised fit on a fully labelled sample, with robust or clustered errors."""
    root = full_root(population)  # where there is none, statsmodels would return large numbers
    extras = population.design.weights, population.fixed_effects, population.second_clusters
    # The tests hold these fits to statsmodels and pyfixest.
    if isinstance(population.design.model, Quantile) or any(extra is not None for extra in extras):
        return exactly(with_two_way_errors(lambda sample: full_root(sample).estimate(), population), population)
    design, gold = population.design, population.gold_values
    x, y = design.regressors.average(gold).T, design.model_outcome(design.outcome.values(gold))
    robust: dict[str, Any] = {"cov_type": "HC0"}
    if population.clusters is not None:
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": population.clusters, "use_correction": False}}
    with warnings.catch_warnings(action="ignore"):  # overflow in tails that carry no weight
        # A subclass may have changed the score, so it does not inherit its parent's reference.
        fit = design.model.reference_fit(x, y, **robust) if "reference_fit" in vars(type(design.model)) else None
    if fit is None:
        return root.estimate()
    covariance = design.to_formula @ fit.cov_params() @ design.to_formula.T
    return Estimate(design.terms, design.to_formula @ fit.params.ravel(order="F"), covariance)
