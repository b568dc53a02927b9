"""Newton's method with step halving. It finds the root of every estimating equation."""

from dataclasses import dataclass
from math import isfinite
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from debiasbench.core.estimation.linalg import is_flat, solve_linear
from debiasbench.core.records.arrays import Floats

# Lengths are in the system's own unit.
TOLERANCE = 1e-6  # on the last step, which is then taken, so the root's error is far smaller
_MAX_STEPS = 75
_MAX_HALVINGS = 12
_LONGEST_STEP = 4.0  # beyond the length of θ itself
_NEAR = 2e-3  # After a step this short, H has hardly changed.
_FAR = 100  # A θ this long is running away, ...
_STALLED = 0.998  # ... if a step leaves this share of the distance.


@dataclass(slots=True)
class Point:
    """An equation at one θ."""

    theta: Floats
    value: Floats
    distance: float  # the squared length of the value


Evaluated = TypeVar("Evaluated", bound=Point)


class System(Protocol[Evaluated]):
    """What Newton's method asks of an equation."""

    unit: float  # the size of a large change in θ
    curvature: float  # the usual size of H

    def evaluate(self, theta: Floats) -> Evaluated: ...

    def hessian(self, point: Evaluated) -> Floats:
        """H: minus the Jacobian of the equation."""


class Search(NamedTuple, Generic[Evaluated]):
    """Where Newton's method ended."""

    point: Evaluated  # the last that was evaluated
    hessian: Floats  # the last that was evaluated, at that point or near it
    root: Floats | None  # one more step from that point, or None if the method did not converge


def newton(
    system: System[Evaluated], point: Evaluated, tolerance: float | None = None, nearby: Floats | None = None
) -> Search[Evaluated]:
    """Step by H⁻¹ · value until the step is within the tolerance. H from `nearby` serves for the first step."""
    hessian = system.hessian(point) if nearby is None else nearby
    for _ in range(_MAX_STEPS):
        step = solve_linear(hessian, point.value)
        length = _length(step) / system.unit
        if length < (tolerance or TOLERANCE):
            return Search(point, hessian, point.theta + step)
        if not isfinite(length):
            break
        if length > _LONGEST_STEP:
            if is_flat(hessian, system.curvature):
                break
            longest = _LONGEST_STEP + _length(point.theta) / system.unit
            step = step * min(1, longest / length)

        better = _descend(system, point, step)
        if better is None:
            break
        share_left = better.distance / point.distance
        point = better
        if length > _NEAR or share_left > _NEAR:
            hessian = system.hessian(point)
        if share_left > _STALLED and _length(point.theta) > _FAR * system.unit:
            break
    return Search(point, hessian, None)


def _descend(system: System[Evaluated], point: Evaluated, step: Floats) -> Evaluated | None:
    """Take as much of the step as brings the equation closer to zero."""
    for _ in range(_MAX_HALVINGS):
        trial = system.evaluate(point.theta + step)
        if trial.distance < point.distance:
            return trial
        step = step / 2
    return None


def _length(step: Floats) -> float:
    """The largest absolute entry. On a few numbers, `argmax` is quicker than `max`."""
    sizes = np.abs(step)
    return sizes.item(sizes.argmax())
