"""The rest of the leaderboard: each data set, its annotators, curves and coefficients."""

import re
from functools import partial

import pandas as pd

from debiasbench.defaults import UNIFORM
from debiasbench.experiments.cases import checksum
from debiasbench.experiments.ranking import MIN_COVERAGE
from debiasbench.experiments.records import CaseFacts
from debiasbench.experiments.results import Results, at_cell
from debiasbench.notes import series
from debiasbench.reports import figures
from debiasbench.reports.blocks import (
    Block,
    Picture,
    Row,
    Section,
    Table,
    Tabs,
    Text,
    number,
    percent,
    times,
)
from debiasbench.reports.facts import agreement_tables, describe_coders, describe_dropped
from debiasbench.reports.failures import failed_fits
from debiasbench.reports.plotting import Palette
from debiasbench.studies import study_of

_METHOD_CAPTION = (
    "Interval efficiency weighs an interval's width against its misses: at 2×, half the labels give as good an "
    "interval. It and the width are relative to expert-only with published intervals. Worst coverage is that of the "
    "worst term. Bias is in standard errors of the reference."
)


def file_name(*words: str) -> str:
    """A name that is safe on any file system, and distinct for distinct words."""
    return f"{re.sub(r'[^a-z0-9]+', '-', ' '.join(words).lower()).strip('-')[:80]}-{checksum(words)[:4]}.png"


def coefficient_figure(about: CaseFacts) -> str:
    """The name of the only figure that shows a data set's terms."""
    return file_name(about.title, "coefficients")


def case_section(about: CaseFacts, results: Results, colours: Palette) -> Section:
    views = []
    for intervals in about.intervals:
        for design, same_design in results.rows(about, intervals).groupby("design", sort=False):
            for annotator in about.annotators or ["none"]:
                own = same_design[same_design["annotator"].isin([annotator, "all", "none"])]
                name = results.titled(annotator if design == UNIFORM else f"{annotator}, {design} labelling", intervals)
                views.append(Section(name, _annotator_blocks(own, about, f"{about.title} · {name}", colours)))
    blocks: list[Block] = [*_facts(about), Tabs("Annotator", views)]
    blocks += [Text(describe_coders(own), lead="Coders:") for own in about.reliability]
    if about.agreement:
        blocks += agreement_tables(about.agreement, about.rows)
    rows = results.rows(about, about.intervals[0])
    title, uniform = about.title, at_cell(rows[rows["design"] == UNIFORM], about.headline)
    heading = f"{title}, with {about.headline[0]:,} expert labels"
    draw = partial(figures.mean_coefficients, uniform, about, heading, colours)
    blocks.append(Picture(coefficient_figure(about), f"Coefficients: {heading}", draw))
    caption = f"Means over the draws, with {about.intervals[0]} 95% intervals. The dashed line is the reference."
    blocks.append(Text(caption, is_aside=True))
    return Section(about.title, blocks)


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


def _annotator_blocks(rows: pd.DataFrame, about: CaseFacts, title: str, colours: Palette) -> list[Block]:
    blocks: list[Block] = []
    if panels := figures.curve_panels(rows, about):
        draw = partial(figures.curves, panels, about, title, colours)
        blocks.append(Picture(file_name(title), f"sRMSE and coverage: {title}", draw))
        blocks.append(Text("Bands show the 95% Monte Carlo error. The dotted line marks 95%.", is_aside=True))
    cell = about.headline
    size = f"with {cell[0]:,} expert labels among {cell[1]:,} rows"
    blocks += [_method_table(at_cell(rows, cell), size), _coefficient_table(at_cell(rows, cell), about, size)]
    return [*blocks, *failed_fits(rows)]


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
        ["Term", "Truth" if about.is_truth else "Reference", "Std. error", *rows["method"]],
        lines,
        caption="† Within two standard errors of zero, which inflates its sRMSE; an exact zero is left out." * has_weak,
    )
