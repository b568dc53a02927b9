"""What the leaderboard shows of each data set: its source and annotators, and its curves and coefficients."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from debiasbench.bench.board import figures
from debiasbench.bench.board.failures import failed_fits
from debiasbench.bench.board.naming import coverage_cell
from debiasbench.bench.store.checksums import checksum
from debiasbench.bench.store.records import CaseFacts, GridPoint
from debiasbench.bench.store.results import GRID_POINT, Results, at_grid_point
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.notes import series
from debiasbench.questions.studies import study_of
from debiasbench.render.agreement import agreement_tables, describe_coders, describe_dropped
from debiasbench.render.blocks import Block, Picture, Row, Section, Table, Text, number, percent, times
from debiasbench.render.plotting import Palette


class GridLine(NamedTuple):
    """The grid points along which one of n and N varies while the other is fixed."""

    heading: str
    varying: str  # It is "n_expert" or "n_total".
    points: list[GridPoint]


def grid_lines(case: CaseFacts) -> list[GridLine]:
    lines = []
    for experiment, points in case.experiments.items():
        if experiment == "expert-share":
            lines.append(GridLine(f"More expert labels, N = {case.rows:,}", "n_expert", points))
        else:
            for n in dict.fromkeys(point.n_expert for point in points):
                same_n = [point for point in points if point.n_expert == n]
                lines.append(GridLine(f"More LLM labels, n = {n:,}", "n_total", same_n))
    return lines


def figure_name(*words: str) -> str:
    """Make a file name that is safe on any file system, and distinct for distinct words."""
    slug = re.sub(r"[^a-z0-9]+", "-", " ".join(words).lower()).strip("-")
    return f"{slug[:80]}-{checksum(words)[:4]}.png"


def coefficient_figure(case: CaseFacts) -> str:
    """Return the name of the only figure that shows a data set's terms."""
    return figure_name(case.title, "coefficients")


def reference_name(case: CaseFacts) -> str:
    """Only a simulation knows the truth. A real table's fit is an estimate, also where draws resample it."""
    return "Truth" if case.is_truth and case.provenance.simulated and case.expert_rows == case.rows else "Reference"


def without_silent_methods(metrics: pd.DataFrame) -> pd.DataFrame:
    """Blank the efficiencies of a method that never answered, which was merely charged the yardstick's losses."""
    return metrics.assign(**metrics[["efficiency", "interval_efficiency"]].mask(metrics["failure_rate"] == 1))


def case_description(case: CaseFacts, results: Results) -> list[Block]:
    """Describe a case: its data, its model, its annotators' agreement with the experts, and the fits that failed."""
    provenance = case.provenance
    sources = {
        "Gold": provenance.gold,
        "Annotators": provenance.annotators,
        "Source": case.citation,
        "Licence": provenance.licence,
    }
    credits = " ".join(f"{name}: {source}." for name, source in sources.items() if source)
    coders = [Text(describe_coders(reliability), lead="Coders:") for reliability in case.reliability]
    return [
        Text(case.summary, lead="Simulated data." if provenance.simulated else ""),
        Text(_describe_question(case), lead="Model:"),
        Text(credits, is_aside=True),
        *coders,
        *agreement_tables(case.agreement, case.rows),
        *failed_fits(results.rows(case, case.intervals[0])),
    ]


def _describe_question(case: CaseFacts) -> str:
    question = case.question
    study = study_of(question)
    parts = [f"{question.model}, {question.formula}, on {case.rows:,} {study.unit}{study.describe(question)}"]
    if question.cluster:
        parts.append(f"clustered by {series(list(filter(None, [question.cluster, question.second_cluster])))}")
    if question.subset:
        parts.append(f"on the rows where {question.subset}")
    if question.weights:
        parts.append(f"weighted by {question.weights}")
    if question.unit:
        parts.append(f"by {question.unit}")
    if case.dropped:
        parts.append(f"dropped {describe_dropped(case.dropped)}")
    return "; ".join(parts) + "."


