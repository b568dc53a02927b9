"""Each annotator's error rates, with their intervals."""

from collections.abc import Sequence

import pandas as pd

from debiasbench.analysis.diagnose.errors import ErrorProfile
from debiasbench.render.blocks import describe_level
from debiasbench.render.interval_plot import draw_intervals
from debiasbench.render.plotting import palette


def draw_error_rates(profiles: Sequence[ErrorProfile], alpha: float, kind: str) -> bytes:
    """Draw a row for each label and rate, with a line for each annotator."""
    rates = []
    for profile in profiles:
        for name, rate in profile.error_rates.items():
            rates.append([f"{profile.label}: {name}", profile.annotator, rate.value, rate.ci_low, rate.ci_high])
    records = pd.DataFrame(rates, columns=["row", "line", "estimate", "ci_low", "ci_high"]).assign(panel="", mark=0)
    title = f"Error rates on the expert rows, with {describe_level(alpha)}"
    return draw_intervals(records, title, palette(records["line"]), "percent", kind)
