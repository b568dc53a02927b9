"""The checks for a method."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from debiasbench.bench.conformance.coverage import check_coverage
from debiasbench.bench.conformance.results import CheckError, CheckResult, check_name, run_checks
from debiasbench.bench.conformance.scenarios import BINARY, Scenario, Values, scenarios
from debiasbench.core.adapters.method import Method
from debiasbench.core.errors import unknown
from debiasbench.core.fitting import attempt
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import ERROR, Estimate, Failure
from debiasbench.core.records.sample import Sample

_ROWS, _EXPERTS = 2_000, 500
_SEEDS = 5
_SLACK = 0.25  # standard errors by which a tuned weight may move an estimate


@dataclass(frozen=True)
class MethodUnderTest:
    """A method, in one scenario that it applies to."""

    method: Method
    scenario: Scenario

    def view(self, sample: Sample) -> Sample:
        return next(iter(self.method.views(sample).values()))

    def fit(self, sample: Sample, seed: int = 0) -> Estimate:
        result = attempt(self.method, self.view(sample), np.random.default_rng(seed), "published")
        if isinstance(result, Failure):
            raise CheckError(f"no estimate on an ordinary sample ({result}).")
        return result

    def scored(self, estimate: Estimate, values: Floats) -> Floats:
        return np.array([values[estimate.terms.index(term)] for term, _ in self.scenario.truth])

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.scenario.table(_ROWS, _EXPERTS)

    @property
    def truth(self) -> Floats:
        return np.array([value for _, value in self.scenario.truth])


def independence(subject: MethodUnderTest) -> None:
    """A fit does not depend on earlier fits; keep nothing between them."""
    rng, table = np.random.default_rng(0), subject.table
    first = subject.fit(subject.scenario.encode(table))
    for seed in range(_SEEDS):
        subject.fit(subject.scenario.draw(_ROWS, _EXPERTS, rng), seed)
    again = subject.fit(subject.scenario.encode(table))
    moves = np.subtract([again.coefficients, *again.interval()], [first.coefficients, *first.interval()])
    if (np.abs(moves) > 1e-4 * first.std_errors).any():
        raise CheckError(f"a sample gave {first.coefficients}, but {again.coefficients} after other samples.")


def determinism(subject: MethodUnderTest) -> None:
    """The same seed gives the same result; draw random numbers from `rng` only."""
    first, second = (subject.fit(subject.scenario.encode(subject.table)) for _ in range(2))
    if not _are_same(first, second):
        raise CheckError(f"two fits gave {first.coefficients} and {second.coefficients}.")


def input_unchanged(subject: MethodUnderTest) -> None:
    """The sample is left as it was, since other methods share it; copy what you need to change."""
    sample = subject.view(subject.scenario.encode(subject.table))
    before = _contents(sample)
    result = attempt(subject.method, sample, np.random.default_rng(0), "published")
    if _contents(sample) != before or (isinstance(result, Failure) and "read-only" in result.detail):
        raise CheckError("the fit writes to its sample.")


def row_order(subject: MethodUnderTest) -> None:
    """The order of the rows does not matter, beyond the method's own noise."""
    _compare(subject, subject.table.sort_values(["llm", "x"]), lambda values: values, "sorting the rows")


def covariate_units(subject: MethodUnderTest) -> None:
    """A covariate's unit only rescales its coefficient, beyond the method's own noise."""
    for factor in (1_000, 0.001):

        def undo(values: Values, factor: float = factor) -> Values:
            return {term: value * factor if term.rpartition(":")[2] == "x" else value for term, value in values.items()}

        _compare(subject, subject.table.assign(x=subject.table["x"] * factor), undo, f"multiplying x by {factor}")


def class_coding(subject: MethodUnderTest) -> None:
    """Which class is coded 1 only changes signs, beyond the method's own noise."""
    _compare(subject, subject.scenario.recode(subject.table), subject.scenario.recoded_back, "swapping two classes")


