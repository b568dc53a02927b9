"""Quantile regression as a linear programme, which is solved again and again from its last solution."""

from typing import Any

import numpy as np

from debiasbench.core.records.arrays import Bools, Floats


class CheckLoss:
    """Weighted quantile regression, as its dual: maximise y′a, given Σ a x and with each a in [w(q − 1), w q].

    Each a is a row's weight times its q − 1[y ≤ x′θ], and θ holds the constraints' multipliers. `x` is
    (rows, columns), and `nearby` is any θ near the solution.
    """

    def __init__(self, x: Floats, y: Floats, weights: Floats, q: float, nearby: Floats) -> None:
        from highspy import Highs

        rows, self.size = x.shape
        # The solver's tolerances are absolute, so it is given weights of about one, and residuals of about one.
        residuals = y - x @ nearby
        self.nearby = nearby
        self.mean_weight = weights.mean()
        self.unit = residuals.std() or 1.0
        bounds = np.outer([q - 1, q], weights / self.mean_weight)
        self.solver: Any = Highs()
        for option, value in ("output_flag", False), ("presolve", "off"), ("threads", 1):
            self.solver.setOptionValue(option, value)
        # `solve` sets the constraints' right sides. HiGHS minimises, so the residuals enter with a minus sign.
        self.solver.addRows(self.size, np.zeros(self.size), np.zeros(self.size), 0, [], [], [])
        starts = np.arange(rows) * self.size
        columns = np.tile(np.arange(self.size), rows)
        self.solver.addCols(rows, -residuals / self.unit, *bounds, x.size, starts, columns, x.ravel())

    def solve(self, total_score: Floats) -> Floats | None:
        """The θ at which the scores have this sum. None if no θ, however far out, gives it."""
        total = total_score / self.mean_weight
        self.solver.changeRowsBounds(self.size, np.arange(self.size), total, total)
        self.solver.run()
        if self.solver.getModelStatus().name != "kOptimal":
            return None
        return self.nearby - np.array(self.solver.getSolution().row_dual) * self.unit

    def is_above(self) -> Bools:
        """Whether each row lies above the last solution. One on it counts by the side to which it pulls."""
        return np.array(self.solver.getSolution().col_value) > 0
