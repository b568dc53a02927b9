"""Projected standard errors and power against the number of expert labels and of LLM labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import seaborn as sns

from debiasbench.render.plotting import DASHED, MAX_PANELS, export, figure, legend, percent_ticks, plain_log_ticks


def draw_projections(at: Callable[[int, int], pd.DataFrame], held: tuple[int, int], title: str, kind: str) -> bytes:
    """Draw the standard error above the power: on the left as n varies, and on the right as N does.

    `at(n, N)` gives a record for each term, and `held` is the n and N that there are now.
    """
    n_expert, n_total = held
    more_experts = [at(size, n_total) for size in _log_spaced(n_expert / 2, n_total)]
    more_rows = [at(n_expert, size) for size in _log_spaced(n_expert, 10 * n_total)]
    panels = [
        (more_experts, "n_expert", n_expert, f"expert labels, among {n_total:,} rows"),
        (more_rows, "n_total", n_total, f"LLM labels, with {n_expert:,} expert labels"),
    ]
    terms = list(at(*held)["term"][:MAX_PANELS])
    colours = dict(zip(terms, sns.color_palette("colorblind" if len(terms) <= 10 else "husl", len(terms)), strict=True))

    with figure(9, 6, title) as fig:
        grid = fig.subplots(2, 2, sharex="col", sharey="row")
        for (frames, x, now, label), (top, bottom) in zip(panels, grid.T, strict=True):
            records = pd.concat([frame[:MAX_PANELS] for frame in frames], ignore_index=True)
            for axes, y in (top, "std_error"), (bottom, "power"):
                sns.lineplot(records, x=x, y=y, hue="term", palette=colours, estimator=None, legend=False, ax=axes)
                axes.axvline(now, **DASHED)
            bottom.set(xscale="log", xlabel=f"{label} (dashed: now)")
            plain_log_ticks(bottom.xaxis)
        top, bottom = grid[:, 0]
        top.set(yscale="log", ylabel="standard error")
        plain_log_ticks(top.yaxis)
        bottom.set_ylim(0, 1.03)
        percent_ticks(bottom.yaxis)
        legend(fig, colours)
        return export(fig, kind)


def _log_spaced(low: float, high: float) -> list[int]:
    return np.unique(np.geomspace(max(low, 1), high, 40).round()).astype(int).tolist()
