"""What travels in the leaderboard's page so that a reader can pick what to see: the numbers and a charting library."""

import gzip
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.bench.board.details import grid_lines, reference_name, without_silent_methods
from debiasbench.bench.board.naming import describe_intervals, track_title
from debiasbench.bench.board.ranking import MIN_COVERAGE
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import CONTENDER, GRID_POINT, Results

_METRICS = ["interval_efficiency", "coverage", "worst_coverage", "efficiency", "srmse", "bias", "width", "failure_rate"]


@cache
def charting_library() -> bytes:
    """Return plotly.js from the installed package. It is packed, to leave room for the numbers."""
    script = files("plotly") / "package_data" / "plotly.min.js"
    return gzip.compress(script.read_bytes(), compresslevel=4, mtime=0)


def without_library(page: str) -> str:
    """Return a page's own part, which does not change with the library's version."""
    return re.sub(r'<script id="library"[^>]*>[^<]*', "", page)


def explorer_data(results: Results, colours: Mapping[str, str], featured: Sequence[str]) -> dict[str, Any]:
    """Return the data that templates/leaderboard.js reads."""
    metrics = without_silent_methods(results.shown)
    names = list(dict.fromkeys(metrics[CONTENDER].to_numpy().ravel()))
    by_case = metrics.groupby("case")
    cases = [
        {
            "title": case.title,
            "track": track_title(case.track, case.data),
            "annotators": case.annotators,
            "headline": case.headline,
            "curves": grid_lines(case),
            "reference": reference_name(case),
            "terms": list(
                zip(case.terms, _three_digits(case.reference), _three_digits(case.reference_se), strict=True)
            ),
            "rows": _packed_rows(by_case.get_group(case.title), case, names),
        }
        for case in results.cases
    ]
    return {
        "names": names,
        "columns": [*CONTENDER, *GRID_POINT, *_METRICS, "terms"],
        "cases": cases,
        "intervals": [[kind, describe_intervals(kind, results)] for kind in results.intervals],
        "colours": colours,
        "featured": featured,
        "line": MIN_COVERAGE,
    }


def _packed_rows(metrics: pd.DataFrame, case: CaseFacts, names: list[str]) -> list[list[Any]]:
    """Write each row as a list: its contender by places in `names`, its sizes, its metrics and each term's sRMSE."""
    sizes = np.abs(np.where(case.reference, case.reference, np.nan))  # A coefficient of zero has no sRMSE.
    parts = [metrics[columns].to_numpy().tolist() for columns in (CONTENDER, GRID_POINT, _METRICS)]
    return [
        [*map(names.index, contender), *point, *_three_digits(values), _three_digits(rmse / sizes)]
        for contender, point, values, rmse in zip(*parts, metrics["term_rmse"], strict=True)
    ]


def _three_digits(values: Iterable[float]) -> list[float | None]:
    return [float(f"{value:.3g}") if math.isfinite(value) else None for value in values]
