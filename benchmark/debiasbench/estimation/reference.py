"""The reference model. statsmodels fits it, so that an error in our solver cannot hide."""

import warnings
from typing import Any

import numpy as np

from debiasbench.concepts.estimate import Estimate
from debiasbench.concepts.sample import Sample
from debiasbench.errors import FitError, InputError
from debiasbench.estimation.sandwich import Root, find_root


def full_root(population: Sample) -> Root:
    try:
        return find_root(population.labelled.gold.mean())
    except FitError as failure:
        raise InputError(f"The model cannot be fitted even with every row labelled ({failure}).") from failure


def fit_reference(population: Sample) -> Estimate:
    """The unpenalised fit on a fully labelled sample, with robust or clustered errors."""
    from statsmodels.discrete.discrete_model import Logit, MNLogit
    from statsmodels.genmod.families import Poisson
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import OLS

    full_root(population)  # where there is none, statsmodels would return large numbers
    design, model = population.design, population.question.model
    x, y = design.regressors.average(population.gold_values).T, design.outcome.values(population.gold_values)
    robust: dict[str, Any] = {"cov_type": "HC0"}
    if population.clusters is not None:
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": population.clusters, "use_correction": False}}
    with warnings.catch_warnings(action="ignore"):  # overflow in tails that carry no weight
        if model == "linear":
            fit = OLS(y[0], x).fit(**robust)
        elif model == "poisson":
            fit = GLM(y[0], x, family=Poisson()).fit(tol=1e-10, tol_criterion="params", **robust)
        elif model == "logit":
            fit = Logit(y[0], x, check_rank=False).fit(disp=False, maxiter=100, **robust)
        else:
            fit = MNLogit(np.arange(1, len(y) + 1) @ y, x, check_rank=False).fit(disp=False, maxiter=100, **robust)
    covariance = design.to_formula @ fit.cov_params() @ design.to_formula.T
    return Estimate(design.terms, design.to_formula @ fit.params.ravel(order="F"), covariance)
