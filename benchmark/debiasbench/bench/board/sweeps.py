"""Results against the values of a swept option, of a data set or of a method."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from debiasbench.bench.board import figures
from debiasbench.bench.board.details import figure_name
from debiasbench.bench.store.records import CaseFacts, CaseName
from debiasbench.bench.store.results import Results, at_grid_point
from debiasbench.core.adapters.option_text import split_outside_brackets
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.notes import spell
from debiasbench.core.records.estimate import Intervals
from debiasbench.render.blocks import Picture, Section
from debiasbench.render.plotting import Palette, palette


def sweep_sections(results: Results, colours: Palette, featured: Sequence[str]) -> list[Section]:
    """Return a section with a figure for each sweep, if there is any."""
    sweeps: list[Section] = []
    for intervals in results.intervals:
        sweeps += _dataset_sweeps(results, intervals, colours, featured)
        sweeps += _method_sweeps(results, intervals)
    return [Section("Results by option", sweeps, is_folded=True)] if sweeps else []


def _dataset_sweeps(
    results: Results, intervals: Intervals, colours: Palette, featured: Sequence[str]
) -> Iterator[Section]:
    """Draw a figure for each swept option of a data set, at each setting of its other options."""
    sweeps = defaultdict(list)
    for case, rows in _headline_rows(results, intervals):
        rows = rows[rows["method"].isin(featured)]
        for swept in case.sweeps:
            for option, value in swept.items():
                fixed = CaseName(case.dataset, _without_option(case.variant, option))
                title = results.titled(f"{fixed} by {option}", intervals)
                sweeps[title, option].append(rows.assign(value=_axis_value(value)))
    for (title, option), steps in sweeps.items():
        if len(steps) > 1:
            yield _sweep_section(pd.concat(steps), title, option, colours)


def _method_sweeps(results: Results, intervals: Intervals) -> Iterator[Section]:
    """Draw a figure for each swept option of a method and each case, with a line for each setting of the others."""
    options = dict.fromkeys(option for facts in results.methods.values() for option in facts.swept)
    for option in options:
        values = {}
        lines = {}
        for method, facts in results.methods.items():
            if option in facts.swept:
                values[method] = _axis_value(facts.swept[option])
                other_options = _without_option(method.partition(":")[2], option)
                lines[method] = f"{facts.name}:{other_options}".rstrip(":")
        for case, rows in _headline_rows(results, intervals):
            rows = rows[rows["method"].isin(values)]
            if len(rows):
                rows = rows.assign(value=rows["method"].map(values), method=rows["method"].map(lines))
                title = results.titled(f"{case.title} by {option}", intervals)
                yield _sweep_section(rows, title, option, palette(rows["method"]))


def _headline_rows(results: Results, intervals: Intervals) -> Iterator[tuple[CaseFacts, pd.DataFrame]]:
    """Yield each case with its metrics at the headline size, for uniform labelling and its first annotator."""
    for case in results.cases:
        if intervals in case.intervals:
            rows = at_grid_point(results.rows(case, intervals), case.headline)
            annotators = [*case.annotators[:1], "all", "none"]
            yield case, rows[(rows["design"] == UNIFORM) & rows["annotator"].isin(annotators)]


def _without_option(options: str, option: str) -> str:
    """Drop one option from a text such as "rows=500,accuracy=0.9"."""
    return ",".join(part for part in split_outside_brackets(options, ",") if part.partition("=")[0] != option)


def _axis_value(value: object) -> float | str:
    return value if isinstance(value, int | float) else spell(value)


def _sweep_section(rows: pd.DataFrame, title: str, option: str, colours: Palette) -> Section:
    sizes = rows["n_expert"].unique()
    size = f"{sizes[0]:,}" if len(sizes) == 1 else "the fewest"
    heading = f"{title}, with {size} expert labels"
    if pd.api.types.is_numeric_dtype(rows["value"]):
        rows = rows.sort_values("value", kind="stable")
    draw = partial(figures.draw_sweep, rows, option, heading, colours)
    return Section(title, [Picture(figure_name(title), heading, draw)])
