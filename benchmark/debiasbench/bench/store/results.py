"""A run's metrics and what they are about: everything that reports and MLflow need."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from debiasbench.bench.store.folder import METRICS_FILE
from debiasbench.bench.store.records import INTERVALS, CaseFacts, CaseName, Manifest, MethodFacts
from debiasbench.bench.store.sealing import write_sealed
from debiasbench.core.defaults import UNIFORM, YARDSTICK
from debiasbench.core.files import atomic
from debiasbench.core.records.estimate import Intervals

# The columns that identify a row of the metrics.
CASE = ["dataset", "variant"]
GRID_POINT = ["n_expert", "n_total"]
_ESTIMATOR = ["design", "annotator", "method"]
CONTENDER = [*_ESTIMATOR, "intervals"]

# The columns that hold its numbers. Each of the last has one for every term, and is stored as `term_NAME`.
_MAIN_METRICS = ["srmse", "srmse_se", "bias", "efficiency", "coverage", "width", "failure_rate", "seconds"]
INTERVAL_METRICS = ["interval_efficiency", "worst_coverage"]
METRICS = _MAIN_METRICS + INTERVAL_METRICS
TERM_METRICS = ["estimate", "rmse", "std_error", "ci_low", "ci_high", "coverage", "interval_score"]
# A partly labelled table also has the mean width of the intervals in each of its first repetitions.
RESAMPLED_WIDTHS = "resampled_widths"

ROUNDING = 1e-3  # The relative gap that another processor's rounding may leave in a stored figure.


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    metrics: pd.DataFrame  # one row per case, contender and grid point, with the yardstick's among them

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def cases(self) -> list[CaseFacts]:
        return self.manifest.datasets

    @property
    def methods(self) -> dict[str, MethodFacts]:
        return self.manifest.methods

    @property
    def intervals(self) -> list[Intervals]:
        """The kinds of interval that were asked for."""
        return intervals_of(self.cases)

    @property
    def checksum(self) -> str:
        """A checksum of the metrics, without the timings and without an interval metric that is blank throughout."""
        blank = [name for name in INTERVAL_METRICS if self.metrics[name].isna().all()]
        numbers = self.metrics[METRICS].drop(columns=["seconds", *blank]).to_numpy(float)
        return hashlib.sha256(np.nan_to_num(numbers, nan=-1).tobytes()).hexdigest()

    @cached_property
    def shown(self) -> pd.DataFrame:
        """The metrics that reports show. The yardstick is among them only where published intervals were asked for."""
        asked = [(*about.case, kind) for about in self.cases for kind in about.intervals]
        is_asked = pd.MultiIndex.from_frame(self.metrics[[*CASE, "intervals"]]).isin(asked)
        shown = self.metrics[is_asked]
        return shown.assign(case=[str(CaseName(*case)) for case in shown[CASE].to_numpy()])

    def rows(self, about: CaseFacts, intervals: Intervals) -> pd.DataFrame:
        """Return the shown metrics of one case and kind of interval."""
        shown = self.shown
        return shown[(shown["case"] == about.title) & (shown["intervals"] == intervals)]

    def titled(self, title: str, intervals: Intervals) -> str:
        """Return a title that also names its kind of interval, if these results have both."""
        return f"{title}, {intervals} intervals" if len(self.intervals) > 1 else title

    def beside_yardstick(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return these rows of the metrics with the yardstick's results on the same draws, such as `expert_loss`."""
        names = ["loss", "score", "failure_rate", "term_interval_score", RESAMPLED_WIDTHS]
        yardstick = self.metrics[is_yardstick(self.metrics)].reindex(columns=CASE + GRID_POINT + names)
        rows = rows.reindex(columns=rows.columns.union([RESAMPLED_WIDTHS], sort=False))
        yardstick = yardstick.rename(columns={name: f"expert_{name}" for name in names})
        return rows.merge(yardstick, on=CASE + GRID_POINT)

    def inconsistent(self) -> pd.DataFrame:
        """Return the rows whose efficiencies do not follow from their losses and interval scores."""
        paired = self.beside_yardstick(self.metrics).dropna(subset="efficiency")

        def gain(name: str) -> pd.Series:
            return paired[f"expert_{name}"].map(np.sum) / paired[name].map(np.sum)

        with np.errstate(all="ignore"):
            follows = np.isclose(paired["efficiency"], gain("loss"))
            follows &= np.isclose(paired["interval_efficiency"], gain("score") ** 2, equal_nan=True)
        return paired[~follows]

    def contains(self, other: "Results") -> bool:
        """Return whether every fit of the other run is among these."""
        identity = ["key", *GRID_POINT]
        both = other.metrics.merge(self.metrics.drop_duplicates(identity), "left", identity, suffixes=("", "_here"))
        return bool((both["repetitions_here"] >= both["repetitions"]).all())

    def summary(self) -> pd.DataFrame:
        """Return summary.csv: one row per experiment, case, contender and grid point."""
        points = []
        for about in self.cases:
            for experiment, grid in about.experiments.items():
                points += [(experiment, about.track, *about.case, *point) for point in grid]
        places = ["experiment", "track", *CASE]
        summary = self.shown.merge(pd.DataFrame(points, columns=places + GRID_POINT), on=CASE + GRID_POINT)
        summary = summary.sort_values("experiment", kind="stable", ignore_index=True)
        summary["expert_share"] = summary["n_expert"] / summary["n_total"]
        # Programs may read the columns by position, so their order is fixed.
        sizes = [*GRID_POINT, "expert_share", "repetitions"]
        return summary[[*places, *_ESTIMATOR, *sizes, *_MAIN_METRICS, "intervals", *INTERVAL_METRICS]]

    def coefficients(self) -> pd.DataFrame:
        """Return coefficients.csv: one row per case, contender, grid point and term, over the fits that succeeded."""
        references = pd.DataFrame(
            [(*about.case, about.terms, about.reference, about.reference_se) for about in self.cases],
            columns=[*CASE, "term", "reference", "reference_se"],
        )
        numbers = ["reference", "reference_se", *(f"term_{name}" for name in TERM_METRICS)]
        rows = self.shown.merge(references, on=CASE)[[*CASE, *CONTENDER, *GRID_POINT, "term", *numbers]]
        rows = rows.explode(["term", *numbers], ignore_index=True).astype(dict.fromkeys(numbers, float))
        rows.insert(len(rows.columns) - 2, "intervals", rows.pop("intervals"))  # It stands before the interval score.
        return rows.rename(columns=lambda name: name.removeprefix("term_"))

    def write(self, folder: Path) -> None:
        table = pa.Table.from_pandas(self.metrics, preserve_index=False)
        with atomic(folder / METRICS_FILE) as partial:
            write_sealed(partial, table, "zstd", manifest=json.loads(self.manifest.to_json()))


