"""Each fit's estimates with their intervals, on one axis."""

import numpy as np
import pandas as pd

from debiasbench.core.defaults import UNCORRECTED
from debiasbench.render.interval_plot import AxisScale, draw_intervals
from debiasbench.render.plotting import palette

_MOST_LINES = 120  # With more than this, only the first method and the uncorrected one are drawn.


def draw_fits(records: pd.DataFrame, title: str, scale: AxisScale, kind: str, null: float = np.nan) -> bytes:
    """Draw a row for each `term`, with a line for each fit's `column` in its method's colour. `null` is marked."""
    if len(records) > _MOST_LINES:
        records = records[records["method"].isin([records["method"].iloc[0], UNCORRECTED])]
    colours = dict(zip(records["column"], records["method"].map(palette(records["method"])), strict=True))
    placed = records.assign(panel="", row=records["term"], line=records["column"], mark=null)
    return draw_intervals(placed, title, colours, scale, kind)
