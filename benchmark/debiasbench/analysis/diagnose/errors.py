"""How an annotator errs on the expert rows: its error rates, and what they depend on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtri

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Floats, group_sums, standardised
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class ProportionEstimate:
    """An estimated proportion with its interval."""

    value: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True)
class ErrorProfile:
    """One annotator's errors on one label."""

    annotator: str
    label: str
    errors: float  # Their number in the expert rows.
    prevalences: dict[str, ProportionEstimate]
    error_rates: dict[str, ProportionEstimate]  # The rate over all classes, and then within each.
    confusion: dict[tuple[str, str], float]  # Expert rows by gold and answer. A tie among coders is shared.
    correlations: dict[str, float]  # Of a binary label with each control.
    p_values: dict[str, float]  # Of the tests that errors do not depend on the label, the outcome and the controls.

    @property
    def shares(self) -> dict[str, ProportionEstimate]:
        return self.prevalences | self.error_rates

    @property
    def class_rates(self) -> list[float]:
        """The error rate within each true class."""
        return [rate.value for rate in self.error_rates.values()][1:]


def profile_errors(sample: Sample, label: str, alpha: float) -> ErrorProfile:
    """Measure the errors of a sample's only annotator. Everything but the confusion matrix is weighted by 1/π.

    Prevalences and correlations are over all expert rows. Error rates and tests are over those that the annotator
    answered.
    """
    classes = sample.labels[label].class_names
    answers = sample.annotation.answers[label]
    has_gold = sample.has_gold(label)
    all_rows = _ExpertRows(sample, label, has_gold)
    answered = _ExpertRows(sample, label, has_gold & answers.answered[sample.expert_rows])
    if not answered.kept.any():
        raise InputError(f"{sample.annotation.name!r} gives no label on any expert row.")

    is_binary = len(classes) == 2
    shown_classes = [1] if is_binary else range(len(classes))
    prevalences = {f"prevalence of {classes[k]}": all_rows.proportion(all_rows.gold[k], alpha) for k in shown_classes}

    rates = {"error rate": answered.proportion(answered.wrong, alpha)}
    names = ["false positive rate", "false negative rate"] if is_binary else [f"error rate on {c}" for c in classes]
    for name, in_class, given in zip(names, answered.gold, answers.given, strict=True):
        # A class's errors can lie only among the rows that were answered with another class.
        candidates = answers.answered * (1 - given)
        rates[name] = answered.proportion(answered.wrong, alpha, among=in_class, candidates=candidates)

    experts = sample.draw(sample.expert_rows, np.arange(sample.n_expert)).design
    columns = zip(experts.regressors.names, experts.regressors.columns(sample.gold_values), strict=True)
    varying = {name: x for name, x in columns if name not in experts.regressors.labelled_names and np.ptp(x) > 0}
    controls = standardised(np.reshape(list(varying.values()), (-1, sample.n_expert)))  # (controls, expert rows)
    correlations = {}
    if is_binary and varying:
        found = _correlations(all_rows.gold[1], controls[:, has_gold], all_rows.weights)
        correlations = dict(zip(varying, found.tolist(), strict=True))

    controls = controls[:, answered.kept]
    p_values = {"label": answered.score_test(answered.gold[1:], strata=np.ones((1, len(answered.wrong))))}
    if label not in sample.design.outcome.labels:
        outcome = experts.outcome.values(sample.gold_values)
        outcome = outcome[:, answered.kept] / np.abs(outcome).max()
        p_values["outcome"] = answered.score_test(outcome, strata=answered.gold, covariates=controls)
    if varying:
        p_values["controls"] = answered.score_test(controls, strata=answered.gold)

    n_errors = answered.wrong.sum()
    confusion = _confusion_matrix(sample, label)
    return ErrorProfile(sample.annotation.name, label, n_errors, prevalences, rates, confusion, correlations, p_values)


def _confusion_matrix(sample: Sample, label: str) -> dict[tuple[str, str], float]:
    """Count the expert rows by their gold and the annotator's likeliest answer, which may be none."""
    classes = sample.labels[label].class_names
    answers = sample.annotation.answers[label]
    rows = sample.expert_rows
    given = np.where(answers.answered[rows], answers.given[:, rows].argmax(axis=0), len(classes))
    counts = {}
    for true_class, in_class in zip(classes, sample.gold_values[label] * sample.has_gold(label), strict=True):
        for code, answer in enumerate([*classes, UNCLASSIFIED]):
            counts[true_class, answer] = round(float(in_class @ (given == code)), 2)
    return counts