def consistency(subject: MethodUnderTest) -> None:
    """The error shrinks as n grows, even with a biased annotator."""
    rng, errors = np.random.default_rng(0), []
    for experts in (300, 25 * 300):
        fits = [subject.fit(subject.scenario.draw(4 * experts, experts, rng), seed) for seed in range(16)]
        errors.append(np.sqrt(np.mean([(subject.scored(fit, fit.coefficients) - subject.truth) ** 2 for fit in fits])))
    if not errors[1] < 0.45 * errors[0]:
        raise CheckError(f"25 times the data took the error from {errors[0]:.3f} to {errors[1]:.3f}, not to a fifth.")


def coverage(subject: MethodUnderTest) -> None:
    """95% intervals hold the truth in at least 90% of simulated samples, for every term."""
    rng, scenario = np.random.default_rng(0), subject.scenario
    check_coverage(lambda seed: subject.fit(scenario.draw(_ROWS, _EXPERTS, rng), seed), dict(scenario.truth))


def alpha(subject: MethodUnderTest) -> None:
    """Intervals follow the level asked for."""
    fit = subject.fit(subject.scenario.encode(subject.table))
    ratio = np.ptp(fit.interval(0.2), axis=0) / np.ptp(fit.interval(0.05), axis=0)
    if not ((ratio > 0.5) & (ratio < 0.8)).all():
        raise CheckError(f"80% intervals are {ratio.mean():.2f} times as wide as 95% ones, not about 0.65.")


def useless_annotator(subject: MethodUnderTest) -> None:
    """A constant or random annotator gives an estimate or a named `FitError`, never a crash."""
    for kind, answers in ("constant", 1.0), ("random", np.random.default_rng(0).integers(2, size=_ROWS) * 1.0):
        sample = subject.scenario.encode(subject.table.assign(llm=answers, other=answers, confidence=1.0))
        result = attempt(subject.method, subject.view(sample), np.random.default_rng(0), "published")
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

    def obstacle(scenario: Scenario) -> str | None:
        subject = MethodUnderTest(method, scenario)
        return method.unsupported(subject.view(scenario.encode(subject.table)))

    subjects = {own.title: MethodUnderTest(method, own) for own in scenarios(lambda scenario: not obstacle(scenario))}
    if not subjects:
        reason = f"It applies to none of the simulated studies: it {obstacle(BINARY)}."
        return [CheckResult("applicability", "failed", reason)]
    with np.errstate(all="ignore"):
        results = run_checks(CHECKS, subjects, method.known_failures)
    return [*results, CheckResult("features", "passed", f"It was tried with {'; with '.join(subjects)}.")]


def _are_same(first: Estimate, second: Estimate) -> bool:
    return np.array_equal([first.coefficients, *first.interval()], [second.coefficients, *second.interval()])


def _compare(subject: MethodUnderTest, changed: pd.DataFrame, undo: Callable[[Values], Values], change: str) -> None:
    samples = subject.scenario.encode(subject.table), subject.scenario.encode(changed)
    plain, other = ([subject.fit(sample, seed) for seed in range(_SEEDS)] for sample in samples)
    undone = [undo(dict(zip(fit.terms, fit.coefficients.tolist(), strict=True))) for fit in other]
    terms = [term for term, _ in subject.scenario.truth if term in undone[0]]
    places = [plain[0].terms.index(term) for term in terms]
    before = np.array([fit.coefficients[places] for fit in plain])
    after = np.array([[values[term] for term in terms] for values in undone])
    errors, noise = plain[0].std_errors[places], before.std(axis=0, ddof=1)
    gaps = np.abs(after.mean(axis=0) - before.mean(axis=0))
    if (excess := gaps / (_SLACK * errors + 4 * noise)).max() > 1:
        worst = excess.argmax()
        raise CheckError(f"{change} moved {terms[worst]!r} by {gaps[worst] / errors[worst]:.2f} standard errors.")


def _contents(value: object) -> object:
    """Everything that a sample holds, without what it has cached."""
    if is_dataclass(value):
        return [
            _contents(getattr(value, field.name)) for field in fields(value) if field.compare and field.name != "spec"
        ]
    if isinstance(value, dict | tuple):
        return list(map(_contents, value.items() if isinstance(value, dict) else value))
    return value.tobytes() if isinstance(value, np.ndarray) else pickle.dumps(value)
