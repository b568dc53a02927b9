"""The checks for a method."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from debiasbench.bench.conformance.coverage import check_coverage
from debiasbench.bench.conformance.results import CheckError, CheckResult, check_name, run_checks
from debiasbench.bench.conformance.simulated_studies import BINARY, ByTerm, SimulatedStudy, studies_that
from debiasbench.core.adapters.method import Method
from debiasbench.core.errors import unknown
from debiasbench.core.fitting import attempt
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import ERROR, Estimate, Failure
from debiasbench.core.records.sample import Sample

_ROWS = 2_000
_EXPERTS = 500
_SEEDS = 5
_SLACK = 0.25  # standard errors by which a tuned weight may move an estimate


@dataclass(frozen=True)
class MethodUnderTest:
    """A method, in one simulated study."""

    method: Method
    study: SimulatedStudy

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.study.fixed_table(_ROWS, _EXPERTS)

    def sample(self) -> Sample:
        """Encode the fixed table afresh, so that nothing is left from an earlier fit."""
        return self.study.encode(self.table)

    def view(self, sample: Sample) -> Sample:
        """Return the sample as the method sees it, with the first annotator if it takes only one."""
        return next(iter(self.method.views(sample).values()))

    def attempt(self, view: Sample, seed: int = 0) -> Estimate | Failure:
        return attempt(self.method, view, np.random.default_rng(seed), "published")

    def fit(self, sample: Sample, seed: int = 0) -> Estimate:
        result = self.attempt(self.view(sample), seed)
        if isinstance(result, Failure):
            raise CheckError(f"no estimate on an ordinary sample ({result}).")
        return result


def independence(subject: MethodUnderTest) -> None:
    """A fit does not depend on earlier fits; keep nothing between them."""
    rng = np.random.default_rng(0)
    first = subject.fit(subject.sample())
    for seed in range(_SEEDS):
        subject.fit(subject.study.draw(_ROWS, _EXPERTS, rng), seed)
    again = subject.fit(subject.sample())
    moves = np.abs(_with_ends(again) - _with_ends(first))
    if (moves > 1e-4 * first.std_errors).any():
        raise CheckError(f"a sample gave {first.coefficients}, but {again.coefficients} after other samples.")


def determinism(subject: MethodUnderTest) -> None:
    """The same seed gives the same result; draw random numbers from `rng` only."""
    first = subject.fit(subject.sample())
    second = subject.fit(subject.sample())
    if not np.array_equal(_with_ends(first), _with_ends(second)):
        raise CheckError(f"two fits gave {first.coefficients} and {second.coefficients}.")


def input_unchanged(subject: MethodUnderTest) -> None:
    """The sample is left as it was, since other methods share it; copy what you need to change."""
    view = subject.view(subject.sample())
    before = _contents(view)
    result = subject.attempt(view)
    tried_to_write = isinstance(result, Failure) and "read-only" in result.detail
    if tried_to_write or _contents(view) != before:
        raise CheckError("the fit writes to its sample.")


def row_order(subject: MethodUnderTest) -> None:
    """The order of the rows does not matter, beyond the method's own noise."""
    _check_invariance(subject, "sorting the rows", subject.table.sort_values(["llm", "x"]))


def covariate_units(subject: MethodUnderTest) -> None:
    """A covariate's unit only rescales its coefficient, beyond the method's own noise."""

    def undo(factor: float, values: ByTerm) -> ByTerm:
        return {term: value * factor if term.rpartition(":")[2] == "x" else value for term, value in values.items()}

    for factor in (1_000, 0.001):
        rescaled = subject.table.assign(x=subject.table["x"] * factor)
        _check_invariance(subject, f"multiplying x by {factor}", rescaled, partial(undo, factor))


def class_coding(subject: MethodUnderTest) -> None:
    """Which class is coded 1 only changes signs, beyond the method's own noise."""
    study = subject.study
    _check_invariance(subject, "swapping two classes", study.swap_classes(subject.table), study.undo_swap)


def consistency(subject: MethodUnderTest) -> None:
    """The error shrinks as n grows, even with a biased annotator."""
    rng = np.random.default_rng(0)

    def rmse(experts: int) -> float:
        errors = []
        for seed in range(16):
            found = _by_term(subject.fit(subject.study.draw(4 * experts, experts, rng), seed))
            errors += [found[term] - truth for term, truth in subject.study.truth.items()]
        return np.sqrt(np.mean(np.square(errors)))

    with_few = rmse(300)
    with_many = rmse(25 * 300)
    if not with_many < 0.45 * with_few:
        raise CheckError(f"25 times the data took the error from {with_few:.3f} to {with_many:.3f}, not to a fifth.")


