"""Running named checks, and what came of each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from debiasbench.core.errors import InputError

Subject = TypeVar("Subject")
Status = Literal["passed", "failed", "known failure", "skipped"]


class CheckError(Exception):
    """Says what was found, and why that is wrong."""


class SkippedCheck(Exception):
    """Says why a check cannot be made."""


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Status
    detail: str


def check_name(check: Callable[[Subject], None]) -> str:
    return check.__name__.replace("_", "-")


def run_checks(
    checks: Iterable[Callable[[Subject], None]], subjects: Mapping[str, Subject], known: Mapping[str, str]
) -> list[CheckResult]:
    """Run each check on each subject, which is keyed by its setting, until one fails it.

    A check's name is its function's, and its docstring states the property that it guards.
    """
    results = []
    for check in checks:
        name, promise = check_name(check), (check.__doc__ or "").strip()
        try:
            finding = next(filter(None, (_finding(check, *item) for item in subjects.items())), None)
        except SkippedCheck as reason:
            results.append(CheckResult(name, "skipped", str(reason)))
            continue
        if not finding:
            results.append(CheckResult(name, "passed", promise))
        elif name in known:
            results.append(CheckResult(name, "known failure", f"Declared: {known[name]}. {finding}"))
        else:
            results.append(CheckResult(name, "failed", f"Required: {promise} Found: {finding}"))
    return results


def _finding(check: Callable[[Subject], None], setting: str, subject: Subject) -> str | None:
    try:
        check(subject)
    except SkippedCheck:
        raise
    except Exception as error:
        finding = str(error) if isinstance(error, CheckError | InputError) else f"{type(error).__name__}: {error}"
        return f"with {setting}, {finding}" if setting else finding
    return None
