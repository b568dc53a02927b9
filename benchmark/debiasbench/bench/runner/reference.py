"""What methods are scored against. statsmodels fits it where it can, so that an error in our solver cannot hide."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from debiasbench.core.diagnostics.identification import single_cluster_terms
from debiasbench.core.errors import FitError, InputError, listing, unknown
from debiasbench.core.estimation.quantiles import exactly
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.estimation.within_between import regrouped
from debiasbench.core.intervals.two_way import with_two_way_errors
from debiasbench.core.models.quantile import Quantile
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class Reference:
    """The scored terms. Errors are measured from `values`, in units of `std_errors`."""

    terms: tuple[str, ...]
    values: Floats
    std_errors: Floats  # of the fit with gold on every row
    is_truth: bool  # False if the values are that fit's, and so have sampling error


def scored_reference(fit: Estimate, truth: Mapping[str, float] | None, sample: Sample) -> Reference:
    """Return the reference from the fit with gold on every row, and from the true values where they are known."""
    for term in truth or ():
        if term not in fit.terms:
            raise unknown("term in the data set's truth:", term, fit.terms)
    local = single_cluster_terms(sample)
    terms = tuple(term for term in truth or sample.design.targets if term not in local)
    if not terms:
        raise InputError("Every term rests on a single cluster, so none has a clustered error to compare methods on.")
    if local:
        note(f"{listing(local)} are not scored: each rests on one cluster, so it has no clustered error.")

    places = [fit.terms.index(term) for term in terms]
    values = np.array([truth[term] for term in terms], dtype=float) if truth else fit.coefficients[places]
    std_errors = fit.std_errors[places]
    has_error = std_errors > 1e-10 * np.abs(values)
    if not has_error.all():
        raise InputError(
            f"{listing(np.array(terms)[~has_error])} has no sampling error in this table, so there is nothing "
            "to compare methods on. Merge or drop groups whose outcome never varies, or whose quantile is a mass point."
        )
    is_zero = np.abs(values) < 1e-8 * std_errors  # A relative error would divide by their rounding error.
    return Reference(terms, np.where(is_zero, 0, values), std_errors, bool(truth))


def full_root(population: Sample) -> Root:
    """Return the θ at which the mean score is zero, on a sample with gold on every row."""
    try:
        return find_root(regrouped(population).labelled.gold.mean())
    except FitError as failure:
        raise InputError(f"The model cannot be fitted even with every row labelled ({failure}).") from failure


def fit_reference(population: Sample) -> Estimate:
    """Return the unpenalised fit on a fully labelled sample, with robust (HC0) or clustered errors."""
    root = full_root(population)  # Where there is none, statsmodels would return large numbers.
    design = population.design
    extras = design.weights, design.subset, population.fixed_effects, population.second_clusters
    if isinstance(design.model, Quantile) or any(extra is not None for extra in extras):
        # Our own solver makes these fits, and the tests hold them to statsmodels and pyfixest.
        return exactly(with_two_way_errors(lambda sample: full_root(sample).estimate(), population), population)
    # A subclass may have changed the score, so it does not inherit its parent's reference.
    if "reference_fit" not in vars(type(design.model)):
        return root.estimate()

    x = design.regressors.average(population.gold_values).T
    y = design.model_outcome(design.outcome.values(population.gold_values))
    robust: dict[str, Any] = {"cov_type": "HC0"}
    if population.clusters is not None:
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": population.clusters, "use_correction": False}}
    with warnings.catch_warnings(action="ignore"):  # It overflows in tails that carry no weight.
        fit = design.model.reference_fit(x, y, **robust)
    if fit is None:
        return root.estimate()
    coefficients = design.to_formula @ fit.params.ravel(order="F")
    covariance = design.to_formula @ fit.cov_params() @ design.to_formula.T
    return Estimate(design.terms, coefficients, covariance)
