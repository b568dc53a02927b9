"""How an annotator errs on the expert rows: its error rates, and what they depend on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Floats, group_sums, standardised
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class Share:
    value: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True)
class ErrorProfile:
    annotator: str
    label: str
    errors: float  # in the expert rows
    prevalences: dict[str, Share]
    error_rates: dict[str, Share]  # over all classes, and then within each
    confusion: dict[tuple[str, str], float]  # expert rows, by gold and answer; a tie among coders is shared
    correlations: dict[str, float]  # of the label with each control
    p_values: dict[str, float]  # of the tests that errors do not depend on the label, the outcome, the controls

    @property
    def shares(self) -> dict[str, Share]:
        return self.prevalences | self.error_rates

    @property
    def class_rates(self) -> list[float]:
        """The error rate within each true class."""
        return [share.value for share in self.error_rates.values()][1:]


def profile_errors(sample: Sample, label: str, alpha: float) -> ErrorProfile:
    """For a sample with one annotator. Everything but the confusion matrix is weighted by 1/π."""
    classes, answers, gold = (
        sample.labels[label].class_names,
        sample.annotation.answers[label],
        sample.gold_values[label],
    )
    every = _ExpertRows(sample, label, np.ones(sample.n_expert, dtype=bool))
    rows = _ExpertRows(sample, label, answers.answered[sample.expert_rows])
    if not rows.kept.any():
        raise InputError(f"{sample.annotation.name!r} gives no label on any expert row.")

    is_binary = len(classes) == 2
    prevalences = {
        f"prevalence of {name}": every.share(gold[i], 1.0, alpha) for i, name in enumerate(classes) if i >= is_binary
    }
    rates = {"error rate": rows.share(rows.wrong, 1.0, alpha)}
    names = ["false positive rate", "false negative rate"] if is_binary else [f"error rate on {c}" for c in classes]
    for name, member, given in zip(names, rows.gold, answers.given, strict=True):
        rates[name] = rows.share(rows.wrong, member, alpha, could_count=answers.answered * (1 - given))

    given = np.where(rows.kept, answers.given[:, sample.expert_rows].argmax(axis=0), len(classes))
    confusion = {
        (true, answer): round(float(gold[i] @ (given == j)), 2)
        for i, true in enumerate(classes)
        for j, answer in enumerate([*classes, UNCLASSIFIED])
    }

    regressors, experts = sample.design.regressors, sample.draw(sample.expert_rows, np.arange(sample.n_expert))
    columns = dict(zip(regressors.names, experts.design.regressors.columns(sample.gold_values), strict=True))
    controls = {name: x for name, x in columns.items() if name not in regressors.labelled_names and np.ptp(x) > 0}
    x = standardised(np.reshape(list(controls.values()), (-1, sample.n_expert)))
    correlations = (
        dict(zip(controls, _correlations(gold[-1], x, every.weights).tolist(), strict=True))
        if is_binary and controls
        else {}
    )

    p_values = {"label": rows.dependence(rows.gold[1:])}
    if label not in sample.design.outcome.labels:
        y = experts.design.outcome.values(sample.gold_values)
        p_values["outcome"] = rows.dependence((y / np.abs(y).max())[:, rows.kept], given=x[:, rows.kept])
    if controls:
        p_values["controls"] = rows.dependence(x[:, rows.kept], given=x[:0, rows.kept])
    return ErrorProfile(
        sample.annotation.name, label, rows.wrong.sum(), prevalences, rates, confusion, correlations, p_values
    )


@dataclass(frozen=True)
class _ExpertRows:
    """Some of the expert rows, as plain arrays."""

    sample: Sample
    label: str
    kept: Bools

    def of(self, values: Floats) -> Floats:
        """Cut values of every row down to these rows."""
        return values[..., self.sample.expert_rows[self.kept]]

    @property
    def gold(self) -> Floats:
        return self.sample.gold_values[self.label][:, self.kept]

    @property
    def wrong(self) -> Floats:
        """The probability given to other classes than gold."""
        return 1 - (self.gold * self.of(self.sample.annotation.answers[self.label].given)).sum(axis=0)

    @property
    def weights(self) -> Floats:
        return self.of(self.sample.labelled.shares)

    def by_unit(self, values: Floats) -> Floats:
        clusters = self.sample.clusters
        return values if clusters is None else group_sums(values, clusters[self.sample.expert_rows[self.kept]])

    def share(self, values: Floats, among: Floats | float, alpha: float, could_count: Floats | None = None) -> Share:
        """A weighted share with Wilson's interval, at the sample size that weights and clusters leave.

        `could_count` marks all rows of the table that might add to the share. If those were thinly sampled, the size is
        that at which one of them would weigh as much, whether or not any was drawn.
        """
        weights = self.weights * among
        if not weights.any():
            return Share(np.nan, np.nan, np.nan)
        total, weights = weights.sum() * self.sample.n_total, weights / weights.sum()
        value, n = weights @ values, 1 / (weights @ weights)
        if could_count is not None and could_count.any():
            n = min(n, total / np.average(1 / self.sample.probabilities, weights=could_count))
        if self.sample.clusters is not None and 1e-9 < value < 1 - 1e-9:
            variance = (self.by_unit((weights * (values - value))[None]) ** 2).sum()
            n = min(n, value * (1 - value) / max(variance, 1e-300))
        z2 = ndtri(alpha / 2) ** 2 / n
        margin = np.sqrt(z2 * max(value * (1 - value), 0) + z2**2 / 4)
        return Share(float(value), *((value + z2 / 2 + np.array([-margin, margin])) / (1 + z2)).tolist())

    def dependence(self, features: Floats, given: Floats | None = None) -> float:
        """The p-value of the score test that errors do not depend on `features`.

        With `given` covariates (even none), the test is within each true class, since errors that rise with
        a feature in one class and fall in another would cancel.
        """
        groups = np.ones((1, len(self.wrong))) if given is None else self.gold
        scores, null_spreads = [], []
        for member in groups[groups.any(axis=1)]:
            weights = self.weights * member
            known = np.vstack([member, *([] if given is None else given)])
            residuals = _residuals(np.vstack([self.wrong, features]), known, weights)
            scores.append(weights * residuals[0] * residuals[1:])
            null_spreads.append(weights * np.sqrt(np.average(residuals[0] ** 2, weights=weights)) * residuals[1:])
        # Few errors make the scores' own spread a poor estimate, so it is used only where clusters need it.
        spread = np.vstack(null_spreads) if self.sample.clusters is None else self.by_unit(np.vstack(scores))
        variances, directions = np.linalg.eigh(spread @ spread.T)
        kept = variances > max(1e-10 * variances[-1], 1e-20 * (self.weights @ self.weights))
        if not kept.any():
            return np.nan
        statistic = ((np.vstack(scores).sum(axis=1) @ directions[:, kept]) ** 2 / variances[kept]).sum()
        return float(chdtrc(kept.sum(), statistic))


def _correlations(values: Floats, features: Floats, weights: Floats) -> Floats:
    covariance = np.cov(np.vstack([values, features]), aweights=weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        return covariance[0, 1:] / np.sqrt(covariance[0, 0] * covariance.diagonal()[1:])


def _residuals(values: Floats, known: Floats, weights: Floats) -> Floats:
    root = np.sqrt(weights)
    return values - np.linalg.lstsq((known * root).T, (values * root).T)[0].T @ known