def coverage(subject: MethodUnderTest) -> None:
    """95% intervals hold the truth in at least 90% of simulated samples, for every term."""
    rng = np.random.default_rng(0)
    check_coverage(lambda seed: subject.fit(subject.study.draw(_ROWS, _EXPERTS, rng), seed), subject.study.truth)


def alpha(subject: MethodUnderTest) -> None:
    """Intervals follow the level asked for."""
    fit = subject.fit(subject.sample())
    ratio = np.ptp(fit.interval(0.2), axis=0) / np.ptp(fit.interval(0.05), axis=0)
    if not ((ratio > 0.5) & (ratio < 0.8)).all():
        raise CheckError(f"80% intervals are {ratio.mean():.2f} times as wide as 95% ones, not about 0.65.")


def useless_annotator(subject: MethodUnderTest) -> None:
    """A constant or random annotator gives an estimate or a named `FitError`, never a crash."""
    coin_flips = np.random.default_rng(0).integers(2, size=_ROWS).astype(float)
    for kind, answers in {"constant": 1.0, "random": coin_flips}.items():
        sample = subject.study.encode(subject.table.assign(llm=answers, other=answers, confidence=1.0))
        result = subject.attempt(subject.view(sample))
        if isinstance(result, Failure) and result.kind == ERROR:
            raise CheckError(f"a {kind} annotator caused an {result}.")


CHECKS = (
    independence,
    determinism,
    input_unchanged,
    row_order,
    covariate_units,
    class_coding,
    consistency,
    coverage,
    alpha,
    useless_annotator,
)


def check_method(method: Method) -> list[CheckResult]:
    names = [check_name(check) for check in CHECKS]
    for name in method.known_failures:
        if name not in names:
            return [CheckResult("known-failures", "failed", str(unknown("check", name, names)))]

    def why_unsupported(study: SimulatedStudy) -> str | None:
        subject = MethodUnderTest(method, study)
        return method.unsupported(subject.view(subject.sample()))

    studies = studies_that(apply=lambda study: not why_unsupported(study))
    subjects = {study.title: MethodUnderTest(method, study) for study in studies}
    if not subjects:
        reason = f"It applies to none of the simulated studies: it {why_unsupported(BINARY)}."
        return [CheckResult("applicability", "failed", reason)]
    with np.errstate(all="ignore"):
        results = run_checks(CHECKS, subjects, method.known_failures)
    return [*results, CheckResult("features", "passed", f"It was tried with {'; with '.join(subjects)}.")]


def _check_invariance(
    subject: MethodUnderTest, change: str, changed: pd.DataFrame, undo: Callable[[ByTerm], ByTerm] = dict
) -> None:
    """Fail if a change to the table moves a term's mean over the seeds by more than

        slack × its standard error + 4 × its standard deviation over the seeds.

    `undo` takes back what the change should do to the coefficients.
    """
    sample = subject.sample()
    changed_sample = subject.study.encode(changed)
    fits = [subject.fit(sample, seed) for seed in range(_SEEDS)]
    before = pd.DataFrame(map(_by_term, fits))
    after = pd.DataFrame(undo(_by_term(subject.fit(changed_sample, seed))) for seed in range(_SEEDS))

    std_errors = pd.Series(fits[0].std_errors, fits[0].terms)
    gaps = (after.mean() - before.mean()).abs()  # It is NaN for a term that `undo` leaves out.
    excess = (gaps / (_SLACK * std_errors + 4 * before.std()))[list(subject.study.truth)]
    if excess.max() > 1:
        worst = excess.idxmax()
        raise CheckError(f"{change} moved {worst!r} by {gaps[worst] / std_errors[worst]:.2f} standard errors.")


def _by_term(estimate: Estimate) -> ByTerm:
    return dict(zip(estimate.terms, estimate.coefficients, strict=True))


def _with_ends(estimate: Estimate) -> Floats:
    """Return the coefficients and both ends of their intervals, as (3, terms)."""
    return np.array([estimate.coefficients, *estimate.interval()])


def _contents(value: object) -> object:
    """Return everything that a sample holds, without what it has cached, in a form that can be compared."""
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.compare and field.name != "spec"]
        return [_contents(getattr(value, name)) for name in names]
    if isinstance(value, dict):
        value = tuple(value.items())
    if isinstance(value, tuple):
        return [_contents(item) for item in value]
    return value.tobytes() if isinstance(value, np.ndarray) else pickle.dumps(value)
