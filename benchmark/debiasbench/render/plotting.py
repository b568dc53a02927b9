"""The look that all plots share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

from debiasbench.core.defaults import COLOURS
from debiasbench.core.errors import InputError
from debiasbench.core.files import write_file
from debiasbench.core.records.arrays import Floats

Palette = Mapping[str, Any]

_OTHERS: tuple[str, ...] = (
    "#8e44ad",
    "#56b4e9",
    "#cc79a7",
    "#8c6d31",
    "#a6b800",
    "#1b2a80",
    "#7f7f7f",
    "#f781bf",
    "#17becf",
)
_OTHERS += "#d55e00", "#5a7d2b", "#b5179e", "#c9a227", "#4d7c8a"


def palette(methods: Sequence[str]) -> Palette:
    """The same colour for a method in every figure."""
    others = cycle(_OTHERS)
    return {method: COLOURS.get(method) or next(others) for method in methods}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    # With parse_math off, a user's $x_1$ stays text.
    style = sns.axes_style("whitegrid") | sns.plotting_context("paper", font_scale=1.15)
    with mpl.rc_context({**style, "text.parse_math": False, "grid.color": "#e8e8e8", "axes.edgecolor": "#bbbbbb"}):
        yield Figure(figsize=(width, height), dpi=120, layout="constrained")


def legend(fig: Figure, colours: Palette, markers: Mapping[str, str] | None = None) -> None:
    handles = [
        Line2D([], [], color=c, marker=(markers or {}).get(name, "o"), markersize=4) for name, c in colours.items()
    ]
    columns = min(len(colours), max(2, int(fig.get_figwidth() / (1.5 if max(map(len, colours)) < 18 else 2.4))))
    fig.legend(handles, list(colours), loc="outside lower center", ncols=columns, frameon=False)


def within_reach(ends: Floats, estimates: Floats) -> Floats:
    """The intervals' ends, with the open ones a little beyond all else that is drawn."""
    finite = np.append(ends[np.isfinite(ends)], estimates)
    beyond = 0.15 * (np.ptp(finite) or 1)
    return ends.clip(finite.min() - beyond, finite.max() + beyond)


def as_percent(share: float, _: float) -> str:
    return f"{round(100 * share, 6):g}%"


def plain_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    steps = (1,) if high / low > 60 else (1, 3) if high / low > 12 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps) if high / low > 6 else MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 100 else f"{value:g}"))


def save(path: str | Path, draw: Callable[[str], bytes]) -> None:
    """Write a plot in the format that its file name asks for."""
    if (kind := Path(path).suffix.lower().removeprefix(".")) not in ("png", "pdf", "svg"):
        raise InputError(f"A plot's file name must end in .png, .pdf or .svg, unlike {str(path)!r}.")
    write_file(Path(path), draw(kind))


def render(fig: Figure, kind: str = "png") -> bytes:
    buffer = BytesIO()
    if kind == "png":  # with a palette, a third of the size
        canvas: Any = FigureCanvasAgg(fig)
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(buffer, "png")
    else:
        fig.savefig(buffer, format=kind)
    return buffer.getvalue()


MAX_PANELS = 12
