"""Solving an estimating equation. This is what methods call, and where the plain path or a kernel is chosen."""

import os

from debiasbench.core.adapters.model import Model
from debiasbench.core.estimation.glm.families import FAMILIES
from debiasbench.core.estimation.glm.root import GLMRoot
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.equation import Equation
from debiasbench.core.records.estimate import Estimate

PLAIN_SOLVER = "DEBIASBENCH_PLAIN_SOLVER"  # If this environment variable is set, no kernel is used.


def find_root(equation: Equation, start: Root | None = None) -> Root:
    """Find the θ at which an equation is zero, or raise a `FitError` that says why there is none.

    Args:
        equation: A sum of means of scores.
        start: The root of a similar equation, from which the search may be shorter.

    Example:
        root = find_root(sample.labelled.gold.mean())
        root.coefficients, root.influence(root.equation)
    """
    return solver_for(equation.frame.design.model).find(equation, start)


def solve(equation: Equation, start: Root | None = None) -> Estimate:
    """The root of an equation with its sandwich covariance. The arguments are those of `find_root`.

    Example:
        solve(sample.labelled.gold.mean()).interval(0.05)
    """
    return find_root(equation, start).estimate()


def evaluated(equation: Equation, theta: Floats) -> Root:
    """An equation's H, scores and influences at any θ, as if that were its root.

    Args:
        equation: A sum of means of scores.
        theta: In the solver's units, as `Root.theta` is.

    Example:
        evaluated(sample.all.predicted.mean(), root.theta).hessian
    """
    return solver_for(equation.frame.design.model).at(equation, theta)


def solver_for(model: Model) -> type[Root]:
    """A kernel gives the same results sooner. A subclass of its model gets none, since its score may differ."""
    has_kernel = type(model) in FAMILIES and not os.environ.get(PLAIN_SOLVER)
    return GLMRoot if has_kernel else Root
