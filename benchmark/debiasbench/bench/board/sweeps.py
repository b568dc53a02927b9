"""Results against the values of a swept option, of a data set or of a method."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from debiasbench.bench.board import figures
from debiasbench.bench.board.details import file_name
from debiasbench.bench.store.records import CaseFacts, CaseName
from debiasbench.bench.store.results import Results, at_grid_point
from debiasbench.core.adapters.option_text import split_outside_brackets
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.notes import spell
from debiasbench.core.records.estimate import Intervals
from debiasbench.render.blocks import Picture, Section
from debiasbench.render.plotting import Palette, palette


def sweep_sections(results: Results, colours: Palette, featured: Sequence[str]) -> list[Section]:
    return [
        section
        for intervals in results.intervals
        for section in (*_dataset_sweeps(results, intervals, colours, featured), *_method_sweeps(results, intervals))
    ]


def _headline_rows(results: Results, about: CaseFacts, intervals: Intervals) -> pd.DataFrame:
    rows = at_grid_point(results.rows(about, intervals), about.headline)
    return rows[(rows["design"] == UNIFORM) & rows["annotator"].isin([*about.annotators[:1], "all", "none"])]


def _without(variant: str, option: str) -> str:
    return ",".join(part for part in split_outside_brackets(variant, ",") if part.partition("=")[0] != option)


def _dataset_sweeps(results: Results, intervals: Intervals, colours: Palette, featured: Sequence[str]) -> list[Section]:
    """One figure for each option, and each setting of the other options."""
    groups: dict[tuple[str, str], list[pd.DataFrame]] = {}
    for about in (about for about in results.cases if intervals in about.intervals):
        rows = _headline_rows(results, about, intervals).loc[lambda own: own["method"].isin(featured)]
        for option, value in (item for swept in about.sweeps for item in swept.items()):
            title = results.titled(f"{CaseName(about.dataset, _without(about.variant, option))} by {option}", intervals)
            shown = value if isinstance(value, int | float) else spell(value)
            groups.setdefault((title, option), []).append(rows.assign(value=shown))
    return [_section(pd.concat(parts), *key, colours) for key, parts in groups.items() if len(parts) > 1]


def _method_sweeps(results: Results, intervals: Intervals) -> list[Section]:
    sections = []
    for option in dict.fromkeys(option for about in results.methods.values() for option in about.swept):
        swept = {title: about for title, about in results.methods.items() if option in about.swept}
        values = {t: v if isinstance(v := a.swept[option], int | float) else spell(v) for t, a in swept.items()}
        lines = {t: f"{a.name}:{_without(t.partition(':')[2], option)}".rstrip(":") for t, a in swept.items()}
        for about in (about for about in results.cases if intervals in about.intervals):
            rows = _headline_rows(results, about, intervals)
            if len(rows := rows[rows["method"].isin(swept)]):
                rows = rows.assign(value=rows["method"].map(values), method=rows["method"].map(lines))
                title = results.titled(f"{about.title} by {option}", intervals)
                sections.append(_section(rows, title, option, palette(rows["method"].unique())))
    return sections


def _section(rows: pd.DataFrame, title: str, option: str, colours: Palette) -> Section:
    sizes = rows["n_expert"].unique()
    heading = f"{title}, with {f'{sizes[0]:,}' if len(sizes) == 1 else 'the fewest'} expert labels"
    if pd.api.types.is_numeric_dtype(rows["value"]):
        rows = rows.sort_values("value", kind="stable")
    return Section(title, [Picture(file_name(title), heading, partial(figures.sweep, rows, option, heading, colours))])
