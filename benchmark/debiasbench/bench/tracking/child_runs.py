"""Results as MLflow's child runs: one for each curve, which is a contender along one experiment."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from debiasbench.bench.board.naming import with_short_names
from debiasbench.bench.board.ranking import Board, Standing, ranked_points
from debiasbench.bench.store.records import CaseFacts, CaseName
from debiasbench.bench.store.results import CASE, CONTENDER, GRID_POINT, METRICS, Results
from debiasbench.core.defaults import UNIFORM

MetricValue = tuple[str, float, int]  # a metric's name, its value and its step


class ChildRun(NamedTuple):
    name: str
    params: dict[str, Any]
    metrics: list[MetricValue]
    milliseconds: int


def milliseconds(rows: pd.DataFrame) -> int:
    """Return the time that these rows' fits took."""
    return round(1000 * float(rows["seconds"] @ rows["repetitions"]))


def child_runs(results: Results) -> Iterator[ChildRun]:
    """Yield each curve, with the verdict that it would get on a board by itself."""
    cases = {about.case: about for about in results.cases}
    named = with_short_names(results)
    ranked_by_contender = dict(list(ranked_points(named).groupby([*CASE, "design", "annotator", "title", "intervals"])))
    for params, rows in _curves(results.summary()):
        about = cases[CaseName(params["dataset"], params["variant"])]
        metrics = _values_by_step(rows, params["step"], about) + _means(rows)
        params |= {"data": about.data, "verdict": "not ranked"}

        of_contender = ranked_by_contender.get(tuple(params[name] for name in CASE + CONTENDER))
        ranked = [] if of_contender is None else of_contender.merge(rows[GRID_POINT])
        if len(ranked):
            board = Board(
                about.track, params["design"], params["intervals"], about.data, [about], ranked, named.methods
            )
            standing = board.standings[0]
            params["verdict"] = _verdict(standing)
            if params["verdict"] == "sound":
                metrics.append(("ranking_score", standing.merit.value, 0))
        yield ChildRun(_run_name(params, about, results), params, metrics, milliseconds(rows))


def _curves(summary: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield each curve's params and rows. Along a curve one of n and N is the step, and the other is fixed."""
    for experiment, of_experiment in summary.groupby("experiment"):
        step, fixed = ("n_total", "n_expert") if experiment == "llm-size" else ("n_expert", "n_total")
        columns = ["experiment", "track", *CASE, *CONTENDER, fixed]
        for _, rows in of_experiment.groupby(columns, sort=False):
            yield rows[[*columns, "repetitions"]].iloc[0].to_dict() | {"step": step}, rows


def _verdict(standing: Standing) -> str:
    if standing.fault:
        return "invalid"
    return "biased" if standing.facts.biased else "sound"


def _run_name(params: dict[str, Any], about: CaseFacts, results: Results) -> str:
    method = params["method"]
    if params["verdict"] != "sound":
        method += f" ({params['verdict']})"
    grid = params["experiment"]
    if params["step"] == "n_total":
        grid += f" n={params['n_expert']}"
    if params["design"] != UNIFORM:
        grid += f", {params['design']}"
    annotator = "" if params["annotator"] == "none" else params["annotator"]
    return " · ".join(filter(None, [method, annotator, about.title, results.titled(grid, params["intervals"])]))


def _values_by_step(rows: pd.DataFrame, step: str, about: CaseFacts) -> list[MetricValue]:
    """Steps in N have metrics of their own, so that no axis mixes n and N."""
    prefix = "by_N/" if step == "n_total" else ""
    # With the whole data set labelled every error is zero, which would spoil log axes and the runs table.
    shown = rows[about.is_truth | (rows["n_expert"] < about.rows)]
    values = []
    for name in METRICS:
        values += [(prefix + name, value, size) for value, size in zip(shown[name], shown[step], strict=True)]
    return values


def _means(rows: pd.DataFrame) -> list[MetricValue]:
    """Average over the grid points that have unlabelled rows: ratios geometrically, and rates arithmetically."""
    rows = rows[rows["n_expert"] < rows["n_total"]]
    with np.errstate(divide="ignore"):
        means = {name: np.exp(np.log(rows[name]).mean()) for name in ("efficiency", "interval_efficiency", "srmse")}
    means |= {name: rows[name].mean() for name in ("coverage", "worst_coverage", "failure_rate")}
    return [(f"mean_{name}", value, 0) for name, value in means.items()]
