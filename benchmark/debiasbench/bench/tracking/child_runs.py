"""Results as MLflow's child runs: one for each method along one experiment."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from debiasbench.bench.board.naming import with_short_names
from debiasbench.bench.board.ranking import Board, Standing, ranked_points
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import ARM, CASE, GRID_POINT, METRICS, Results
from debiasbench.core.defaults import UNIFORM

Point = tuple[str, float, int]  # a metric, its value and its step


class Curve(NamedTuple):
    name: str
    params: dict[str, object]
    points: list[Point]
    milliseconds: int


def milliseconds(rows: pd.DataFrame) -> int:
    """The time that these rows' fits took."""
    return round(1000 * float(rows["seconds"] @ rows["repetitions"]))


def curves(results: Results) -> Iterator[Curve]:
    summary, named = results.summary(), with_short_names(results)
    cases = {(about.dataset, about.variant): about for about in results.cases}
    ranked = dict(list(ranked_points(named).groupby([*CASE, "design", "annotator", "title", "intervals"])))
    summary["fixed"] = summary["n_expert"].where(summary["experiment"] == "llm-size", summary["n_total"])
    columns = ["experiment", "track", *CASE, *ARM, "fixed"]
    for values, rows in summary.groupby(columns, sort=False):
        params = dict(zip(columns, values, strict=True))
        about = cases[params["dataset"], params["variant"]]
        step, fixed = ("n_total", "n_expert") if params["experiment"] == "llm-size" else ("n_expert", "n_total")
        params |= {fixed: params.pop("fixed"), "step": step, "repetitions": rows["repetitions"].iloc[0]}
        points, verdict = _points(rows, step, about), "not ranked"
        own = ranked.get(tuple(params[name] for name in CASE + ARM))
        if own is not None and len(own := own.merge(rows[GRID_POINT])):
            board = Board(about.track, params["design"], params["intervals"], about.data, [about], own, named.methods)
            verdict = _verdict(standing := board.standings[0])
            points += [("ranking_score", standing.merit.value, 0)] * (verdict == "sound")
        grid = params["experiment"] + (f" n={params[fixed]}" if step == "n_total" else "")
        grid += "" if params["design"] == UNIFORM else f", {params['design']}"
        method = params["method"] + f" ({verdict})" * (verdict != "sound")
        words = method, params["annotator"].replace("none", ""), about.title, results.titled(grid, params["intervals"])
        params |= {"data": about.data, "verdict": verdict}
        yield Curve(" · ".join(filter(None, words)), params, points, milliseconds(rows))


def _verdict(standing: Standing) -> str:
    return "invalid" if standing.fault else "biased" if standing.facts.biased else "sound"


def _points(rows: pd.DataFrame, step: str, about: CaseFacts) -> list[Point]:
    """A curve's values by step, and its means. Steps in N have metrics of their own, so that no axis mixes n and N."""
    # With the whole data set labelled every error is zero, which would spoil log axes and the runs table.
    shown, prefix = rows[about.is_truth | (rows["n_expert"] < about.rows)], "by_N/" * (step == "n_total")
    points = [
        (prefix + name, value, at) for name in METRICS for value, at in zip(shown[name], shown[step], strict=True)
    ]
    ranked = rows[rows["n_expert"] < rows["n_total"]]
    with np.errstate(divide="ignore"):
        means = {name: np.exp(np.log(ranked[name]).mean()) for name in ("efficiency", "interval_efficiency", "srmse")}
    means |= {name: ranked[name].mean() for name in ("coverage", "worst_coverage", "failure_rate")}
    return points + [(f"mean_{name}", value, 0) for name, value in means.items()]
