"""The leaderboard's figures. Each function that draws one returns its PNG."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from debiasbench.render.interval_plot import draw_intervals
from debiasbench.render.plotting import MAX_PANELS, Palette, export, figure, legend, percent_ticks, plain_log_ticks

_AXIS_LABELS = {"n_expert": "expert labels (n)", "n_total": "rows with an LLM label (N)"}


class CurvePanel(NamedTuple):
    """The metrics along one line of the grid."""

    heading: str
    varying: str  # It is "n_expert" or "n_total".
    points: pd.DataFrame


def draw_curves(panels: Sequence[CurvePanel], title: str, colours: Palette) -> bytes:
    """Draw sRMSE above coverage, in a column for each panel."""
    with figure(max(8, 2.9 * len(panels)), 5.4, title) as fig:
        grid = fig.subplots(2, len(panels), sharex="col", squeeze=False, height_ratios=(3, 2))
        for (heading, varying, points), (top, bottom) in zip(panels, grid.T, strict=True):
            _draw_srmse(top, points, varying, colours)
            _draw_coverage(bottom, points, varying, colours)
            top.set(title=heading.replace(", ", "\n"), xscale="log")
            bottom.set_xlabel(_AXIS_LABELS[varying])
            plain_log_ticks(bottom.xaxis)
        grid[0, 0].set_ylabel("sRMSE (lower is better)")
        grid[1, 0].set_ylabel("coverage")
        legend(fig, {method: colours[method] for method in panels[0].points["method"]})
        return export(fig)


def draw_sweep(points: pd.DataFrame, option: str, title: str, colours: Palette) -> bytes:
    """Draw sRMSE, bias and coverage against the values of a swept option, which are in the column `value`."""
    is_number = pd.api.types.is_any_real_numeric_dtype(points["value"])
    if not is_number:
        points = points.assign(value=points["value"].map(str))
    with figure(11, 3.9, title) as fig:
        grid = fig.subplots(1, 3)
        _draw_srmse(grid[0], points, "value", colours)
        _draw_lines(grid[1], points, "value", "bias", colours)
        _draw_coverage(grid[2], points, "value", colours)
        for axes, label in zip(grid, ["sRMSE", "bias, in reference standard errors", "coverage"], strict=True):
            axes.set(xlabel=option, ylabel=label)
            axes.tick_params(axis="x", labelrotation=0 if is_number else 60)
        legend(fig, {method: colours[method] for method in points["method"]})
        return export(fig)


def draw_coefficients(records: pd.DataFrame, title: str, colours: Palette) -> bytes:
    """Draw each method's mean estimate and interval by annotator, in a panel for each term, beside its `reference`."""
    terms = list(records["term"].unique())
    if len(terms) > MAX_PANELS:
        title += f" ({MAX_PANELS} of {len(terms)} terms)"
        terms.sort(key=lambda term: "[" in term)  # Dummies are the likeliest to be nuisance terms.
        records = records[records["term"].isin(terms[:MAX_PANELS])]
    annotators = records["annotator"].replace({"none": "experts alone", "all": "all annotators"})
    placed = records.assign(panel=records["term"], row=annotators, line=records["method"], mark=records["reference"])
    return draw_intervals(placed, title, colours)


def _draw_lines(axes: Axes, points: pd.DataFrame, x: str, y: str, colours: Palette) -> None:
    if points[y].notna().any():
        sns.lineplot(
            points[[x, y, "method"]],
            x=x,
            y=y,
            hue="method",
            palette=dict(colours),
            marker="o",
            markersize=4,
            linewidth=1.5,
            estimator=None,
            sort=False,
            legend=False,
            ax=axes,
        )
    axes.set(xlabel=None, ylabel=None)


def _draw_srmse(axes: Axes, points: pd.DataFrame, x: str, colours: Palette) -> None:
    """Draw sRMSE on a log axis, with its 95% Monte Carlo band."""
    points = points[points["srmse"] > 1e-9]
    _draw_lines(axes, points, x, "srmse", colours)
    for method, line in points.groupby("method"):
        srmse = line["srmse"]
        factor = np.exp(1.96 * line["srmse_se"] / srmse)
        axes.fill_between(line[x], srmse / factor, srmse * factor, color=colours[method], alpha=0.15, linewidth=0)
    if len(points):
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)


def _draw_coverage(axes: Axes, points: pd.DataFrame, x: str, colours: Palette) -> None:
    """Draw coverage on a scale that is stretched near 100%, where the differences that matter are."""
    axes.axhline(0.95, color="#888888", linestyle=":", linewidth=1)
    _draw_lines(axes, points, x, "coverage", colours)
    axes.set_yscale("function", functions=(lambda c: -np.log(np.maximum(1.05 - c, 1e-3)), lambda y: 1.05 - np.exp(-y)))
    axes.set_yticks([0, 0.5, 0.8, 0.9, 0.95, 1])
    lowest = points["coverage"].fillna(1).min()
    axes.set_ylim(min(0.8, 1.2 * lowest - 0.22), 1.005)
    percent_ticks(axes.yaxis)