@dataclass(frozen=True)
class _ExpertRows:
    """Some of the expert rows, as plain arrays. In the shapes here, "rows" are those that are kept."""

    sample: Sample
    label: str
    kept: Bools  # (expert rows,)

    @cached_property
    def places(self) -> np.ndarray:
        """Their places in the whole table."""
        return self.sample.expert_rows[self.kept]

    @cached_property
    def gold(self) -> Floats:
        """(classes, rows): each row's membership of each class."""
        return self.sample.gold_values[self.label][:, self.kept]

    @cached_property
    def wrong(self) -> Floats:
        """(rows,): the probability that the annotator gave to other classes than gold."""
        given = self.sample.annotation.answers[self.label].given[:, self.places]
        return 1 - (self.gold * given).sum(axis=0)

    @cached_property
    def weights(self) -> Floats:
        """(rows,): the share of the table that each row stands for, which is proportional to 1/π."""
        return self.sample.labelled.shares[self.places]

    def proportion(
        self, values: Floats, alpha: float, among: Floats | float = 1.0, candidates: Floats | None = None
    ) -> ProportionEstimate:
        """Return the weighted mean p of values from 0 to 1, with Wilson's interval at the effective sample size.

        With weights w that sum to one, that size is the least of

            1 / Σ w²                                   Kish's
            (rows that the weights stand for) / (mean 1/π of the candidates)
            p (1 − p) / Σ_clusters (Σ w (x − p))²      that of the clustered variance

        Args:
            values: (rows,), the x.
            alpha: The interval has the level 1 − alpha.
            among: (rows,), each row's membership of the group whose proportion this is.
            candidates: (all rows of the table,), the rows that might add to the proportion. If those were thinly
                sampled, one of them would weigh much, whether or not any was drawn.
        """
        weights = self.weights * among
        if not weights.any():
            return ProportionEstimate(np.nan, np.nan, np.nan)
        n_represented = weights.sum() * self.sample.n_total
        weights = weights / weights.sum()
        p = float(weights @ values)

        size = 1 / (weights @ weights)
        if candidates is not None and candidates.any():
            size = min(size, n_represented / np.average(1 / self.sample.probabilities, weights=candidates))
        if self.sample.clusters is not None and 1e-9 < p < 1 - 1e-9:
            influence = weights * (values - p)
            variance = np.square(group_sums(influence[None], self.sample.clusters[self.places])).sum()
            size = min(size, p * (1 - p) / max(variance, 1e-300))
        return _wilson_interval(p, size, alpha)

    def score_test(self, features: Floats, strata: Floats, covariates: Floats | None = None) -> float:
        """Return the p-value of the score test that, within each stratum, errors do not depend on the features.

        In a stratum, let e and f be the residuals of the errors and of the features from their weighted regression on
        the covariates and a constant. Its score is U = Σ w e f. With all strata's scores stacked,

            Uᵀ Var(U)⁻ U ~ χ², with the rank of Var(U) as its degrees of freedom.

        The strata are the true classes wherever errors that rise with a feature in one class and fall in another would
        cancel. Shapes: `features` (features, rows), `strata` (strata, rows), `covariates` (covariates, rows).
        """
        scores = []
        null_scores = []
        for in_stratum in strata[strata.any(axis=1)]:
            weights = self.weights * in_stratum
            regressors = in_stratum[None] if covariates is None else np.vstack([in_stratum, covariates])
            residuals = _residuals(np.vstack([self.wrong, features]), regressors, weights)
            errors, adjusted = residuals[0], residuals[1:]
            scores.append(weights * errors * adjusted)
            null_scores.append(weights * np.sqrt(np.average(errors**2, weights=weights)) * adjusted)

        # Few errors make the scores' own spread a poor estimate, so it is used only where clusters need it.
        if self.sample.clusters is None:
            spread = np.vstack(null_scores)
        else:
            spread = group_sums(np.vstack(scores), self.sample.clusters[self.places])
        variances, directions = np.linalg.eigh(spread @ spread.T)
        is_positive = variances > max(1e-10 * variances[-1], 1e-20 * (self.weights @ self.weights))
        if not is_positive.any():
            return np.nan
        components = np.vstack(scores).sum(axis=1) @ directions[:, is_positive]
        statistic = (components**2 / variances[is_positive]).sum()
        return float(chdtrc(is_positive.sum(), statistic))


def _wilson_interval(p: float, size: float, alpha: float) -> ProportionEstimate:
    """Return a proportion of so many trials with Wilson's score interval.

    (p + k/2 ± √(k p (1 − p) + k²/4)) / (1 + k), where k = z² / size
    """
    k = ndtri(alpha / 2) ** 2 / size
    centre = p + k / 2
    margin = np.sqrt(k * max(p * (1 - p), 0) + k**2 / 4)
    return ProportionEstimate(p, float((centre - margin) / (1 + k)), float((centre + margin) / (1 + k)))


def _correlations(values: Floats, features: Floats, weights: Floats) -> Floats:
    """Return the weighted correlation of values, (rows,), with each of the features, (features, rows)."""
    covariance = np.cov(np.vstack([values, features]), aweights=weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        return covariance[0, 1:] / np.sqrt(covariance[0, 0] * covariance.diagonal()[1:])


def _residuals(values: Floats, regressors: Floats, weights: Floats) -> Floats:
    """Return the residuals of weighted least squares of values, (k, rows), on regressors, (p, rows)."""
    roots = np.sqrt(weights)
    coefficients = np.linalg.lstsq((regressors * roots).T, (values * roots).T)[0]
    return values - coefficients.T @ regressors
