"""Estimates with their intervals, on one axis."""

from textwrap import fill

import numpy as np
import pandas as pd

from debiasbench.core.defaults import UNCORRECTED
from debiasbench.render.plotting import as_percent, figure, legend, palette, plain_log_ticks, render, within_reach

_MOST_LINES = 120  # beyond this, only the first method and the uncorrected one are drawn
_TALLEST = 60  # inches


def forest(
    records: pd.DataFrame, title: str, null: float | None, kind: str, is_log: bool = False, is_share: bool = False
) -> bytes:
    """`records` have a `term`, and a `column` that names their fit. A dashed line marks `null`."""
    if len(records) > _MOST_LINES:
        records = records[records["method"].isin([records["method"].iloc[0], UNCORRECTED])]
    (rows, terms), (lines, names) = pd.factorize(records["term"]), pd.factorize(records["column"])
    fits = records.drop_duplicates("column")
    colours = dict(zip(names, fits["method"].map(palette(fits["method"].unique())), strict=True))
    markers = dict(zip(names, ("os^D"[i % 4] for i in fits.groupby("method").cumcount()), strict=True))
    y = rows + 0.7 * ((lines + 0.5) / len(names) - 0.5)
    forth, back = (np.log, np.exp) if is_log else (np.asarray, np.asarray)
    with np.errstate(divide="ignore"):
        estimates, ends = (
            forth(records["estimate"].to_numpy(float)),
            forth(records[["ci_low", "ci_high"]].to_numpy(float).T),
        )
    drawn = back(within_reach(ends, estimates))
    with figure(7.5, min(_TALLEST, 1.6 + len(terms) * (0.16 + 0.1 * len(names)))) as fig:
        axes = fig.subplots()
        for line, name in enumerate(names):
            own, colour = lines == line, colours[name]
            axes.hlines(y[own], drawn[0, own], drawn[1, own], colors=colour, linewidth=1.4)
            axes.plot(back(estimates[own]), y[own], markers[name], color=colour, markersize=4)
            for side in 0, 1:  # an open end is an arrow
                is_open = own & np.isinf(ends[side])
                axes.plot(drawn[side, is_open], y[is_open], "<>"[side], color=colour, markersize=5)
        if null is not None:
            axes.axvline(null, color="#777777", linestyle="--", linewidth=1)
        if is_log:
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis)
        if is_share:
            axes.xaxis.set_major_formatter(as_percent)
        axes.set_yticks(range(len(terms)), [fill(term[:120], 40) for term in terms])
        axes.set_yticks(np.arange(len(terms) - 1) + 0.5, minor=True)
        axes.set_ylim(len(terms) - 0.5, -0.5)
        axes.grid(axis="y", visible=False)
        axes.grid(axis="y", which="minor", visible=True)
        fig.suptitle(fill(title, 80), fontweight="bold")
        legend(fig, colours, markers)
        return render(fig, kind)
