"""The checks for a model, on simulated data with its kind of outcome and a biased annotator."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from debiasbench.bench.conformance.coverage import check_coverage
from debiasbench.bench.conformance.results import CheckError, CheckResult, SkippedCheck, run_checks
from debiasbench.core.adapters.dataset import Population, Provenance
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.predictions import NoPredictionError, implied_prediction
from debiasbench.core.estimation.quantiles import exactly
from debiasbench.core.estimation.solving import find_root, solve
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.question import Annotator, Question
from debiasbench.core.records.sample import Sample
from debiasbench.questions.studies import encode

_CUTS = {"binary": [0.5], "count": range(6), "classes": [-0.5, 1], "ordered": [-1, 0.3, 1.5]}
_RANGES = {"number": (-np.inf, np.inf), "count": (0, np.inf)}  # Any other outcome is a probability.


@dataclass(frozen=True)
class ModelUnderTest:
    model: Model

    def table(self, rows: int) -> pd.DataFrame:
        """Return the same fully labelled table each time."""
        rng = np.random.default_rng(0)
        x = rng.normal(size=rows)
        d = rng.integers(2, size=rows)
        latent = 0.6 * x + 0.5 * d + rng.logistic(size=rows)
        perceived = latent + 0.4 * (x > 0) + 0.7 * rng.normal(size=rows)
        return pd.DataFrame({"y": self._outcome(latent), "llm": self._outcome(perceived), "x": x, "d": d})

    def _outcome(self, latent: Floats) -> Floats:
        if self.model.outcome in _CUTS:
            return np.digitize(latent, _CUTS[self.model.outcome]).astype(float)
        return np.logaddexp(0, latent + 3)  # It is positive, as a Gamma or a log-normal model needs.

    def encode(self, table: pd.DataFrame) -> Sample:
        question = Question("y ~ x + d", self.model, ("y",))
        return encode(Population(table, question, [Annotator("llm", {"y": "llm"})], Provenance("", "", simulated=True)))

    @cached_property
    def fitted(self) -> tuple[Model, Floats, Floats, Floats]:
        """The tuned model, its root θ, and the x and y of a fully labelled table."""
        sample = self.encode(self.table(1_000))
        theta = find_root(sample.labelled.gold.mean()).theta
        design = sample.design
        x = design.regressors.average({}).T
        y = design.model_outcome(design.outcome.values(sample.gold_values))
        weights = np.full(len(x), 1 / len(x))
        return self.model.tuned(x, y, weights), theta, x, y


def shapes(subject: ModelUnderTest) -> None:
    """It can be fitted, and `score` has a column for each term."""
    model, theta, x, y = subject.fitted
    found = model.score(theta, x, y).shape
    expected = len(x), len(theta)
    if found != expected:
        raise CheckError(f"score has the shape {found}, not {expected}.")


def predictions(subject: ModelUnderTest) -> None:
    """`predict` has the shape and the range of y, and is the outcome at which the score is zero."""
    model, theta, x, y = subject.fitted
    try:
        implied = implied_prediction(model, theta, x)
    except NoPredictionError as error:
        if not model.defines_predict:
            raise SkippedCheck(str(error)) from error
        implied = None
    found = model.predict(theta, x)
    if found.shape != y.shape:
        raise CheckError(f"predict has the shape {found.shape}, not {y.shape}.")
    low, high = _RANGES.get(model.outcome, (0, 1))
    if not (np.isfinite(found).all() and low <= found.min() and found.max() <= high):
        raise CheckError(f"predict runs from {found.min():.3g} to {found.max():.3g}, outside [{low}, {high}].")
    if model.has_classes and not np.allclose(found.sum(axis=1), 1):
        raise CheckError("the probabilities from predict do not add up to one.")
    if implied is None:
        raise SkippedCheck("`predict` has the shape and the range of y. The score implies no outcome to compare with.")
    gaps = np.abs(found - implied)
    if gaps.max() > 1e-4 * y.std():
        worst = gaps.argmax()
        raise CheckError(f"predict gives {found.flat[worst]:.4g} where the score implies {implied.flat[worst]:.4g}.")


def jacobian(subject: ModelUnderTest) -> None:
    """The Jacobian is the derivative of the weighted scores, and is free of y if it is declared canonical."""
    model, theta, x, y = subject.fitted
    weights = np.linspace(-1, 2, len(x)) / len(x)
    stated = model.jacobian(theta, x, y, weights)
    numeric = Model.jacobian(model, theta, x, y, weights)
    gap = np.abs(stated - numeric).max() / np.abs(numeric).max()
    if gap > 1e-4:
        raise CheckError(f"it is off by {gap:.1%} of its size.")
    if model.is_canonical and not np.allclose(stated, model.jacobian(theta, x, y[::-1], weights), atol=1e-6):
        raise CheckError("it changes with y.")


def soft_labels(subject: ModelUnderTest) -> None:
    """Where y holds probabilities of classes, the score is the mean of the classes' scores."""
    model, theta, x, y = subject.fitted
    if model.outcome not in ("number", "count"):
        mixed = 0.3 * model.score(theta, x, y) + 0.7 * model.score(theta, x, y[::-1])
        if not np.allclose(model.score(theta, x, 0.3 * y + 0.7 * y[::-1]), mixed):
            raise CheckError("the score is not linear in y.")


def covariate_units(subject: ModelUnderTest) -> None:
    """A covariate's unit only rescales its coefficients, so their z statistics stay."""

    def z_statistics(table: pd.DataFrame) -> Floats:
        fit = solve(subject.encode(table).labelled.gold.mean())
        return fit.coefficients / fit.std_errors

    table = subject.table(1_000)
    rescaled = table.assign(x=1_000 * table["x"])
    if not np.allclose(z_statistics(table), z_statistics(rescaled), rtol=1e-3, atol=1e-3):
        raise CheckError("multiplying x by 1,000 changed them.")


def coverage(subject: ModelUnderTest) -> None:
    """The experts' 95% intervals hold the fit on a huge table in at least 90% of samples, for every term."""
    rng = np.random.default_rng(0)
    whole = subject.encode(subject.table(100_000))
    truth = _expert_fit(whole)

    def fit_on_a_sample(_: int) -> Estimate:
        rows = rng.integers(whole.n_total, size=800)
        return _expert_fit(whole.draw(rows, np.arange(800)))

    check_coverage(fit_on_a_sample, dict(zip(truth.terms, truth.coefficients, strict=True)))


def _expert_fit(sample: Sample) -> Estimate:
    return exactly(solve(sample.labelled.gold.mean()), sample)


def check_model(model: Model) -> list[CheckResult]:
    checks = shapes, predictions, jacobian, soft_labels, covariate_units, coverage
    return run_checks(checks, {"": ModelUnderTest(model)}, {})
