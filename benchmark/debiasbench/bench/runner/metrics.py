"""The metrics of docs/metrics.md, added up in batches of repetitions so that memory does not grow with their number.

Arrays are indexed by contender and grid point, and then by repetition, term or block. Contender 0 is the yardstick.
"""

import json
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from debiasbench.bench.runner.cases import Case
from debiasbench.bench.runner.fits import Fits
from debiasbench.bench.runner.interval_scores import coverage_probability, interval_score
from debiasbench.bench.store.results import RESAMPLED_WIDTHS
from debiasbench.core.records.arrays import Bools, Floats

BLOCKS = 25  # groups of repetitions, over which the ranking measures its paired Monte Carlo error
_RESAMPLES = 100  # repetitions whose intervals' widths are kept, where each is a resample of the expert rows
_LONGEST_REASON = 300
_REPETITION = 2  # its axis


class MetricSums:
    """One case's running sums over the repetitions."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.repetitions = 0
        self.sums: dict[str, Floats] = defaultdict(lambda: np.zeros(()))
        self.counts: dict[str, Floats] = defaultdict(lambda: np.zeros(()))  # of the values in a sum that is averaged
        self.widths: list[Floats] = []  # (contender, grid point) for each of the first repetitions
        self.failures: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)

    def add(self, fits: Fits) -> None:
        """Add a batch of repetitions. With the reference θ* and its standard error σ, a term has

            the error (θ̂ − θ*) / σ, and the relative error θ̂ / θ* − 1.

        A fit's loss is its mean squared error over the terms.
        """
        reference = self.case.reference
        estimate, std_error, low, high = fits.values
        succeeded = ~np.isnan(estimate[..., 0])
        error = (estimate - reference.values) / reference.std_errors
        lower = (low - reference.values) / reference.std_errors
        upper = (high - reference.values) / reference.std_errors

        is_nonzero = reference.values != 0
        with np.errstate(invalid="ignore"):
            relative_error = estimate[..., is_nonzero] / reference.values[is_nonzero] - 1
            relative_loss = (relative_error**2).sum(axis=-1) / is_nonzero.sum()
        width = high - low
        is_paired = np.isfinite(width) & np.isfinite(width[0])
        totalled = {
            "succeeded": succeeded,
            "answerable": succeeded | succeeded[0],  # A failure is a miss, unless the yardstick failed too.
            "seconds": fits.seconds,
            "relative_loss": relative_loss,
            "squared_relative_loss": relative_loss**2,
            "covered": coverage_probability(lower, upper, reference.is_truth),
            "width": np.where(is_paired, width, 0),
            "expert_width": np.where(is_paired, width[0], 0),
        }
        for name, values in totalled.items():
            self._add(name, np.nansum(values, axis=_REPETITION))

        # These are averaged over their finite values, which leaves out failures and the ends of open intervals.
        score = interval_score(lower, upper, reference.is_truth)
        score = _charged(score, np.isfinite(score))
        averaged = {
            "error": error,
            "squared_error": error**2,
            "std_error": std_error,
            "ci_low": low,
            "ci_high": high,
            "interval_score": score,
        }
        for name, values in averaged.items():
            is_finite = np.isfinite(values)
            self._add(name, values.sum(axis=_REPETITION, where=is_finite))
            self.counts[name] = self.counts[name] + is_finite.sum(axis=_REPETITION)

        in_block = np.eye(BLOCKS)[np.array(fits.repetitions) % BLOCKS]  # (repetition, block)
        loss = _charged((error**2).mean(axis=-1), succeeded)
        self._add("loss", np.where(np.isnan(loss), 0, loss) @ in_block)
        self._add("score", np.nansum(score, axis=-1) @ in_block)

        if self.case.about.is_resampled:
            mean_widths = (upper - lower).mean(axis=-1)
            charged = _charged(mean_widths, np.isfinite(mean_widths))
            self.widths += list(np.moveaxis(charged, _REPETITION, 0)[: _RESAMPLES - len(self.widths)])

        for contender, point, repetition in np.argwhere(~succeeded & fits.is_made).tolist():
            reason = fits.failures[contender, point, repetition][:_LONGEST_REASON]
            self.failures[contender, point][reason] += 1
        self.repetitions += len(fits.repetitions)

    def _add(self, name: str, values: Floats) -> None:
        self.sums[name] = self.sums[name] + values

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each contender and grid point. Columns named term_* hold one value for each term."""
        case = self.case
        with np.errstate(all="ignore"):
            metrics = self._metrics()
        return pd.DataFrame(
            {
                **case.about.case._asdict(),
                **case.contenders[contender].columns,
                **case.grid[point]._asdict(),
                "repetitions": self.repetitions,
                **{name: values[contender, point] for name, values in metrics.items()},
                **_failure_columns(self.failures[contender, point]),
            }
            for contender, point in np.argwhere(case.planned).tolist()
        )

    def _metrics(self) -> dict[str, Floats]:
        """Return each metric by contender and grid point.

        sRMSE = √(mean relative loss), with its standard error by the delta method
        bias = √(mean over the terms of the squared mean error)
        efficiency = the yardstick's total loss / the contender's
        interval efficiency = (the yardstick's total interval score / the contender's)²
        """
        sums, reference = self.sums, self.case.reference
        means = {name: sums[name] / count for name, count in self.counts.items()}
        successes = sums["succeeded"]
        relative_loss = np.where(reference.values.any(), sums["relative_loss"] / successes, np.nan)
        spread = np.maximum(sums["squared_relative_loss"] / successes - relative_loss**2, 0)
        variance_of_mean = spread / (successes - 1)
        term_coverage = sums["covered"] / sums["answerable"][..., None]
        width_ratios = sums["width"] / sums["expert_width"]
        total_loss = sums["loss"].sum(axis=-1)
        total_score = sums["score"].sum(axis=-1)
        # Where experts label the whole data set, there is nothing to gain.
        is_whole = np.array([point.n_expert == self.case.about.rows for point in self.case.grid])
        numbers = {
            "srmse": np.sqrt(relative_loss),
            "srmse_se": np.sqrt(variance_of_mean / np.maximum(relative_loss, 1e-300)) / 2,
            "bias": np.sqrt((means["error"] ** 2).mean(axis=-1)),
            "efficiency": np.where(is_whole, np.nan, total_loss[0] / total_loss),
            "coverage": term_coverage.mean(axis=-1),
            "width": np.nansum(width_ratios, axis=-1) / (~np.isnan(width_ratios)).sum(axis=-1),
            "failure_rate": 1 - successes / self.repetitions,
            "seconds": sums["seconds"] / self.repetitions,
            "interval_efficiency": np.where(is_whole, np.nan, (total_score[0] / total_score) ** 2),
            "worst_coverage": term_coverage.min(axis=-1),
        }
        lists = {
            "loss": sums["loss"],
            "score": sums["score"],
            "term_estimate": reference.values + means["error"] * reference.std_errors,
            "term_rmse": np.sqrt(means["squared_error"]) * reference.std_errors,
            "term_std_error": means["std_error"],
            "term_ci_low": means["ci_low"],
            "term_ci_high": means["ci_high"],
            "term_coverage": term_coverage,
            "term_interval_score": means["interval_score"],
        }
        if self.widths:
            lists[RESAMPLED_WIDTHS] = np.stack(self.widths, axis=-1)
        return numbers | {name: _seven_digits(values) for name, values in lists.items()}


def _charged(losses: Floats, has_answered: Bools) -> Floats:
    """Charge a failure the yardstick's loss, so that it never pays. Where the yardstick has none, no loss counts."""
    charged = np.where(has_answered, losses, losses[0])
    return np.where(has_answered[0], charged, np.nan)


def _seven_digits(values: Floats) -> Floats:
    """Further digits are noise, and would more than double the stored file."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(fraction.astype(np.float32).astype(float), exponent)


def _failure_columns(failures: Counter[str]) -> dict[str, str]:
    """Return, as JSON, the number of failures of each kind, and the commonest reason of each kind with its count."""
    kinds = Counter[str]()
    reasons = {}
    for reason, count in failures.most_common():
        kind = reason.partition(":")[0]
        if kind not in kinds:
            reasons[reason] = count
        kinds[kind] += count
    return {"failures": json.dumps(kinds, sort_keys=True), "reasons": json.dumps(reasons, sort_keys=True)}
