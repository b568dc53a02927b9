"""Projected standard errors and power against the number of expert labels and of LLM labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import PercentFormatter

from debiasbench.render.plotting import MAX_PANELS, figure, legend, plain_log_ticks, render


def projections(at: Callable[[int, int], pd.DataFrame], held: tuple[int, int], title: str, kind: str) -> bytes:
    n, total = held
    panels = {
        ("n_expert", f"expert labels, among {total:,} rows", n): [(size, total) for size in _sizes(n / 2, total)],
        ("n_total", f"LLM labels, with {n:,} expert labels", total): [(n, size) for size in _sizes(n, 10 * total)],
    }
    terms = list(at(n, total)["term"][:MAX_PANELS])
    colours = dict(zip(terms, sns.color_palette("colorblind" if len(terms) <= 10 else "husl", len(terms)), strict=True))
    with figure(9, 6) as fig:
        grid = fig.subplots(2, 2, sharex="col", sharey="row")
        for ((x, label, now), cells), column in zip(panels.items(), grid.T, strict=True):
            records = pd.concat([at(*cell)[:MAX_PANELS] for cell in cells], ignore_index=True)
            for axes, y in zip(column, ("std_error", "power"), strict=True):
                sns.lineplot(records, x=x, y=y, hue="term", palette=colours, estimator=None, legend=False, ax=axes)
                axes.axvline(now, color="#777777", linestyle="--", linewidth=1)
            column[1].set(xscale="log", xlabel=f"{label} (dashed: now)")
            plain_log_ticks(column[1].xaxis)
        grid[0, 0].set(yscale="log", ylabel="standard error")
        plain_log_ticks(grid[0, 0].yaxis)
        grid[1, 0].set(ylim=(0, 1.03))
        grid[1, 0].yaxis.set_major_formatter(PercentFormatter(1))
        fig.suptitle(title, fontweight="bold")
        legend(fig, colours)
        return render(fig, kind)


def _sizes(low: float, high: float) -> list[int]:
    return np.unique(np.geomspace(max(low, 1), high, 40).round()).astype(int).tolist()
