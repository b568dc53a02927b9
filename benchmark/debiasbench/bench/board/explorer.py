"""The leaderboard's page, on which a reader picks what to see. The numbers and the charting library travel in it."""

import gzip
import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from debiasbench.bench.board.details import curves_of, reference_name, without_silent_methods
from debiasbench.bench.board.naming import describe_intervals, track_title
from debiasbench.bench.board.ranking import MIN_COVERAGE
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import ARM, GRID_POINT, Results

_VALUES = "interval_efficiency", "coverage", "worst_coverage", "efficiency", "srmse", "bias", "width", "failure_rate"


@cache
def charting_library() -> bytes:
    """plotly.js, from the installed package. Packed, it leaves room for the numbers."""
    return gzip.compress((files("plotly") / "package_data" / "plotly.min.js").read_bytes(), compresslevel=4, mtime=0)


def without_library(page: str) -> str:
    """A page's own part, which does not change with the library's version."""
    return re.sub(r'<script id="library"[^>]*>[^<]*', "", page)


def explorer_data(results: Results, colours: Mapping[str, str], featured: Sequence[str]) -> dict[str, Any]:
    """A row lists its arm by places in `names`, its sizes, its metrics, and last each term's sRMSE."""
    shown = without_silent_methods(results.shown)
    names = {name: i for i, name in enumerate(dict.fromkeys(shown[ARM].to_numpy().ravel()))}
    rows = dict(list(shown.groupby("case")))

    def listed(about: CaseFacts) -> list[list[Any]]:
        own, reference = rows[about.title], np.abs(np.where(about.reference, about.reference, np.nan))
        columns = (
            own[ARM].to_numpy(),
            own[GRID_POINT].to_numpy().tolist(),
            own[list(_VALUES)].to_numpy(),
            own["term_rmse"],
        )
        return [
            [*(names[name] for name in arm), *cell, *_rounded(values), _rounded(errors / reference)]
            for arm, cell, values, errors in zip(*columns, strict=True)
        ]

    cases = [
        {
            "title": about.title,
            "track": track_title(about.track, about.data),
            "annotators": about.annotators,
            "headline": about.headline,
            "curves": curves_of(about),
            "reference": reference_name(about),
            "terms": list(zip(about.terms, _rounded(about.reference), _rounded(about.reference_se), strict=True)),
            "rows": listed(about),
        }
        for about in results.cases
    ]
    return {
        "names": list(names),
        "columns": [*ARM, *GRID_POINT, *_VALUES, "terms"],
        "cases": cases,
        "intervals": [[kind, describe_intervals(kind, results)] for kind in results.intervals],
        "colours": colours,
        "featured": featured,
        "line": MIN_COVERAGE,
    }


def _rounded(values: Any) -> list[float | None]:
    return [float(f"{value:.3g}") if math.isfinite(value) else None for value in np.asarray(values).tolist()]
