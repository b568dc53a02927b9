"""Each annotator's error rates, with their intervals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import PercentFormatter

from debiasbench.analysis.diagnose.errors import ErrorProfile
from debiasbench.render.plotting import figure, legend, palette, render


def error_rates(profiles: Sequence[ErrorProfile], alpha: float, kind: str) -> bytes:
    annotators = list(dict.fromkeys(profile.annotator for profile in profiles))
    rates = list(dict.fromkeys((profile.label, name) for profile in profiles for name in profile.error_rates))
    offsets = dict(zip(annotators, np.linspace(-0.4, 0.4, len(annotators) + 2)[1:-1], strict=True))
    colours = palette(annotators)
    with figure(8, min(1.6 + len(rates) * (0.3 + 0.12 * len(annotators)), 40)) as fig:
        axes = fig.subplots()
        for profile in profiles:
            for name, share in profile.error_rates.items():
                y, colour = rates.index((profile.label, name)) + offsets[profile.annotator], colours[profile.annotator]
                axes.hlines(y, share.ci_low, share.ci_high, color=colour)
                axes.plot(share.value, y, "o", color=colour, markersize=4)
        axes.set_yticks(range(len(rates)), [f"{label}: {name}" for label, name in rates])
        axes.set(xlim=(0, None), ylim=(len(rates) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=None))
        axes.grid(axis="y", visible=False)
        fig.suptitle(f"Error rates on the expert rows, with {100 - 100 * alpha:g}% intervals", fontweight="bold")
        legend(fig, colours)
        return render(fig, kind)
