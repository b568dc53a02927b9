"""Estimates with their intervals, as dots on horizontal lines."""

from collections import defaultdict
from itertools import cycle
from math import ceil
from textwrap import fill
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from debiasbench.render.plotting import (
    DASHED,
    Palette,
    export,
    figure,
    legend,
    panel_grid,
    percent_ticks,
    plain_log_ticks,
)

AxisScale = Literal["linear", "log", "percent"]

_GAP = 1.5  # Rows are this many lines further apart than the lines within a row.
_TALLEST = 60  # In inches.


def draw_intervals(
    records: pd.DataFrame, title: str, colours: Palette, scale: AxisScale = "linear", kind: str = "png"
) -> bytes:
    """Draw each record's `estimate`, and its interval from `ci_low` to `ci_high`.

    Args:
        records: Four more columns place each one. Its `panel` has an x axis of its own, and a dashed line at `mark`
            unless that is NaN. Its `row` is named on the y axis, which all panels share. Within the row it is on one
            `line`, which the legend names.
        title: The figure's title.
        colours: The colour of each line. Lines of one colour are told apart by their markers.
        scale: That of the x axes.
        kind: The file's format.
    """
    records = records.assign(row_number=pd.factorize(records["row"])[0], line_number=pd.factorize(records["line"])[0])
    records["y"] = records.groupby(["row_number", "line_number"]).ngroup() + _GAP * records["row_number"]
    rows = records.groupby("row", sort=False)["y"].agg(["min", "max"])
    margin = (1 + _GAP) / 2
    bottom = rows["max"].max() + margin

    colours = {line: colours[line] for line in records["line"].unique()}
    shapes: dict[object, cycle[str]] = defaultdict(lambda: cycle("os^D"))
    markers = {line: next(shapes[colour]) for line, colour in colours.items()}

    panels = records.groupby("panel", sort=False)
    across = len(panels) if len(panels) <= 5 else 4
    height = 1.1 + ceil(len(panels) / across) * (0.6 + 0.11 * bottom)
    with figure(max(7.5, 1.5 + 2.1 * across), min(height, _TALLEST), fill(title, 80)) as fig:
        grid = panel_grid(fig, len(panels), across)
        for axes, (name, panel) in zip(grid, panels, strict=True):
            if across > 2:  # A narrow panel has room for few numbers.
                axes.locator_params(axis="x", nbins=3)
            _draw_panel(axes, panel, colours, markers, scale)
            axes.set_title(fill(str(name), 26))
        grid[0].set_yticks(rows.mean(axis="columns"), [fill(name[:120], 40) for name in rows.index])
        grid[0].set_yticks(rows["max"].iloc[:-1] + margin, minor=True)  # A rule parts each row from the next.
        grid[0].set_ylim(bottom, -margin)
        legend(fig, colours, markers)
        return export(fig, kind)


def _draw_panel(axes: Axes, records: pd.DataFrame, colours: Palette, markers: dict[str, str], scale: AxisScale) -> None:
    values = records[["estimate", "ci_low", "ci_high"]].astype(float)
    with np.errstate(divide="ignore"):
        values = np.log(values) if scale == "log" else values
    is_open = np.isinf(values)

    # An open end is drawn as an arrow, a little beyond all else.
    finite = values.mask(is_open)
    low, high = finite.min(axis=None), finite.max(axis=None)
    beyond = 0.15 * (high - low or 1)
    values = values.clip(low - beyond, high + beyond)
    values = np.exp(values) if scale == "log" else values

    for line, of_line in values.groupby(records["line"], sort=False):
        y = records.loc[of_line.index, "y"]
        axes.hlines(y, of_line["ci_low"], of_line["ci_high"], colors=colours[line], linewidth=1.4)
        axes.plot(of_line["estimate"], y, markers[line], color=colours[line], markersize=4)
        for end, arrow in ("ci_low", "<"), ("ci_high", ">"):
            axes.plot(of_line[end].where(is_open[end]), y, arrow, color=colours[line], markersize=5)
    for mark in records["mark"].dropna().unique():
        axes.axvline(mark, zorder=1, **DASHED)

    axes.grid(axis="y", visible=False)
    axes.grid(axis="y", which="minor", visible=True)
    if scale == "log":
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    elif scale == "percent":
        percent_ticks(axes.xaxis)
