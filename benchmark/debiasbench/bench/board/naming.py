"""What the leaderboard calls tracks, kinds of interval and methods, and the phrases that its sections share."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from debiasbench.bench.board.ranking import MIN_COVERAGE, TRACKS
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import YARDSTICK
from debiasbench.core.records.estimate import Intervals
from debiasbench.render.blocks import Value, percent

MEASURES = {"interval_efficiency": "Interval efficiency", "efficiency": "Efficiency"}


def track_title(track: str, data: str) -> str:
    return f"{TRACKS[track]}, on {'your' if data == 'own' else data} data"


def describe_range(sizes: Iterable[int]) -> str:
    """Say "100 to 3,000", or "100" if that is the only size."""
    distinct = sorted(set(sizes))
    return f"{distinct[0]:,} to {distinct[-1]:,}" if len(distinct) > 1 else f"{distinct[0]:,}"


def coverage_cell(coverage: float) -> Value:
    return percent(coverage, is_bad=coverage < MIN_COVERAGE)


def titles_by_dataset(cases: Iterable[CaseFacts]) -> dict[str, list[str]]:
    """Return the titles of each data set's cases."""
    titles = defaultdict(list)
    for case in cases:
        titles[case.dataset].append(case.title)
    return titles


def is_levelled(results: Results) -> bool:
    """Say whether every method that reads expert labels takes the bias step with its guarded intervals."""
    metrics = results.metrics
    titles = metrics.get("title", metrics["method"])  # With short names, `method` no longer shows the step.
    guarded = [results.methods[title] for title in titles[metrics["intervals"] == "guarded"].unique()]
    read_gold = [method for method in guarded if method.debiases or method.name == YARDSTICK]
    return bool(guarded) and all(method.options.get("bias_step") for method in read_gold)


def describe_intervals(intervals: Intervals, results: Results) -> str:
    if intervals == "published":
        return "as published"
    return "with guarded intervals and the bias step" if is_levelled(results) else "with guarded intervals"


def with_short_names(results: Results) -> Results:
    """Return the results under the names that a reader sees. The column `title` keeps those that --method takes."""
    levelled = is_levelled(results)
    plain = {title: _short_name(title, hides_step=False) for title in results.methods}
    guarded = {title: _short_name(title, hides_step=levelled) for title in results.methods}

    titles = results.metrics["method"]
    names = titles.map(guarded).where(results.metrics["intervals"] == "guarded", titles.map(plain))
    metrics = results.metrics.assign(title=titles, method=names)

    # Where two methods share a short name, it stands for the one without the bias step.
    methods = {guarded[title]: facts for title, facts in results.methods.items()}
    methods |= {plain[title]: facts for title, facts in results.methods.items()}
    methods |= results.methods

    cases = []
    for case in results.cases:
        skipped = [
            replace(entry, method=entry.method and _short_name(entry.method, hides_step=levelled))
            for entry in case.not_applicable
        ]
        cases.append(replace(case, not_applicable=list(dict.fromkeys(skipped))))
    return Results(replace(results.manifest, methods=methods, datasets=cases), metrics)


def _short_name(title: str, hides_step: bool) -> str:
    """Shorten a title such as "sada:one_annotator=True,bias_step=True" to "sada (one annotator)"."""
    name, _, options = title.partition(":")
    hidden = ["one_annotator=True", "bias_step=True"] if hides_step else ["one_annotator=True"]
    shown = ",".join(option for option in re.split(r",(?=\w+=)", options) if option not in hidden)
    if shown:
        name += f":{shown}"
    if "one_annotator=True" in options:
        name += " (one annotator)"
    return name
