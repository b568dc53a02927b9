"""How a misclassified regressor's coefficient would move with the error rate."""

from collections.abc import Sequence

import numpy as np

from debiasbench.analysis.diagnose.errors import ErrorProfile
from debiasbench.analysis.diagnose.tables import EstimatesByFit
from debiasbench.core.defaults import CORRECTIONS, MISCLASSIFICATION, UNCORRECTED
from debiasbench.core.diagnostics.misclassification import corrected_answers
from debiasbench.core.errors import FitError
from debiasbench.core.estimation.solving import solve
from debiasbench.core.records.sample import Sample
from debiasbench.render.plotting import export, figure, legend, palette, panel_grid, percent_ticks

_CURVE = f"{MISCLASSIFICATION}, if the error rate were this"
_MOST_INFLATION = 6  # The curve ends where the standard error is this many times the uncorrected one.


def draw_sensitivity(
    sample: Sample, profiles: Sequence[ErrorProfile], estimates: EstimatesByFit, term: int, alpha: float, kind: str
) -> bytes:
    """Draw each annotator's curve, with the uncorrected fit at no errors and a corrected fit at the measured rate."""
    colours = palette([UNCORRECTED, _CURVE, CORRECTIONS[0]])
    with figure(max(7.5, 3.6 * len(profiles)), 4.2) as fig:
        grid = panel_grid(fig, len(profiles), across=len(profiles))
        for axes, profile, annotation in zip(grid, profiles, sample.annotations, strict=True):
            measured = profile.error_rates["error rate"]
            axes.axvspan(measured.ci_low, measured.ci_high, color="#999999", alpha=0.18, linewidth=0)
            curve = _coefficient_by_error_rate(sample.with_annotations((annotation,)), profile, term)
            axes.plot(list(curve), list(curve.values()), color=colours[_CURVE])
            for method, rate in (UNCORRECTED, 0.0), (CORRECTIONS[0], measured.value):
                estimate = estimates[method, profile.annotator]
                if estimate:
                    low, high = estimate.interval(alpha)
                    axes.vlines(rate, low[term], high[term], color=colours[method])
                    axes.plot(rate, estimate.coefficients[term], "o", color=colours[method])
            axes.set(title=profile.annotator, xlabel="error rate (shaded: as measured)")
            percent_ticks(axes.xaxis)
        grid[0].set_ylabel(f"coefficient of {sample.design.terms[term]}")
        legend(fig, colours)
        return export(fig, kind)


def _coefficient_by_error_rate(sample: Sample, profile: ErrorProfile, term: int) -> dict[float, float]:
    """Return a term's coefficient, corrected for misclassification at each of a range of supposed error rates.

    The two classes' rates α₀ and α₁ are scaled together, so that they keep their measured ratio. The range goes a
    little beyond the measured rate's interval, and keeps α₀ + α₁ ≤ 0.8, since the correction divides by 1 − α₀ − α₁.
    """
    measured = profile.error_rates["error rate"]
    relative_rates = np.array(profile.class_rates) / measured.value if measured.value > 0 else np.ones(2)
    highest = min(max(1.3 * measured.ci_high, 0.1), 0.8 / relative_rates.sum())
    given = sample.annotation.answers[profile.label].given

    coefficients = {}
    std_errors = []
    for rate in np.linspace(0, highest, 25):
        corrected = {profile.label: corrected_answers(given, rate * relative_rates)}
        try:
            estimate = solve(sample.answered.scores(corrected).mean())
        except FitError:
            break  # These data could not have arisen with so many errors.
        std_errors.append(estimate.std_errors[term])
        if std_errors[-1] > _MOST_INFLATION * std_errors[0]:
            break
        coefficients[rate] = estimate.coefficients[term]
    return coefficients
