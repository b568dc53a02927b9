"""The metrics, added up over batches of repetitions so that memory does not grow with their number."""

import json
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from debiasbench.bench.runner.cases import Case
from debiasbench.bench.runner.fits import Fits
from debiasbench.bench.runner.interval_scores import coverage, interval_score
from debiasbench.core.records.arrays import Bools, Floats

BLOCKS = 25  # groups of repetitions, over which the ranking measures its paired Monte Carlo error
_LONGEST_REASON = 300


class Tally:
    """Running sums for each arm and cell. Arm 0 is the yardstick."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.repetitions = 0
        self.sums: dict[str, Floats] = defaultdict(lambda: np.zeros(()))
        self.counts: dict[str, Floats] = defaultdict(lambda: np.zeros(()))
        self.failures: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)

    def add(self, fits: Fits) -> None:
        reference = self.case.reference
        estimate, std_error, low, high = fits.values
        succeeded = ~np.isnan(estimate[..., 0])
        error = (estimate - reference.values) / reference.std_errors
        nonzero = reference.values != 0
        with np.errstate(invalid="ignore"):
            relative = ((estimate[..., nonzero] / reference.values[nonzero] - 1) ** 2).sum(axis=-1) / nonzero.sum()
        lower, upper = (np.array([low, high]) - reference.values) / reference.std_errors
        score, width = interval_score(lower, upper, reference.is_truth), high - low
        paired = np.isfinite(width) & np.isfinite(width[0])
        per_draw = {
            "succeeded": succeeded,
            "answerable": succeeded | succeeded[0],
            "seconds": fits.seconds,
            "relative": relative,
            "relative_squared": relative**2,
            "covered": coverage(lower, upper, reference.is_truth),
            "width": np.where(paired, width, 0),
            "expert_width": np.where(paired, width[0], 0),
        }
        for name, values in per_draw.items():
            self.sums[name] = self.sums[name] + np.nansum(values, axis=2)

        # These are averaged over their finite values, which leaves out failures and the ends of open intervals.
        per_term = {
            "error": error,
            "squared_error": error**2,
            "std_error": std_error,
            "ci_low": low,
            "ci_high": high,
            "interval_score": _charged(score, np.isfinite(score)),
        }
        for name, values in per_term.items():
            self.sums[name] = self.sums[name] + values.sum(axis=2, where=np.isfinite(values))
            self.counts[name] = self.counts[name] + np.isfinite(values).sum(axis=2)

        blocks = np.eye(BLOCKS)[np.array(fits.repetitions) % BLOCKS]
        loss, scores = _charged((error**2).mean(axis=-1), succeeded), np.nansum(per_term["interval_score"], axis=-1)
        self.sums["loss"] = self.sums["loss"] + np.where(np.isnan(loss), 0, loss) @ blocks
        self.sums["score"] = self.sums["score"] + scores @ blocks
        for arm, cell, repetition in np.argwhere(~succeeded & fits.made).tolist():
            self.failures[arm, cell][fits.failures[arm, cell, repetition][:_LONGEST_REASON]] += 1
        self.repetitions += len(fits.repetitions)

    def to_frame(self) -> pd.DataFrame:
        """One row per arm and cell. Columns named term_* hold one value per term."""
        case, sums = self.case, self.sums
        count = sums["succeeded"]
        is_whole = np.array([cell.n_expert == case.about.rows for cell in case.cells])
        with np.errstate(all="ignore"):
            mean = {name: sums[name] / finite for name, finite in self.counts.items()}
            squared = np.where(case.reference.values.any(), sums["relative"] / count, np.nan)
            variance = np.maximum(sums["relative_squared"] / count - squared**2, 0) / (count - 1)
            term_coverage = sums["covered"] / sums["answerable"][..., None]
            total_loss = sums["loss"].sum(axis=-1)
            score = sums["score"].sum(axis=-1)
            widths = sums["width"] / sums["expert_width"]
            metrics = {
                "srmse": np.sqrt(squared),
                "srmse_se": np.sqrt(variance / np.maximum(squared, 1e-300)) / 2,
                "bias": np.sqrt((mean["error"] ** 2).mean(axis=-1)),
                "efficiency": np.where(is_whole, np.nan, total_loss[0] / total_loss),
                "coverage": term_coverage.mean(axis=-1),
                "width": np.nansum(widths, axis=-1) / (~np.isnan(widths)).sum(axis=-1),
                "failure_rate": 1 - count / self.repetitions,
                "seconds": sums["seconds"] / self.repetitions,
                "interval_efficiency": np.where(is_whole, np.nan, (score[0] / score) ** 2),
                "worst_coverage": term_coverage.min(axis=-1),
                "loss": sums["loss"],
                "score": sums["score"],
                "term_estimate": case.reference.values + mean["error"] * case.reference.std_errors,
                "term_rmse": np.sqrt(mean["squared_error"]) * case.reference.std_errors,
                "term_std_error": mean["std_error"],
                "term_ci_low": mean["ci_low"],
                "term_ci_high": mean["ci_high"],
                "term_coverage": term_coverage,
                "term_interval_score": mean["interval_score"],
            }
        metrics |= {name: _seven_digits(values) for name, values in metrics.items() if values.ndim > 2}
        return pd.DataFrame(
            {
                "dataset": case.dataset,
                "variant": case.variant,
                "design": arm.design,
                "annotator": arm.annotator,
                "method": arm.method.title,
                "intervals": arm.intervals,
                "key": arm.key,
                **cell._asdict(),
                "repetitions": self.repetitions,
                **{name: values[a, c] for name, values in metrics.items()},
                **_describe(self.failures.get((a, c), Counter())),
            }
            for a, arm in enumerate(case.arms)
            for c, cell in enumerate(case.cells)
            if cell in arm.cells
        )


def _seven_digits(values: Floats) -> Floats:
    """Further digits are noise, and would more than double the stored file."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(fraction.astype(np.float32).astype(float), exponent)


def _charged(losses: Floats, answered: Bools) -> Floats:
    """Failing never pays: it is charged the yardstick's loss. Where the yardstick has none, no arm's loss counts."""
    return np.where(answered[0], np.where(answered, losses, losses[0]), np.nan)


def _describe(failures: Counter[str]) -> dict[str, str]:
    """How many failures there are of each kind, and the commonest reason of each kind with its count."""
    kinds, reasons = Counter[str](), {}
    for reason, n in failures.most_common():
        if (kind := reason.partition(":")[0]) not in kinds:
            reasons[reason] = n
        kinds[kind] += n
    return {"failures": json.dumps(kinds, sort_keys=True), "reasons": json.dumps(reasons, sort_keys=True)}
