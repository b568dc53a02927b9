"""From fits to the records of a result, without any number that only looks like one."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.adapters.containment import contained
from debiasbench.core.defaults import RECOMMENDED
from debiasbench.core.errors import listing
from debiasbench.core.fitting import Fit
from debiasbench.core.models.quantile import Quantile
from debiasbench.core.records.sample import Sample

_INFERENCE = ["std_error", "ci_low", "ci_high", "p_value"]
_ROUNDING = 1e-11  # A standard error under this share of the table's largest number is zero but for rounding.


def records_of(fits: Sequence[Fit], alpha: float) -> pd.DataFrame:
    """Return one record for each method, annotator and term, with the method to report first."""
    frames = []
    for fit in sorted(fits, key=lambda fit: fit.method.title != RECOMMENDED):
        estimate = fit.estimate
        if estimate:
            low, high = estimate.interval(alpha)
            columns = {
                "method": fit.method.title,
                "annotator": fit.annotator,
                "term": estimate.terms,
                "estimate": estimate.coefficients,
                "std_error": estimate.std_errors,
                "ci_low": low,
                "ci_high": high,
                "p_value": estimate.p_values,
            }
            frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def qualify(
    records: pd.DataFrame, fits: Sequence[Fit], sample: Sample, local: Collection[str], scales: Mapping[str, float]
) -> list[str]:
    """Empty the intervals that mean nothing, and return notes on what a reader must know of the others.

    Args:
        records: Those of `records_of`, which are changed in place.
        fits: The fits that they are from.
        sample: The sample that was fitted.
        local: The terms that rest on one cluster.
        scales: What each term is multiplied by to make the terms' sizes comparable.
    """

    def named(column: str, rows: pd.Series) -> str:
        return listing(records.loc[rows, column].unique())

    notes = []
    is_local = records["term"].isin(local)
    if is_local.any():
        records.loc[is_local, _INFERENCE] = np.nan
        notes.append(f"There is no clustered standard error for {named('term', is_local)}: each rests on one cluster.")

    sizes = records[["estimate", "std_error"]].abs().mul(records["term"].map(scales).fillna(1), axis="index")
    is_exact = sizes["std_error"] <= _ROUNDING * sizes.max(axis=None)
    # A quantile's interval may rightly be a single value.
    if is_exact.any() and not isinstance(sample.design.model, Quantile):
        records.loc[is_exact, _INFERENCE] = np.nan
        notes.append(
            f"The outcome never varies in the rows behind {named('term', is_exact)}, so {named('method', is_exact)} "
            "has no interval."
        )

    is_open = np.isinf(records[["ci_low", "ci_high"]]).any(axis="columns")
    if is_open.any():
        records.loc[is_open, "std_error"] = np.inf
        notes.append(
            f"The intervals of {named('term', is_open)} are open on one side: the expert rows cannot tell a group's "
            "share, count or quantile from its boundary. Label more of its rows."
        )

    overshoot = records["estimate"] - records["estimate"].clip(records["ci_low"], records["ci_high"])
    is_unbiased = records["method"].isin([fit.method.title for fit in fits if not fit.method.biased])
    is_outside = (overshoot.abs() > 1e-9) & is_unbiased
    if is_outside.any():
        methods = named("method", is_outside)
        notes.append(f"An estimate of {methods} is outside its interval, which keeps to what a share can be.")
    return [*notes, *_method_caveats(fits, sample)]


def _method_caveats(fits: Sequence[Fit], sample: Sample) -> Iterator[str]:
    """Say which of the methods that use expert labels are biased, or assume something that may not hold here."""
    methods = {fit.method.title: fit.method for fit in fits if fit.estimate and fit.method.uses_gold}
    for title, method in methods.items():
        if method.biased:
            yield f"{title} is biased by design. Its intervals and p-values are the unbiased fit's."
        elif method.debiases:
            with contained(f"Asking the method {method.name!r} for its caveat"):
                caveat = method.caveat(sample)
            if caveat:
                yield f"{title} may be wrong: {caveat}."
