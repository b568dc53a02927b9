"""The one way in which the leaderboard averages a method's results over grid points, and the error of such a mean."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.core.records.arrays import Floats

_DECILE_RANGE = 2.563  # standard deviations between a normal distribution's first and last deciles


def point_weights(points: pd.DataFrame) -> Floats:
    """Return each grid point's weight in the mean over its method's points, with shape (points,).

        w = 1 / (variants of its data set × points of its variant)

    So each data set weighs the same, within it each variant, and within that each size and annotator.
    """
    n_variants = points.groupby(["method", "dataset"])["variant"].transform("nunique")
    n_points = points.groupby(["method", "case"])["case"].transform("size")
    return 1 / (n_variants * n_points).to_numpy(float)


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Return Σ w x / Σ w over the first axis, for values of shape (points, …)."""
    return weights @ values / weights.sum()


def geometric_mean(values: Floats, weights: Floats) -> float:
    """Return exp(Σ w log x / Σ w) over the values that are not NaN. Both arrays have shape (points,)."""
    known = ~np.isnan(values)
    logs = np.log(np.maximum(values[known], 1e-300))
    with np.errstate(all="ignore"):
        return float(np.exp(weighted_mean(logs, weights[known])))


@dataclass(frozen=True)
class Ratio:
    """A geometric mean of ratios, with its error.

    The repetitions fall into blocks, and all methods meet on the same draws. So the Monte Carlo error of the quotient
    of two ratios is that of a paired jackknife.

    On a partly labelled table, the ratio also depends on which rows were labelled, which no number of repetitions
    averages out. Each draw there is a bootstrap sample of the expert rows. So that error is the spread, over the draws,
    of the ratio that each draw's own intervals imply.
    """

    log: float
    left_out: Floats  # (blocks,): the logarithm when each block is left out.
    resampled: Floats  # (draws,): the logarithm of the ratio of squared widths. It is empty with gold on every row.

    @property
    def value(self) -> float:
        return float(np.exp(self.log))

    @property
    def log_error(self) -> float:
        """The standard error of the logarithm over B blocks: √((B − 1) Var(left_out) + Var(resampled)).

        The latter variance comes from the deciles, which a wild draw does not move.
        """
        n_blocks = len(self.left_out)
        if n_blocks < 2:
            return np.nan
        resampled = self.resampled[np.isfinite(self.resampled)]
        spread = np.ptp(np.quantile(resampled, [0.1, 0.9])) / _DECILE_RANGE if len(resampled) else 0
        return float(np.sqrt((n_blocks - 1) * self.left_out.var() + spread**2))

    @property
    def std_error(self) -> float:
        """The standard error of the value, by the delta method."""
        return self.value * self.log_error

    @property
    def sign(self) -> int:
        """1 or −1 where the ratio is two standard errors above or below one, and otherwise 0."""
        is_clear = abs(self.log) > 2 * self.log_error + 1e-9
        return int(np.sign(self.log)) if is_clear else 0

    def __truediv__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.log - other.log, self.left_out - other.left_out, self.resampled - other.resampled)
