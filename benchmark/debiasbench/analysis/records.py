"""From fits to the records of a result, without any number that only looks like one."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.adapters.containment import contained
from debiasbench.core.defaults import RECOMMENDED
from debiasbench.core.errors import listing
from debiasbench.core.fitting import Fit
from debiasbench.core.models.quantile import Quantile
from debiasbench.core.records.sample import Sample

MEASURES = ["estimate", "std_error", "ci_low", "ci_high", "p_value"]


def records_of(fits: Sequence[Fit], alpha: float) -> pd.DataFrame:
    """One for each method, annotator and term, with the method to report first."""
    frames = []
    for fit in sorted(fits, key=lambda fit: fit.method.title != RECOMMENDED):
        if estimate := fit.estimate:
            measures = estimate.coefficients, estimate.std_errors, *estimate.interval(alpha), estimate.p_values
            names = {"method": fit.method.title, "annotator": fit.annotator, "term": estimate.terms}
            frames.append(pd.DataFrame(names | dict(zip(MEASURES, measures, strict=True))))
    return pd.concat(frames, ignore_index=True)


def qualify(
    records: pd.DataFrame, fits: Sequence[Fit], sample: Sample, local: Collection[str], scales: Mapping[str, float]
) -> list[str]:
    """Empty the intervals that mean nothing, and say what a reader must know of the others.

    Args:
        records: Those of `records_of`, which are changed in place.
        fits: The fits that they are from.
        sample: The sample that was fitted.
        local: The terms that rest on one cluster.
        scales: What makes the terms' sizes comparable.
    """
    notes = []

    def terms(rows: pd.Series) -> str:
        return listing(records.loc[rows, "term"].unique())

    if (is_local := records["term"].isin(local)).any():
        records.loc[is_local, MEASURES[1:]] = np.nan
        notes.append(f"There is no clustered standard error for {terms(is_local)}: each rests on one cluster.")
    scaled = records[["estimate", "std_error"]].abs().mul(records["term"].map(scales).fillna(1), axis="index")
    is_exact = scaled["std_error"] <= 1e-11 * scaled.max(axis=None)
    is_quantile = isinstance(sample.design.model, Quantile)  # Its interval may rightly be a single value.
    if is_exact.any() and not is_quantile:
        records.loc[is_exact, MEASURES[1:]] = np.nan
        methods = listing(records.loc[is_exact, "method"].unique())
        notes.append(f"The outcome never varies in the rows behind {terms(is_exact)}, so {methods} has no interval.")
    if (is_open := np.isinf(records[["ci_low", "ci_high"]]).any(axis="columns")).any():
        records.loc[is_open, "std_error"] = np.inf
        notes.append(
            f"The intervals of {terms(is_open)} are open on one side: the expert rows cannot tell a group's share, "
            "count or quantile from its boundary. Label more of its rows."
        )
    overshoot = records["estimate"] - records["estimate"].clip(records["ci_low"], records["ci_high"])
    is_unbiased = records["method"].isin([fit.method.title for fit in fits if not fit.method.biased])
    if titles := list(records.loc[(overshoot.abs() > 1e-9) & is_unbiased, "method"].unique()):
        notes.append(f"An estimate of {listing(titles)} is outside its interval, which keeps to what a share can be.")
    for method in {fit.method.title: fit.method for fit in fits if fit.estimate and fit.method.uses_gold}.values():
        if method.biased:
            notes.append(f"{method.title} is biased by design. Its intervals and p-values are the unbiased fit's.")
        elif method.debiases:
            with contained(f"Asking the method {method.name!r} for its caveat"):
                caveat = method.caveat(sample)
            if caveat:
                notes.append(f"{method.title} may be wrong: {caveat}.")
    return notes
