"""The rest of the leaderboard: each data set, its annotators, curves and coefficients."""

import re
from collections.abc import Sequence
from functools import partial

import pandas as pd

from debiasbench.bench.board import figures
from debiasbench.bench.board.failures import failed_fits
from debiasbench.bench.board.ranking import MIN_COVERAGE
from debiasbench.bench.store.checksums import checksum
from debiasbench.bench.store.records import CaseFacts, GridPoint
from debiasbench.bench.store.results import GRID_POINT, Results, at_grid_point
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.notes import series
from debiasbench.questions.studies import study_of
from debiasbench.render.agreement import agreement_tables, describe_coders, describe_dropped
from debiasbench.render.blocks import Block, Parts, Picture, Row, Section, Table, Text, number, percent, times
from debiasbench.render.plotting import Palette

Curve = tuple[str, str, list[GridPoint]]  # a heading, the size that varies, and the grid points

_METHOD_CAPTION = "Bias is in standard errors of the reference. The width is relative to expert-only as published."


def file_name(*words: str) -> str:
    """A name that is safe on any file system, and distinct for distinct words."""
    return f"{re.sub(r'[^a-z0-9]+', '-', ' '.join(words).lower()).strip('-')[:80]}-{checksum(words)[:4]}.png"


def coefficient_figure(about: CaseFacts) -> str:
    """The name of the only figure that shows a data set's terms."""
    return file_name(about.title, "coefficients")


def curves_of(about: CaseFacts) -> list[Curve]:
    curves: list[Curve] = []
    for experiment, cells in about.experiments.items():
        if experiment == "expert-share":
            curves.append((f"More expert labels, N = {about.rows:,}", "n_expert", cells))
        else:
            for n in dict.fromkeys(cell.n_expert for cell in cells):
                curves.append((f"More LLM labels, n = {n:,}", "n_total", [c for c in cells if c.n_expert == n]))
    return curves


def reference_name(about: CaseFacts) -> str:
    """Only a simulation knows the truth. A real table's fit is an estimate, also where draws resample it."""
    return "Truth" if about.is_truth and about.provenance.simulated and about.expert_rows == about.rows else "Reference"


def without_silent_methods(rows: pd.DataFrame) -> pd.DataFrame:
    """A method that never answered is charged the yardstick's losses, but has no efficiency to show."""
    return rows.assign(**rows[["efficiency", "interval_efficiency"]].mask(rows["failure_rate"] == 1))


def case_facts(about: CaseFacts, results: Results) -> Section:
    blocks: list[Block] = [*_facts(about), *(Text(describe_coders(own), lead="Coders:") for own in about.reliability)]
    if about.agreement:
        blocks += agreement_tables(about.agreement, about.rows)
    return Section(about.title, [*blocks, *failed_fits(results.rows(about, about.intervals[0]))])


def case_section(about: CaseFacts, results: Results, colours: Palette, featured: Sequence[str]) -> Section:
    """For its first kind of interval. The figures draw only the featured methods, and the tables hold all."""
    rows, views = without_silent_methods(results.rows(about, about.intervals[0])), []
    for design, same_design in rows.groupby("design", sort=False):
        if design == about.designs[0] or (design in about.designs and len(same_design.drop_duplicates(GRID_POINT)) > 1):
            for annotator in about.annotators or ["none"]:
                own = same_design[same_design["annotator"].isin([annotator, "all", "none"])]
                name = annotator if design == UNIFORM else f"{annotator}, {design} labelling"
                blocks = _annotator_blocks(own, about, f"{about.title} · {name}", colours, featured)
                views.append(Section(results.titled(name, about.intervals[0]), blocks))
    uniform = at_grid_point(rows[(rows["design"] == UNIFORM) & rows["method"].isin(featured)], about.headline)
    heading = f"{about.title}, with {about.headline[0]:,} expert labels"
    draw = partial(figures.mean_coefficients, uniform, about, heading, colours)
    picture = Picture(coefficient_figure(about), f"Coefficients: {heading}", draw)
    caption = f"Means over the draws, with {about.intervals[0]} 95% intervals. The dashed line is the reference."
    facts = case_facts(about, results).blocks
    return Section(about.title, [*facts, picture, Text(caption, is_aside=True), Parts("Annotator", views)])


