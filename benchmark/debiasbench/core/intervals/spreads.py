"""How much each row's outcome varies, as far as the model says."""

import numpy as np

from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.predictions import NoPredictionError
from debiasbench.core.records.arrays import Floats


def outcome_variances(model: Model, theta: Floats, x: Floats) -> Floats:
    """The variance function at the fit: μ for a count, Σ μ(1 − μ) for classes, and one for a number.

    `x` is (columns, rows). A model without predictions is treated as one of a number.
    """
    constant = np.ones(x.shape[1])
    if model.outcome == "number":
        return constant
    try:
        mu = model.predict(theta, x.T)
    except NoPredictionError:
        return constant
    return mu if model.outcome == "count" else (mu * (1 - mu)).reshape(len(mu), -1).sum(axis=1)
