"""Merging the results of several runs."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from debiasbench.bench.store.records import CaseFacts, CaseName, MethodFacts
from debiasbench.bench.store.results import CASE, CONTENDER, GRID_POINT, ROUNDING, Results, intervals_of
from debiasbench.core.defaults import YARDSTICK
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note


def merge(runs: Sequence[Results]) -> Results:
    """Return several runs as one. They must share their draws where they overlap, and there a later one wins."""
    cases: dict[CaseName, CaseFacts] = {}
    for run in runs:
        for about in run.cases:
            cases[about.case] = _merge_cases(cases.get(about.case, about), about)

    metrics = pd.concat([run.metrics for run in runs], ignore_index=True)
    if (metrics.groupby(CASE + GRID_POINT)["repetitions"].nunique() > 1).any():
        raise InputError(
            "These runs have different numbers of repetitions on the same data, so their methods did not meet "
            f"on the same draws. Repeat the shorter one with --repetitions {metrics['repetitions'].max()}."
        )
    _note_other_intervals(metrics)
    methods = _merge_methods(runs)
    places = {title: place for place, title in enumerate(methods)}
    metrics = metrics.drop_duplicates(CASE + CONTENDER + GRID_POINT, keep="last")
    metrics = metrics.sort_values("method", key=lambda titles: titles.map(places), kind="stable", ignore_index=True)

    questions = {repr(question): question for run in runs for question in run.manifest.questions}
    manifest = replace(
        runs[0].manifest,
        name=" + ".join(dict.fromkeys(run.name for run in runs)),
        questions=list(questions.values()),
        datasets=list(cases.values()),
        methods=methods,
    )
    return Results(manifest, metrics)


def _note_other_intervals(metrics: pd.DataFrame) -> None:
    """Every run has expert-only. If its intervals differ on the same draws, so did the code that made all intervals."""
    widths = metrics[metrics["method"] == YARDSTICK].groupby(CASE + CONTENDER + GRID_POINT)["width"]
    if (widths.max() > widths.min() * (1 + ROUNDING)).any():
        note(
            "These runs come from versions whose intervals differ, so their methods are not ranked like for like. "
            "Repeat the earlier run with this version."
        )


def _merge_cases(earlier: CaseFacts, later: CaseFacts) -> CaseFacts:
    """Return a case with all that ran on it in either run."""
    if earlier.key != later.key:
        raise InputError(
            f"These runs differ in the data, question or seed of {later.title}, so their methods did "
            "not meet on the same draws. Render them apart, or repeat one with the other's settings."
        )
    experiments = dict(earlier.experiments)
    for name, grid in later.experiments.items():
        experiments[name] = sorted({*experiments.get(name, []), *grid})
    skipped = {entry.subject: entry for entry in earlier.not_applicable + later.not_applicable}
    return replace(
        earlier,
        designs=sorted({*earlier.designs, *later.designs}),
        intervals=intervals_of([earlier, later]),
        experiments=experiments,
        unranked=sorted({*earlier.unranked, *later.unranked}),
        not_applicable=list(skipped.values()),
    )


def _merge_methods(runs: Sequence[Results]) -> dict[str, MethodFacts]:
    methods: dict[str, MethodFacts] = {}
    for run in runs:
        for title, method in run.methods.items():
            if methods.get(title, method).source_checksum != method.source_checksum:
                note(f"These runs hold two versions of {title}; where they overlap, the later run's is shown.")
            methods[title] = method
    return methods