def _facts(about: CaseFacts) -> list[Text]:
    question, provenance = about.question, about.provenance
    study = study_of(question)
    model = f"{question.model}, {question.formula}, on {about.rows:,} {study.unit}{study.describe(question)}"
    if question.cluster:
        model += f"; clustered by {series([question.cluster, *filter(None, [question.second_cluster])])}"
    model += f"; weighted by {question.weights}" * bool(question.weights) + f"; by {question.unit}" * bool(
        question.unit
    )
    if about.dropped:
        model += f"; dropped {describe_dropped(about.dropped)}"
    source = {
        "Gold": provenance.gold,
        "Annotators": provenance.annotators,
        "Source": about.citation,
        "Licence": provenance.licence,
    }
    return [
        Text(about.summary, lead="Simulated data." if provenance.simulated else ""),
        Text(f"{model}.", lead="Model:"),
        Text(" ".join(f"{key}: {value}." for key, value in source.items() if value), is_aside=True),
    ]


def _annotator_blocks(
    rows: pd.DataFrame, about: CaseFacts, title: str, colours: Palette, featured: Sequence[str]
) -> list[Block]:
    blocks: list[Block] = []
    drawn = rows[rows["method"].isin(featured)]
    panels = [
        (heading, x, drawn.merge(pd.DataFrame(cells, columns=GRID_POINT))) for heading, x, cells in curves_of(about)
    ]
    if panels := [(heading, x, points) for heading, x, points in panels if points[x].nunique() > 1]:
        draw = partial(figures.curves, panels, about, title, colours)
        blocks.append(Picture(file_name(title), f"sRMSE and coverage: {title}", draw))
        blocks.append(Text("Bands show the 95% Monte Carlo error. The dotted line marks 95%.", is_aside=True))
    cell = about.headline
    size = f"with {cell[0]:,} expert labels among {cell[1]:,} rows"
    return [
        *blocks,
        _method_table(at_grid_point(rows, cell), size),
        _coefficient_table(at_grid_point(rows, cell), about, size),
    ]


def _method_table(rows: pd.DataFrame, size: str) -> Table:
    return Table(
        f"Methods {size}",
        [
            "Method",
            "Efficiency",
            "Interval efficiency",
            "sRMSE",
            "Bias",
            "Coverage",
            "Worst coverage",
            "Interval width",
            "Failed fits",
        ],
        [
            Row(
                [
                    row.method,
                    times(row.efficiency),
                    times(row.interval_efficiency),
                    number(row.srmse),
                    number(row.bias, 2),
                    percent(row.coverage, is_bad=row.coverage < MIN_COVERAGE),
                    percent(row.worst_coverage, is_bad=row.worst_coverage < MIN_COVERAGE),
                    times(row.width),
                    percent(row.failure_rate),
                ]
            )
            for row in rows.itertuples()
        ],
        caption=_METHOD_CAPTION,
    )


def _coefficient_table(rows: pd.DataFrame, about: CaseFacts, size: str) -> Table:
    lines, has_weak = [], False
    for i, (term, value, error) in enumerate(zip(about.terms, about.reference, about.reference_se, strict=True)):
        has_weak |= (is_weak := abs(value) < 2 * error)
        relative = [number(rmse[i] / abs(value) if value else None) for rmse in rows["term_rmse"]]
        lines.append(Row([f"{term} †" if is_weak else term, number(value), number(error), *relative]))
    return Table(
        f"sRMSE of each coefficient, {size}",
        ["Term", reference_name(about), "Std. error", *rows["method"]],
        lines,
        caption="† Within two standard errors of zero, which inflates its sRMSE; an exact zero is left out." * has_weak,
    )
