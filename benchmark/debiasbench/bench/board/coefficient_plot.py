"""A benchmark's mean estimates and intervals: one panel per term, one line per method and annotator."""

from collections.abc import Mapping
from math import ceil
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from debiasbench.render.plotting import MAX_PANELS, Palette, figure, legend, render, within_reach


def coefficients(records: pd.DataFrame, title: str, colours: Palette, marks: Mapping[str, float]) -> bytes:
    """`marks` are where to draw each term's dashed line."""
    terms = list(records["term"].unique())
    if len(terms) > MAX_PANELS:  # dummies are the likeliest to be nuisance terms
        title += f" ({MAX_PANELS} of {len(terms)} terms)"
        terms = sorted(terms, key=lambda term: "[" in term)[:MAX_PANELS]
    lines = records[["annotator", "method"]].drop_duplicates()
    group, annotators = pd.factorize(lines["annotator"])
    lines = lines.assign(group=group).sort_values("group", kind="stable")
    lines["y"] = np.arange(len(lines)) + 1.5 * lines["group"]
    ticks = lines.groupby("group")["y"].mean()
    names = [{"none": "experts alone", "all": "all annotators"}.get(name, fill(name, 24)) for name in annotators]
    across = len(terms) if len(terms) <= 5 else 4
    down = ceil(len(terms) / across)
    with figure(max(8, 1.5 + 2.1 * across), 1 + down * (0.8 + 0.12 * lines["y"].max())) as fig:
        grid = fig.subplots(down, across, sharey=True, squeeze=False).ravel()
        for term, axes in zip(terms, grid, strict=False):
            own = records[records["term"] == term].merge(lines, on=["annotator", "method"])
            colour = [colours[method] for method in own["method"]]
            axes.axvline(marks[term], color="#777777", linestyle="--", linewidth=1)
            ends = own[["ci_low", "ci_high"]].to_numpy(float).T
            drawn = within_reach(ends, own["estimate"].to_numpy(float))
            axes.hlines(own["y"], *drawn, colors=colour)
            for side, line in np.argwhere(np.isinf(ends)):
                axes.plot(drawn[side, line], own["y"][line], "<>"[side], color=colour[line], markersize=4)
            axes.scatter(own["estimate"].astype(float), own["y"], color=colour, s=14, zorder=3)
            axes.set_title(fill(term, 26))
            axes.xaxis.set_major_locator(MaxNLocator(3))
            axes.grid(axis="y", visible=False)
        for axes in grid[len(terms) :]:
            axes.set_visible(False)
        grid[0].set_yticks(ticks, names)
        grid[0].set_ylim(lines["y"].max() + 1, -1)
        fig.suptitle(title, fontweight="bold")
        legend(fig, {method: colours[method] for method in lines["method"].unique()})
        return render(fig)
