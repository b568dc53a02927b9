"""How a misclassified regressor's coefficient would move with the error rate."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from debiasbench.analysis.diagnose.errors import ErrorProfile
from debiasbench.analysis.diagnose.tables import Estimates
from debiasbench.core.defaults import CORRECTIONS, MISCLASSIFICATION, UNCORRECTED
from debiasbench.core.diagnostics.misclassification import corrected_answers
from debiasbench.core.errors import FitError
from debiasbench.core.estimation.solving import solve
from debiasbench.core.records.sample import Sample
from debiasbench.render.plotting import figure, legend, palette, render

_CURVE = f"{MISCLASSIFICATION}, if the error rate were this"


def sensitivity(
    sample: Sample, profiles: Sequence[ErrorProfile], estimates: Estimates, term: int, alpha: float, kind: str
) -> bytes:
    colours = palette([UNCORRECTED, _CURVE, CORRECTIONS[0]])
    with figure(max(7.5, 3.6 * len(profiles)), 4.2) as fig:
        grid = fig.subplots(1, len(profiles), sharey=True, squeeze=False)[0]
        for axes, profile, annotation in zip(grid, profiles, sample.annotations, strict=True):
            measured = profile.shares["error rate"]
            axes.axvspan(measured.ci_low, measured.ci_high, color="#999999", alpha=0.18, lw=0)
            _curve(axes, sample.with_annotations((annotation,)), profile, term, colours[_CURVE])
            for method, at in (UNCORRECTED, 0.0), (CORRECTIONS[0], measured.value):
                if estimate := estimates[method, profile.annotator]:
                    low, high = (end[term] for end in estimate.interval(alpha))
                    axes.vlines(at, low, high, color=colours[method])
                    axes.plot(at, estimate.coefficients[term], "o", color=colours[method])
            axes.set(title=profile.annotator, xlabel="error rate (shaded: as measured)")
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        grid[0].set_ylabel(f"coefficient of {sample.design.terms[term]}")
        legend(fig, colours)
        return render(fig, kind)


def _curve(axes: Axes, sample: Sample, profile: ErrorProfile, term: int, colour: str) -> None:
    """Both error rates are scaled together, so that they keep their measured ratio."""
    measured = profile.shares["error rate"]
    rates = np.array(profile.class_rates)
    per_unit = rates / measured.value if measured.value > 0 else np.ones(2)
    given = sample.annotation.answers[profile.label].given
    points: list[tuple[float, float, float]] = []
    for rate in np.linspace(0, min(max(1.3 * measured.ci_high, 0.1), 0.8 / per_unit.sum()), 25):
        try:
            fit = solve(sample.answered.scores({profile.label: corrected_answers(given, rate * per_unit)}).mean())
        except FitError:
            break  # these data could not have arisen with so many errors
        if points and fit.std_errors[term] > 6 * points[0][2]:
            break
        points.append((rate, fit.coefficients[term], fit.std_errors[term]))
    axes.plot([point[0] for point in points], [point[1] for point in points], color=colour)
