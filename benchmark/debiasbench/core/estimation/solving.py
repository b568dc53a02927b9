"""Solving an estimating equation. This is what methods call."""

from debiasbench.core.estimation.glm.families import family_of
from debiasbench.core.estimation.glm.root import GLMRoot
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.system import PlainSystem
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.equation import Equation
from debiasbench.core.records.estimate import Estimate


def find_root(equation: Equation, start: Root | None = None) -> Root:
    """Find the θ at which an equation is zero, or raise a `FitError` that says why there is none.

    Args:
        equation: A sum of means of scores.
        start: The root of a similar equation, from which the search may be shorter.

    Example:
        root = find_root(sample.labelled.gold.mean())
        root.coefficients, root.influence(root.equation)
    """
    if family_of(equation.frame.design.model):  # the same result as below, but sooner
        return GLMRoot.find(equation, start)
    return Root(equation, PlainSystem(equation).solve(start.theta if start else None))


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
    return GLMRoot.at(equation, theta) if family_of(equation.frame.design.model) else Root(equation, theta)
