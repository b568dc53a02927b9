"""The look that all plots share, and how they are written. Importing this loads matplotlib, which is slow."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from PIL import Image

from debiasbench.core.defaults import COLOURS
from debiasbench.core.errors import InputError
from debiasbench.core.files import write_file

Palette = Mapping[str, Any]  # It holds the colour of each line, by the name in the legend.

MAX_PANELS = 12  # A figure shows at most this many terms.
DASHED: dict[str, Any] = {"color": "#777777", "linestyle": "--", "linewidth": 1}  # A line that marks a value.

_SPARE_COLOURS = (
    *("#8e44ad", "#56b4e9", "#cc79a7", "#8c6d31", "#a6b800", "#1b2a80", "#7f7f7f"),
    *("#f781bf", "#17becf", "#d55e00", "#5a7d2b", "#b5179e", "#c9a227", "#4d7c8a"),
)


def palette(names: Iterable[str]) -> Palette:
    """Give each name a colour. The usual methods have the same one in every figure."""
    spare = cycle(_SPARE_COLOURS)
    return {name: COLOURS.get(name) or next(spare) for name in dict.fromkeys(names)}


@contextmanager
def figure(width: float, height: float, title: str = "") -> Iterator[Figure]:
    """Open a figure of this size in inches. Our style holds only within the block, so export the figure there."""
    style = sns.axes_style("whitegrid") | sns.plotting_context("paper", font_scale=1.15)
    style |= {"grid.color": "#e8e8e8", "axes.edgecolor": "#bbbbbb"}
    style["text.parse_math"] = False  # A user's $x_1$ stays text.
    with mpl.rc_context(style):
        fig = Figure(figsize=(width, height), dpi=120, layout="constrained")
        if title:
            fig.suptitle(title, fontweight="bold")
        yield fig


def panel_grid(fig: Figure, n_panels: int, across: int) -> list[Axes]:
    """Add panels that share their y axis, in rows of `across`."""
    grid = list(fig.subplots(ceil(n_panels / across), across, sharey=True, squeeze=False).flat)
    for unused in grid[n_panels:]:
        unused.set_visible(False)
    return grid[:n_panels]


def legend(fig: Figure, colours: Palette, markers: Mapping[str, str] | None = None) -> None:
    """Name the lines beneath the figure, in as many columns as fit."""
    markers = markers or {}
    handles = [Line2D([], [], color=colours[name], marker=markers.get(name, "o"), markersize=4) for name in colours]
    column_width = 1.5 if max(map(len, colours)) < 18 else 2.4
    n_columns = max(2, int(fig.get_figwidth() / column_width))
    fig.legend(handles, list(colours), loc="outside lower center", ncols=n_columns, frameon=False)


def percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%")


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with a few plain numbers, and not with powers of ten."""
    low, high = axis.get_view_interval()
    span = high / low
    if span > 60:
        axis.set_major_locator(LogLocator(subs=[1]))
    elif span > 12:
        axis.set_major_locator(LogLocator(subs=[1, 3]))
    elif span > 6:
        axis.set_major_locator(LogLocator(subs=[1, 2, 5]))
    else:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 100 else f"{value:g}")


def export(fig: Figure, kind: str = "png") -> bytes:
    """Return the content of the figure's PNG, PDF or SVG file."""
    buffer = BytesIO()
    if kind == "png":
        canvas: Any = FigureCanvasAgg(fig)
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        # With 256 colours the file is a third of the size.
        image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(buffer, "png")
    else:
        fig.savefig(buffer, format=kind)
    return buffer.getvalue()


def save(path: str | Path, draw: Callable[[str], bytes]) -> None:
    """Write a plot in the format that its file name asks for. `draw` takes that format, such as "pdf"."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "pdf", "svg"):
        raise InputError(f"A plot's file name must end in .png, .pdf or .svg, unlike {str(path)!r}.")
    write_file(Path(path), draw(kind))