def case_results(case: CaseFacts, results: Results, colours: Palette, featured: Sequence[str]) -> list[Block]:
    """Lay out a case's results for its first kind of interval: its coefficients, then each annotator's section.

    The figures draw only the featured methods, and the tables hold all.
    """
    intervals = case.intervals[0]
    metrics = without_silent_methods(results.rows(case, intervals))
    metrics = metrics.assign(is_featured=metrics["method"].isin(featured))

    sections = []
    for design, of_design in metrics.groupby("design", sort=False):
        has_curve = design in case.designs and len(of_design.drop_duplicates(GRID_POINT)) > 1
        if design != case.designs[0] and not has_curve:  # A single point is shown in the table of samplers.
            continue
        for annotator in case.annotators or ["none"]:
            # A method that takes all annotators, or none, stands beside each annotator's methods.
            rows = of_design[of_design["annotator"].isin([annotator, "all", "none"])]
            name = annotator if design == UNIFORM else f"{annotator}, {design} labelling"
            curves = _curve_blocks(rows, case, f"{case.title} · {name}", colours)
            sections.append(Section(results.titled(name, intervals), [*curves, *_headline_tables(rows, case)]))

    caption = f"Means over the draws, with {intervals} 95% intervals. The dashed line is the reference."
    return [_coefficient_picture(metrics, case, colours), Text(caption, is_aside=True), *sections]


def _coefficient_picture(metrics: pd.DataFrame, case: CaseFacts, colours: Palette) -> Picture:
    rows = at_grid_point(metrics[metrics["is_featured"] & (metrics["design"] == UNIFORM)], case.headline)
    rows = rows.assign(term=[case.terms] * len(rows), reference=[case.reference] * len(rows))
    per_term = ["term", "reference", "term_estimate", "term_ci_low", "term_ci_high"]
    records = rows[["method", "annotator", *per_term]].explode(per_term, ignore_index=True)
    records = records.rename(columns=lambda name: name.removeprefix("term_"))
    heading = f"{case.title}, with {case.headline[0]:,} expert labels"
    draw = partial(figures.draw_coefficients, records, heading, colours)
    return Picture(coefficient_figure(case), f"Coefficients: {heading}", draw)


def _curve_blocks(metrics: pd.DataFrame, case: CaseFacts, title: str, colours: Palette) -> list[Block]:
    """Return the figure of the curves with its caption, unless no line of the grid has two points."""
    panels = []
    for heading, varying, grid_points in grid_lines(case):
        points = metrics[metrics["is_featured"]].merge(pd.DataFrame(grid_points, columns=GRID_POINT))
        if points[varying].nunique() > 1:
            # With the whole data set labelled the error is zero, which a log axis cannot show.
            points = points[case.is_truth | (points["n_expert"] < case.rows)]
            panels.append(figures.CurvePanel(heading, varying, points))
    if not panels:
        return []
    draw = partial(figures.draw_curves, panels, title, colours)
    return [
        Picture(figure_name(title), f"sRMSE and coverage: {title}", draw),
        Text("Bands show the 95% Monte Carlo error. The dotted line marks 95%.", is_aside=True),
    ]


def _headline_tables(metrics: pd.DataFrame, case: CaseFacts) -> list[Table]:
    n_expert, n_total = case.headline
    size = f"with {n_expert:,} expert labels among {n_total:,} rows"
    rows = at_grid_point(metrics, case.headline)
    return [_method_table(rows, size), _coefficient_table(rows, case, size)]


def _method_table(metrics: pd.DataFrame, size: str) -> Table:
    rows = []
    for row in metrics.itertuples():
        efficiencies = [times(row.efficiency), times(row.interval_efficiency)]
        errors = [number(row.srmse), number(row.bias, 2)]
        intervals = [coverage_cell(row.coverage), coverage_cell(row.worst_coverage), times(row.width)]
        rows.append(Row([row.method, *efficiencies, *errors, *intervals, percent(row.failure_rate)]))
    columns = ["Method", "Efficiency", "Interval efficiency", "sRMSE", "Bias"]
    columns += ["Coverage", "Worst coverage", "Interval width", "Failed fits"]
    caption = "Bias is in standard errors of the reference. The width is relative to expert-only as published."
    return Table(f"Methods {size}", columns, rows, caption)


def _coefficient_table(metrics: pd.DataFrame, case: CaseFacts, size: str) -> Table:
    rows = []
    caption = ""
    for place, term in enumerate(case.terms):
        reference = case.reference[place]
        std_error = case.reference_se[place]
        if abs(reference) < 2 * std_error:
            term += " †"
            caption = "† Within two standard errors of zero, which inflates its sRMSE; an exact zero is left out."
        srmses = [number(rmse[place] / abs(reference) if reference else None) for rmse in metrics["term_rmse"]]
        rows.append(Row([term, number(reference), number(std_error), *srmses]))
    columns = ["Term", reference_name(case), "Std. error", *metrics["method"]]
    return Table(f"sRMSE of each coefficient, {size}", columns, rows, caption)
