"""What reports call tracks, kinds of interval and methods."""

import re
from dataclasses import replace

from debiasbench.bench.store.results import Results
from debiasbench.bench.store.upgrade import RETIRED_TRACKS
from debiasbench.core.defaults import YARDSTICK
from debiasbench.core.records.estimate import Intervals

TRACKS = {
    "shares": "A share",
    "binary": "Binary label as outcome",
    "numeric": "Number or rating as outcome",
    **RETIRED_TRACKS,
    "multi-class": "Several classes as outcome",
    "regressor": "Label as regressor",
    "experiment": "Randomised experiment",
}
MEASURES = {"interval_efficiency": "Interval efficiency", "efficiency": "Efficiency"}


def track_title(track: str, data: str) -> str:
    return f"{TRACKS[track]}, on {'your' if data == 'own' else data} data"


def is_levelled(results: Results) -> bool:
    """Whether every method that reads expert labels takes the bias step with its guarded intervals."""
    metrics = results.metrics
    titles = metrics.get("title", metrics["method"])[metrics["intervals"] == "guarded"].unique()
    facts = [results.methods[title] for title in titles]
    return bool(facts) and all(own.options.get("bias_step") for own in facts if own.debiases or own.name == YARDSTICK)


def describe_intervals(intervals: Intervals, results: Results) -> str:
    if intervals == "published":
        return "as published"
    return "with guarded intervals" + " and the bias step" * is_levelled(results)


def with_short_names(results: Results) -> Results:
    """The results under the names that a reader sees. The column `title` keeps those that --method takes."""
    levelled = is_levelled(results)

    def short(title: str, has_step: bool) -> str:
        name, _, options = title.partition(":")
        implied = "one_annotator=True", *["bias_step=True"] * has_step
        rest = ",".join(option for option in re.split(r",(?=\w+=)", options) if option not in implied)
        return name + f":{rest}" * bool(rest) + " (one annotator)" * ("one_annotator=True" in options)

    metrics = results.metrics
    arms = list(zip(metrics["method"], levelled & (metrics["intervals"] == "guarded"), strict=True))
    names = {arm: short(*arm) for arm in dict.fromkeys(arms)}
    methods = {short(title, levelled): facts for title, facts in results.methods.items()}
    methods |= {short(title, False): facts for title, facts in results.methods.items()} | results.methods
    cases = [
        replace(about, not_applicable=list(dict.fromkeys(skipped)))
        for about in results.cases
        for skipped in [(replace(s, method=s.method and short(s.method, levelled)) for s in about.not_applicable)]
    ]
    return Results(
        replace(results.manifest, methods=methods, datasets=cases),
        metrics.assign(title=metrics["method"], method=[names[arm] for arm in arms]),
    )
