"""Running named checks, and what came of each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from debiasbench.core.adapters.containment import describe
from debiasbench.core.errors import InputError

Subject = TypeVar("Subject")


class CheckError(Exception):
    """Says what was found, and why that is wrong."""


class SkippedCheck(Exception):
    """Says why a check cannot be made."""


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Literal["passed", "failed", "known failure", "skipped"]
    detail: str


def check_name(check: Callable[[Subject], None]) -> str:
    return check.__name__.replace("_", "-")


def run_checks(
    checks: Iterable[Callable[[Subject], None]], subjects: Mapping[str, Subject], known_failures: Mapping[str, str]
) -> list[CheckResult]:
    """Run each check on each subject, which is keyed by its setting, until one fails it.

    A check's name is its function's. Its docstring states the property that it guards, and is shown to the user.
    """
    results = []
    for check in checks:
        name = check_name(check)
        requirement = (check.__doc__ or "").strip()
        try:
            fault = _first_fault(check, subjects)
        except SkippedCheck as reason:
            results.append(CheckResult(name, "skipped", str(reason)))
            continue
        if not fault:
            results.append(CheckResult(name, "passed", requirement))
        elif name in known_failures:
            results.append(CheckResult(name, "known failure", f"Declared: {known_failures[name]}. {fault}"))
        else:
            results.append(CheckResult(name, "failed", f"Required: {requirement} Found: {fault}"))
    return results


def _first_fault(check: Callable[[Subject], None], subjects: Mapping[str, Subject]) -> str | None:
    for setting, subject in subjects.items():
        try:
            check(subject)
        except SkippedCheck:
            raise
        except Exception as error:
            fault = str(error) if isinstance(error, CheckError | InputError) else describe(error)
            return f"with {setting}, {fault}" if setting else fault
    return None
