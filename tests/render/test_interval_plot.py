"""The interval plot that the analyses and the leaderboard share."""

import numpy as np
import pandas as pd
import pytest

from debiasbench.render import interval_plot
from debiasbench.render.plotting import palette


@pytest.fixture
def panels(monkeypatch):
    """Draw records with the given columns, and return the figure's visible axes in place of its file."""
    monkeypatch.setattr(interval_plot, "export", lambda fig, kind: [axes for axes in fig.axes if axes.get_visible()])

    def draw(scale="linear", **columns):
        records = pd.DataFrame({"panel": "", "row": "x", "line": "ppi", "mark": np.nan} | columns)
        return interval_plot.draw_intervals(records, "Title", palette(records["line"]), scale)

    return draw


def markers(axes):
    """The places on the x axis at which each marker is drawn."""
    return {line.get_marker(): list(pd.Series(line.get_xdata()).dropna()) for line in axes.lines}


@pytest.mark.parametrize(("scale", "low"), [("linear", -np.inf), ("log", 0)])
def test_an_open_end_is_an_arrow_beyond_all_else(panels, scale, low):
    [axes] = panels(scale, row=["x", "z"], estimate=[2, 3], ci_low=[low, 1], ci_high=[4, np.inf])
    [left], [right] = markers(axes)["<"], markers(axes)[">"]
    assert axes.get_xlim()[0] < left < 1 < 4 < right < axes.get_xlim()[1]
    assert markers(axes)["o"] == pytest.approx([2, 3])


def test_each_panel_has_its_own_axis_and_mark(panels):
    values = np.array([1.0, 100.0])
    small, large = panels(panel=["a", "b"], estimate=values, ci_low=values - 1, ci_high=values + 1, mark=values)
    assert small.get_xlim()[1] < large.get_xlim()[0]
    assert [(axes.get_title(), markers(axes)["None"][0]) for axes in (small, large)] == [("a", 1), ("b", 100)]
