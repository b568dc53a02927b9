"""The metrics, added up over batches of repetitions so that memory does not grow with their number."""

import json
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from scipy.special import ndtr

from debiasbench.concepts.arrays import Floats
from debiasbench.experiments.cases import Case
from debiasbench.experiments.fits import Fits

BLOCKS = 25  # groups of repetitions, over which the ranking measures its paired Monte Carlo error
_LONGEST_REASON = 300


class Tally:
    """Running sums for each arm and cell. Arm 0 is expert-only."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.repetitions = 0
        self.sums: dict[str, Floats] = defaultdict(lambda: np.zeros(()))
        self.failures: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)

    def add(self, fits: Fits) -> None:
        reference = self.case.reference
        estimate, std_error, low, high = fits.values
        succeeded = ~np.isnan(estimate[..., 0])
        error = (estimate - reference.values) / reference.std_errors
        nonzero = reference.values != 0
        with np.errstate(invalid="ignore"):
            relative = ((estimate[..., nonzero] / reference.values[nonzero] - 1) ** 2).sum(axis=-1) / nonzero.sum()
        if reference.is_truth:
            covered = (low <= reference.values) & (reference.values <= high)
        else:  # the reference is itself an estimate, so ask how likely the interval is to hold the truth
            ends = (np.array([low, high]) - reference.values) / reference.std_errors
            covered = ndtr(ends[1]) - ndtr(ends[0])
        paired = (succeeded & succeeded[0])[..., None]
        per_draw = {
            "succeeded": succeeded,
            "answerable": succeeded | succeeded[0],
            "seconds": fits.seconds,
            "relative": relative,
            "relative_squared": relative**2,
            "error": error,
            "squared_error": error**2,
            "std_error": std_error,
            "ci_low": low,
            "ci_high": high,
            "covered": covered,
            "width": np.where(paired, high - low, 0),
            "expert_width": np.where(paired, high[0] - low[0], 0),
        }
        for name, values in per_draw.items():
            self.sums[name] = self.sums[name] + np.nansum(values, axis=2)

        # Failing never pays: a failure is charged expert-only's error, on the draws where that succeeded.
        loss = (error**2).mean(axis=-1)
        loss = np.where(succeeded[0], np.where(succeeded, loss, loss[0]), 0)
        self.sums["loss"] = self.sums["loss"] + loss @ np.eye(BLOCKS)[np.array(fits.repetitions) % BLOCKS]
        for arm, cell, repetition in np.argwhere(~succeeded).tolist():
            self.failures[arm, cell][fits.failures[arm, cell, repetition][:_LONGEST_REASON]] += 1
        self.repetitions += len(fits.repetitions)

    def to_frame(self) -> pd.DataFrame:
        """One row per arm and cell. Columns named term_* hold one value per term."""
        case, sums = self.case, self.sums
        count = sums["succeeded"]
        is_whole = np.array([cell.n_expert == case.about.rows for cell in case.cells])
        with np.errstate(all="ignore"):
            mean = {name: sums[name] / count[..., None] for name in sums if sums[name].ndim == 3}
            squared = np.where(case.reference.values.any(), sums["relative"] / count, np.nan)
            variance = np.maximum(sums["relative_squared"] / count - squared**2, 0) / (count - 1)
            term_coverage = sums["covered"] / sums["answerable"][..., None]
            total_loss = sums["loss"].sum(axis=-1)
            metrics = {
                "srmse": np.sqrt(squared),
                "srmse_se": np.sqrt(variance / np.maximum(squared, 1e-300)) / 2,
                "bias": np.sqrt((mean["error"] ** 2).mean(axis=-1)),
                "efficiency": np.where(is_whole, np.nan, total_loss[0] / total_loss),
                "coverage": term_coverage.mean(axis=-1),
                "width": (sums["width"] / sums["expert_width"]).mean(axis=-1),
                "failure_rate": 1 - count / self.repetitions,
                "seconds": sums["seconds"] / self.repetitions,
                "loss": sums["loss"],
                "term_estimate": case.reference.values + mean["error"] * case.reference.std_errors,
                "term_rmse": np.sqrt(mean["squared_error"]) * case.reference.std_errors,
                "term_std_error": mean["std_error"],
                "term_ci_low": mean["ci_low"],
                "term_ci_high": mean["ci_high"],
                "term_coverage": term_coverage,
            }
        return pd.DataFrame(
            {
                "dataset": case.dataset,
                "variant": case.variant,
                "design": arm.design,
                "annotator": arm.annotator,
                "method": arm.method.title,
                "key": arm.key,
                **cell._asdict(),
                "repetitions": self.repetitions,
                **{name: values[a, c] for name, values in metrics.items()},
                **_describe(self.failures.get((a, c), Counter())),
            }
            for a, arm in enumerate(case.arms)
            for c, cell in enumerate(case.cells)
        )


def _describe(failures: Counter[str]) -> dict[str, str]:
    """How many failures there are of each kind, and the commonest reason of each kind with its count."""
    kinds, reasons = Counter[str](), {}
    for reason, n in failures.most_common():
        if (kind := reason.partition(":")[0]) not in kinds:
            reasons[reason] = n
        kinds[kind] += n
    return {"failures": json.dumps(kinds, sort_keys=True), "reasons": json.dumps(reasons, sort_keys=True)}
