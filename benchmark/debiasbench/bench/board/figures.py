"""The leaderboard's figures."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from debiasbench.bench.board.coefficient_plot import coefficients
from debiasbench.bench.store.records import CaseFacts
from debiasbench.render.plotting import Palette, figure, legend, plain_log_ticks, render

_AXIS_LABELS = {"n_expert": "expert labels (n)", "n_total": "rows with an LLM label (N)"}


Panel = tuple[str, str, pd.DataFrame]  # a heading, the column along x, and the points


def curves(panels: list[Panel], about: CaseFacts, title: str, colours: Palette) -> bytes:
    """sRMSE and coverage along each experiment."""
    with figure(max(8, 2.9 * len(panels)), 5.4) as fig:
        grid = fig.subplots(2, len(panels), sharex="col", squeeze=False, height_ratios=(3, 2))
        for (heading, x, points), (top, bottom) in zip(panels, grid.T, strict=True):
            # With the whole data set labelled the error is zero, which a log axis cannot show.
            shown = points[about.is_truth | (points["n_expert"] < about.rows)]
            _srmse(top, shown, x, colours)
            _coverage(bottom, shown, x, colours)
            top.set(title=heading.replace(", ", "\n"), xscale="log")
            bottom.set_xlabel(_AXIS_LABELS[x])
            plain_log_ticks(bottom.xaxis)
        grid[0, 0].set_ylabel("sRMSE (lower is better)")
        grid[1, 0].set_ylabel("coverage")
        fig.suptitle(title, fontweight="bold")
        legend(fig, {method: colours[method] for method in panels[0][2]["method"].unique()})
        return render(fig)


def sweep(rows: pd.DataFrame, option: str, title: str, colours: Palette) -> bytes:
    """sRMSE, bias and coverage against the values of a swept option, which are in column `value`."""
    if not pd.api.types.is_numeric_dtype(rows["value"]) or pd.api.types.is_bool_dtype(rows["value"]):
        rows = rows.assign(value=rows["value"].map(str))
    with figure(11, 3.9) as fig:
        left, middle, right = fig.subplots(1, 3)
        _srmse(left, rows, "value", colours)
        _lines(middle, rows, "value", "bias", colours)
        _coverage(right, rows, "value", colours)
        for axes, label in (
            (left, "sRMSE"),
            (middle, "bias, in reference standard errors"),
            (right, "coverage"),
        ):
            axes.set(xlabel=option, ylabel=label)
            if not pd.api.types.is_numeric_dtype(rows["value"]):
                axes.tick_params(axis="x", labelrotation=60)
        fig.suptitle(title, fontweight="bold")
        legend(fig, {method: colours[method] for method in rows["method"].unique()})
        return render(fig)


def mean_coefficients(rows: pd.DataFrame, about: CaseFacts, title: str, colours: Palette) -> bytes:
    """Each method's mean estimate and interval at one grid point, beside the reference."""
    per_term = ["term", "term_estimate", "term_ci_low", "term_ci_high"]
    records = rows.assign(term=[about.terms] * len(rows)).explode(per_term)[["method", "annotator", *per_term]]
    records = records.rename(columns=lambda name: name.removeprefix("term_"))
    return coefficients(records, title, colours, dict(zip(about.terms, about.reference, strict=True)))


def _lines(axes: Axes, points: pd.DataFrame, x: str, y: str, colours: Palette) -> None:
    if points[y].notna().any():
        style = {
            "marker": "o",
            "markersize": 4,
            "linewidth": 1.5,
            "legend": False,
            "estimator": None,
            "sort": False,
        }
        sns.lineplot(points[[x, y, "method"]], x=x, y=y, hue="method", palette=dict(colours), ax=axes, **style)
    axes.set(xlabel=None, ylabel=None)


def _srmse(axes: Axes, points: pd.DataFrame, x: str, colours: Palette) -> None:
    points = points[points["srmse"] > 1e-9]
    _lines(axes, points, x, "srmse", colours)
    for method, own in points.groupby("method"):
        factor = np.exp(1.96 * own["srmse_se"] / own["srmse"])  # the 95% Monte Carlo band, on the log scale
        axes.fill_between(own[x], own["srmse"] / factor, own["srmse"] * factor, color=colours[method], alpha=0.15, lw=0)
    if len(points):
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)


def _coverage(axes: Axes, points: pd.DataFrame, x: str, colours: Palette) -> None:
    axes.axhline(0.95, color="#888888", linestyle=":", linewidth=1)
    _lines(axes, points, x, "coverage", colours)
    # The scale is stretched near 100%, where the differences that matter are.
    axes.set_yscale("function", functions=(lambda c: -np.log(np.maximum(1.05 - c, 1e-3)), lambda y: 1.05 - np.exp(-y)))
    axes.set_yticks([0, 0.5, 0.8, 0.9, 0.95, 1])
    axes.set_ylim(min(0.8, 1.2 * points["coverage"].fillna(1).min() - 0.22), 1.005)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
