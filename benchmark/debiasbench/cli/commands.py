"""The commands: where their options are declared, how their results are shown, and what only a shell needs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from debiasbench.core.errors import InputError


class Command(NamedTuple):
    """Classes are given by name, so that only the command that is run has them imported."""

    summary: str
    options: str  # The class of its options, as module:name.
    output: str = "Output"  # The class in `output.py` that shows its result.
    complete: Callable[[dict[str, Any]], None] | None = None  # It adds the file that a shell cannot do without.


def _name_the_next_table(given: dict[str, Any]) -> None:
    if "select" in given and not given.get("labelling"):
        given.setdefault("out", f"{Path(given['data']).stem}-next.csv")


def _name_the_example(given: dict[str, Any]) -> None:
    dataset = given.get("dataset") or "simulated"
    given.setdefault("path", f"{dataset.partition(':')[0]}.csv")


def _require_a_new_table(given: dict[str, Any]) -> None:
    if "out" not in given and "dry_run" not in given:
        raise InputError("Name the new file with --out, as in --out annotated.csv, or look first with --dry-run.")


COMMANDS = {
    "run": Command(
        "Run a benchmark, log it to MLflow and render its leaderboard.", "bench.options:RunOptions", "Printed"
    ),
    "compare": Command("Run the benchmark on your own table.", "bench.options:CompareOptions", "Printed"),
    "estimate": Command("Correct your regression for the LLM's errors.", "analysis.options:EstimateOptions", "Paged"),
    "shares": Command(
        "Correct the share of every class, overall, by groups or over time.", "analysis.options:SharesOptions", "Paged"
    ),
    "diagnose": Command(
        "Show how each annotator errs, and what that does to your regression.",
        "analysis.options:AnalysisOptions",
        "Plotted",
    ),
    "plan": Command(
        "Choose the rows to label next, and project what more labels would buy.",
        "analysis.options:PlanOptions",
        "Plotted",
        complete=_name_the_next_table,
    ),
    "annotate": Command(
        "Add an annotator's labels, or pairwise scores for a trial, to a copy of your table.",
        "annotation.options:AnnotateOptions",
        complete=_require_a_new_table,
    ),
    "example": Command(
        "Write a simulated table, or a built-in data set, to try the other commands on.",
        "analysis.options:ExampleOptions",
        complete=_name_the_example,
    ),
    "leaderboard": Command(
        "Render stored results, merging several folders.", "bench.options:LeaderboardOptions", "Printed"
    ),
    "log": Command("Send stored results to MLflow.", "bench.options:LogOptions"),
    "verify": Command(
        "Check that stored results match their pages and can be computed again. Exits 1 if not.",
        "bench.options:VerifyOptions",
        "PrintedProblems",
    ),
    "check": Command(
        "Run the conformance checks on a method, data set, model or sampler. Exits 1 if one fails.",
        "bench.options:CheckOptions",
        "PrintedChecks",
    ),
    "list": Command(
        "List the methods, data sets, models, samplers and built-in configs.", "bench.options:ListOptions", "Printed"
    ),
}
