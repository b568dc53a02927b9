"""Running named checks, and what came of each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from debiasbench.errors import InputError
from debiasbench.guard import describe

Subject = TypeVar("Subject")
Status = Literal["passed", "failed", "known failure", "skipped"]


class CheckError(Exception):
    """Says what was found, and why that is wrong."""


@dataclass(frozen=True)
class Outcome:
    check: str
    status: Status
    detail: str


def check_name(check: Callable[[Subject], None]) -> str:
    return check.__name__.replace("_", "-")


def run_checks(
    checks: Iterable[Callable[[Subject], None]], subject: Subject, known: Mapping[str, str]
) -> list[Outcome]:
    """A check's name is its function's, and its docstring states the property that it guards."""
    outcomes = []
    for check in checks:
        name, promise = check_name(check), (check.__doc__ or "").strip()
        try:
            check(subject)
        except (Exception, SystemExit) as error:
            finding = str(error) if isinstance(error, CheckError | InputError) else describe(error)
            if name in known:
                outcomes.append(Outcome(name, "known failure", f"Declared: {known[name]}. {finding}"))
            else:
                outcomes.append(Outcome(name, "failed", f"Required: {promise} Found: {finding}"))
        else:
            outcomes.append(Outcome(name, "passed", promise))
    return outcomes