def intervals_of(cases: Sequence[CaseFacts]) -> list[Intervals]:
    """Return the kinds of interval that any of the cases has."""
    return [kind for kind in INTERVALS if any(kind in about.intervals for about in cases)]


def at_grid_point(rows: pd.DataFrame, point: Sequence[int]) -> pd.DataFrame:
    n_expert, n_total = point
    return rows[(rows["n_expert"] == n_expert) & (rows["n_total"] == n_total)]


def is_yardstick(rows: pd.DataFrame) -> pd.Series:
    """Return which rows of the metrics all others are measured against. It also takes a single row."""
    return (rows["method"] == YARDSTICK) & (rows["design"] == UNIFORM) & (rows["intervals"] == "published")


def resampling_note(about: CaseFacts) -> str:
    return (
        f"Only {about.expert_rows:,} of the {about.rows:,} rows have an expert label, so each draw resamples "
        "those with replacement up to the table's full size, and their own fit serves as the reference."
    )


def not_applicable(cases: Sequence[CaseFacts]) -> list[str]:
    """Return one sentence for each method or sampler that was skipped, and each reason."""
    skipped_in = defaultdict(list)
    for about in cases:
        for skipped in about.not_applicable:
            skipped_in[skipped.subject, skipped.reason].append(about)
    return [
        f"{subject} is not applicable {_where(some, cases)}: it {reason}."
        for (subject, reason), some in skipped_in.items()
    ]


def _where(some: Sequence[CaseFacts], cases: Sequence[CaseFacts]) -> str:
    """Name some of the cases as briefly as possible."""
    if len(some) == len(cases):
        return "here"
    datasets = dict.fromkeys(about.dataset for about in some)
    if all(about in some for about in cases if about.dataset in datasets):
        return f"to {', '.join(datasets)}"
    return f"to {', '.join(about.title for about in some)}"
