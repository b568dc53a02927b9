"""Results as MLflow's child runs: one for each curve, which is a contender along one experiment.

MLflow makes only about ten runs a second. So a large study has one for each method and case, which holds its curves.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.bench.board.naming import with_short_names
from debiasbench.bench.board.ranking import Board, Standing, ranked_points
from debiasbench.bench.store.records import CaseFacts, CaseName
from debiasbench.bench.store.results import CASE, CONTENDER, GRID_POINT, METRICS, Results
from debiasbench.bench.tracking.contents import Contents, MetricValue, legal_names, milliseconds
from debiasbench.core.defaults import UNIFORM

MOST_CURVES = 1000  # A study with more is large.
_CURVE = ["experiment", "track", *CASE, *CONTENDER]
_RATIOS = ["efficiency", "interval_efficiency", "srmse"]
_RATES = ["coverage", "worst_coverage", "failure_rate"]

_Row = Mapping[str, Any]  # A row of the summary. A frame for each of thousands of curves would be too slow.


def child_runs(results: Results) -> list[Contents]:
    # Along a curve one of n and N is the step, and the other is fixed.
    summary = results.summary()
    summary["fixed"] = summary["n_expert"].where(summary["experiment"] == "llm-size", summary["n_total"])
    summary["curve"] = _numbered(summary, [*_CURVE, "fixed"])
    summary["milliseconds"] = milliseconds(summary)
    cases = {about.case: about for about in results.cases}

    curves = []
    for rows, curve in _scored_curves(summary, results):
        about = cases[CaseName(rows[0]["dataset"], rows[0]["variant"])]
        curve.metrics += _values_by_step(rows, curve.params["step"], about)
        curves.append((rows, curve))
    if len(curves) <= MOST_CURVES:
        return [curve for _, curve in curves]
    return _method_runs(summary, curves, results)


def _method_runs(
    summary: pd.DataFrame, curves: Sequence[tuple[list[_Row], Contents]], results: Results
) -> list[Contents]:
    """Return a run for each method and case, with its curves' metrics as in `gpt-4/guarded/uniform/srmse`.

    Its params and scores are those of its main experiment, sampler and kind of interval, over all annotators.
    """
    # A method has one short name under both kinds of interval, although it takes the bias step under only one.
    summary = summary.assign(short_name=with_short_names(results).summary()["method"])
    summary["run"] = _numbered(summary, [*CASE, "short_name"])
    summary["is_sampled"] = summary["design"] != UNIFORM
    ordered = summary.sort_values(["experiment", "is_sampled", "intervals"], kind="stable")
    firsts = ordered.drop_duplicates("run")[["run", "experiment", "design", "intervals", "fixed"]]
    main = summary.merge(firsts)

    runs = {}
    for rows, run in _scored_curves(main.assign(curve=main["run"]), results, pools_annotators=True):
        runs[rows[0]["run"]] = replace(run, milliseconds=0)

    run_of_curve = dict(zip(summary["curve"], summary["run"], strict=True))
    annotators = legal_names(summary["annotator"].unique())
    designs = legal_names(summary["design"].unique())
    for rows, curve in curves:
        params = curve.params
        prefix = f"{annotators[params['annotator']]}/{params['intervals']}/{designs[params['design']]}/"
        if params["step"] == "n_total":
            prefix += f"n{params['n_expert']}/"
        run = runs[run_of_curve[rows[0]["curve"]]]
        run.milliseconds += curve.milliseconds
        for name, value, step in curve.metrics:
            if len(rows) > 1 or not name.startswith("mean_"):  # The mean of one point would only repeat it.
                run.metrics.append((prefix + name, value, step))
    return list(runs.values())


def _numbered(summary: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Return a name for each row's group."""
    return summary.groupby(columns, sort=False).ngroup().astype(str)


def _scored_curves(
    summary: pd.DataFrame, results: Results, pools_annotators: bool = False
) -> Iterator[tuple[list[_Row], Contents]]:
    """Yield each curve's rows, and a run with its params, its means and the verdict that it gets by itself."""
    standings = _standings(summary, results)
    means = _means(summary)
    cases = {about.case: about for about in results.cases}
    rows_by_curve = defaultdict(list)
    for row in summary.to_dict("records"):
        rows_by_curve[row["curve"]].append(row)

    for curve, rows in rows_by_curve.items():
        first = rows[0]
        about = cases[CaseName(first["dataset"], first["variant"])]
        step, fixed = ("n_total", "n_expert") if first["experiment"] == "llm-size" else ("n_expert", "n_total")
        params = {name: first[name] for name in [*_CURVE, fixed, "repetitions"]}
        params |= {"step": step, "data": about.data, "verdict": _verdict(standings.get(curve))}
        if pools_annotators:
            del params["annotator"]

        metrics = [(f"mean_{name}", value, 0) for name, value in means.get(curve, {}).items()]
        if params["verdict"] == "sound":
            metrics.append(("ranking_score", standings[curve].merit.value, 0))
        duration = round(sum(row["milliseconds"] for row in rows))
        yield rows, Contents(_run_name(params, about, results), params, metrics, duration)


def _standings(summary: pd.DataFrame, results: Results) -> dict[str, Standing]:
    """Return the standing of each curve that can be ranked, from boards on which every curve is an entry."""
    named = with_short_names(results)
    curves = summary[[*CASE, *CONTENDER, *GRID_POINT, "curve"]].rename(columns={"method": "title"})
    points = ranked_points(named).merge(curves)
    points["method"] = points["curve"]
    cases = {about.title: about for about in results.cases}

    standings: dict[str, Standing] = {}
    for (case, design, intervals), rows in points.groupby(["case", "design", "intervals"]):
        about = cases[case]
        board = Board(about.track, design, intervals, about.data, [about], rows, named.methods)
        standings |= {standing.method: standing for standing in board.standings}
    return standings


def _verdict(standing: Standing | None) -> str:
    if standing is None:
        return "not ranked"
    if standing.fault:
        return "invalid"
    return "biased" if standing.facts.biased else "sound"


def _run_name(params: dict[str, Any], about: CaseFacts, results: Results) -> str:
    method = params["method"]
    if params["verdict"] != "sound":
        method += f" ({params['verdict']})"
    if "annotator" not in params:
        return f"{method} · {about.title}"
    grid = params["experiment"]
    if params["step"] == "n_total":
        grid += f" n={params['n_expert']}"
    if params["design"] != UNIFORM:
        grid += f", {params['design']}"
    annotator = "" if params["annotator"] == "none" else params["annotator"]
    return " · ".join(filter(None, [method, annotator, about.title, results.titled(grid, params["intervals"])]))


def _values_by_step(rows: Sequence[_Row], step: str, about: CaseFacts) -> list[MetricValue]:
    """Steps in N have metrics of their own, so that no axis mixes n and N."""
    prefix = "by_N/" if step == "n_total" else ""
    # With the whole data set labelled every error is zero, which would spoil log axes and the runs table.
    shown = [row for row in rows if about.is_truth or row["n_expert"] < about.rows]
    return [(prefix + name, row[name], row[step]) for name in METRICS for row in shown]


def _means(summary: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Average each curve's grid points that have unlabelled rows: ratios geometrically, and rates arithmetically."""
    rows = summary[summary["n_expert"] < summary["n_total"]].set_index("curve")
    with np.errstate(divide="ignore"):
        ratios = np.exp(np.log(rows[_RATIOS]).groupby("curve").mean())
    return ratios.join(rows[_RATES].groupby("curve").mean()).to_dict("index")
