"""Naming the reason why an equation has no root, and the terms that are at fault."""

import numpy as np

from debiasbench.core.errors import FitError, NoRootError, SeparationError, SingularError, listing
from debiasbench.core.estimation.linalg import FLAT
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.design import Design


def failure(design: Design, gram: Floats, hessian: Floats, is_near_zero: bool) -> FitError:
    """The error for a search that ended at this H.

    `gram` is Σ |weight| x x′ over the equation's rows. `is_near_zero` says whether the equation's value had all but
    vanished, as it does when θ runs away under separation.
    """
    spreads, directions = np.linalg.eigh(gram)
    if not spreads[0] > FLAT * max(1, spreads[-1]):
        terms = listing(design.terms_along(directions[:, 0]))
        return SingularError(f"{terms} constant or collinear on the rows used")
    flattest = np.linalg.eigh(np.nan_to_num(hessian)).eigenvectors[:, 0]
    terms = listing(design.terms_along(flattest))
    if is_near_zero and design.model.outcome != "number":
        return SeparationError(f"the outcome is predicted perfectly along {terms}")
    return NoRootError(f"the corrected equation has no stable solution along {terms}")
