"""The ranking: by interval efficiency, with ties where its error cannot separate two methods.

A point is one row of the metrics: a method and annotator, on one case, at one n and N. Each point is compared with the
yardstick on the same draws, and a method's figure is the mean over its points that `averaging` defines.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from debiasbench.bench.board.averaging import Ratio, geometric_mean, point_weights, weighted_mean
from debiasbench.bench.store.records import UNREPEATABLE, CaseFacts, MethodFacts
from debiasbench.bench.store.results import GRID_POINT, RESAMPLED_WIDTHS, Results
from debiasbench.bench.store.upgrade import RETIRED_TRACKS
from debiasbench.core.defaults import UNIFORM, YARDSTICK
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.estimate import Intervals

MIN_COVERAGE = 0.9  # A method that covers less is below the line.
_MOST_LOW_TERMS = 0.1  # So is one with more than this share of its terms clearly under that coverage.
_MOST_FAILURES = 0.5  # A grid point is ranked only if the yardstick fails on at most this share of its draws.
_WILD = 3  # A block's interval score counts as at most this many times the blocks' upper quartile.
_SMALLEST_RATIO = 1e-12  # Of a method's loss to the yardstick's, so that a loss of zero has a logarithm.

# These are the tracks' titles, in the order of their boards.
TRACKS = {
    "shares": "A share",
    "binary": "Binary label as outcome",
    "numeric": "Number or rating as outcome",
    **RETIRED_TRACKS,
    "multi-class": "Several classes as outcome",
    "regressor": "Label as regressor",
    "experiment": "Randomised experiment",
}

Measure = Literal["interval_efficiency", "efficiency"]


@dataclass(frozen=True)
class Standing:
    """One method's figures and place on a board."""

    method: str  # Its name in the report.
    title: str  # Its name for --method.
    facts: MethodFacts
    combines: bool  # Whether it sees all annotators at once.
    merit: Ratio  # The board's measure, which sets the rank.
    interval_efficiency: Ratio
    efficiency: Ratio
    median_efficiency: float
    coverage: float
    worst_coverage: float
    srmse: float
    failure_rate: float
    fault: str  # Why it is below the line, if it is.
    is_complete: bool  # Whether it ran at all of the board's grid points.
    rank: int | None = None
    tied: bool = False

    @property
    def is_sound(self) -> bool:
        """Whether it is above the line, and nothing else is known against it."""
        return not self.fault and self.facts.is_safe

    @property
    def is_advisable(self) -> bool:
        return self.is_sound and self.rank is not None


@dataclass(frozen=True)
class Board:
    """The methods of one track, labelling design and kind of interval, on one kind of data."""

    track: str
    design: str
    intervals: Intervals
    data: str  # It is "real", "simulated", or a user's "own".
    cases: list[CaseFacts]
    points: pd.DataFrame  # These are rows of `ranked_points`.
    methods: Mapping[str, MethodFacts]

    @cached_property
    def measure(self) -> Measure:
        """What sets the rank: interval efficiency, unless the results were stored without interval scores."""
        has_scores = not np.isnan(self._log_ratios["interval_efficiency"][:, 0]).any()
        return "interval_efficiency" if has_scores else "efficiency"

    def ratio(self, method: str, cases: Collection[str] | None = None, measure: Measure | None = None) -> Ratio:
        """Return a method's efficiency over the yardstick's, as the geometric mean over its points on these cases.

        It is NaN if the method gave no answer there.
        """
        rows = self._rows(method, cases)
        log_ratios = self._log_ratios[measure or self.measure]
        if (self._columns["failure_rate"][rows] < 1).any():
            means = weighted_mean(log_ratios[rows], self._weights[rows])
            log_widths = weighted_mean(self._log_widths[rows], self._weights[rows])
        else:
            means = np.full(log_ratios.shape[1], np.nan)
            log_widths = np.full(self._log_widths.shape[1], np.nan)
        return Ratio(means[0], means[1:], -2 * log_widths)

    def advantage(self, method: str, rival: str, cases: Iterable[str] | None = None) -> Ratio:
        """Return one method's ratio over another's, on those of the cases on which both ran."""
        shared = self.cases_of(method) & self.cases_of(rival)
        if cases is not None:
            shared &= set(cases)
        return self.ratio(method, shared) / self.ratio(rival, shared)

    def cases_of(self, method: str) -> set[str]:
        """Return the titles of the cases on which a method ran."""
        return set(self._columns["case"][self._rows(method)])

    @cached_property
    def standings(self) -> list[Standing]:
        """Every method, in the order of the board's table, and by merit within each of its parts.

        Only methods that ran at all grid points have a rank. Above the line, a method that is biased by design has
        none either.
        """
        standings = [self._standing(method) for method in self.points["method"].unique()]
        standings.sort(key=lambda standing: -np.nan_to_num(standing.merit.log, nan=-np.inf))
        parts = defaultdict(list)
        for standing in standings:
            if standing.fault:
                part = "faulty" if standing.is_complete else "faulty and incomplete"
            elif standing.facts.biased:
                part = "biased"
            else:
                part = "sound" if standing.is_complete else "incomplete"
            parts[part].append(standing)
        return [
            *_with_ranks(parts["sound"], first=1),
            *parts["incomplete"],
            *parts["biased"],
            *_with_ranks(parts["faulty"], first=len(parts["sound"]) + 1),
            *parts["faulty and incomplete"],
        ]

    def _standing(self, method: str) -> Standing:
        rows = self._rows(method)
        points = {name: column[rows] for name, column in self._columns.items()}
        weights = self._weights[rows]
        facts = self.methods[points["short_name"][0]]
        coverage = float(weighted_mean(points["coverage"], weights))
        term_coverages, n_draws = _term_coverages(points)
        margins = 2 * np.sqrt(term_coverages * (1 - term_coverages) / n_draws)

        fault = ""
        if any(UNREPEATABLE in failures for failures in points["failures"]):
            fault = "its answers depend on its earlier fits"
        elif coverage < MIN_COVERAGE:
            fault = f"its intervals cover less than {MIN_COVERAGE:.0%}"
        elif np.mean(term_coverages + margins < MIN_COVERAGE) > _MOST_LOW_TERMS:
            fault = f"over a tenth of its terms are clearly covered less than {MIN_COVERAGE:.0%}"
        elif "consistency" in facts.known_failures:
            fault = "it fails the consistency check"

        efficiency = self.ratio(method, measure="efficiency")
        median = float(np.exp(weighted_mean(self._median_log_ratios[rows], weights)))
        return Standing(
            method=method,
            title=points["title"][0],
            facts=facts,
            combines=points["annotator"][0] == "all",
            merit=self.ratio(method),
            interval_efficiency=self.ratio(method, measure="interval_efficiency"),
            efficiency=efficiency,
            median_efficiency=median if np.isfinite(efficiency.log) else np.nan,
            coverage=coverage,
            worst_coverage=float(term_coverages.min()),
            srmse=geometric_mean(points["srmse"], weights),
            failure_rate=float(weighted_mean(points["failure_rate"], weights)),
            fault=fault,
            is_complete=set(points["grid_point"]) == set(self._columns["grid_point"]),
        )

    def _rows(self, method: str, cases: Collection[str] | None = None) -> Ints:
        """Return the places of a method's points, on these cases or on all."""
        rows = np.flatnonzero(self._columns["method"] == method)
        if cases is None:
            return rows
        return rows[[case in cases for case in self._columns["case"][rows]]]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        """The points as arrays. A page takes thousands of subsets of them, for which a frame is too slow."""
        return {name: column.to_numpy() for name, column in self.points.items()}

    @cached_property
    def _weights(self) -> Floats:
        return point_weights(self.points)

    def _block_sums(self, name: str) -> Floats:
        """Return a column of sums by block, with shape (points, blocks). Blocks that had no draw are left out."""
        has_draws = np.vstack(self.points["expert_loss"]).any(axis=0)
        return np.vstack(self.points[name])[:, has_draws]

    @cached_property
    def _log_ratios(self) -> dict[Measure, Floats]:
        """Each point's log efficiency, by both measures, with shape (points, 1 + blocks).

        The ratio of interval scores is squared, so that it too says how much further an expert label goes.
        """
        squared_errors = _jackknife_log_ratios(self._block_sums("expert_loss"), self._block_sums("loss"))
        scores = self._block_sums("expert_score"), self._block_sums("score")
        interval_scores = _jackknife_log_ratios(*(map(_tamed, scores) if self.data == "own" else scores))
        return {"efficiency": squared_errors, "interval_efficiency": 2 * interval_scores}

    @cached_property
    def _log_widths(self) -> Floats:
        """(points, draws): the log of each resample's width over the yardstick's. It is zero where none is stored."""
        pairs = list(zip(self.points[RESAMPLED_WIDTHS], self.points[f"expert_{RESAMPLED_WIDTHS}"], strict=True))
        stored = {row: pair for row, pair in enumerate(pairs) if all(map(np.ndim, pair))}
        log_widths = np.zeros((len(pairs), min((len(widths) for widths, _ in stored.values()), default=0)))
        for row, (widths, of_yardstick) in stored.items():
            with np.errstate(all="ignore"):
                log_widths[row] = np.log(widths / of_yardstick)[: log_widths.shape[1]]
        return np.where(np.isfinite(log_widths), log_widths, np.nan)

    @cached_property
    def _median_log_ratios(self) -> Floats:
        """Each point's median over the blocks of log(yardstick's loss / method's), which wild draws do not move."""
        yardstick = self._block_sums("expert_loss")
        method = np.maximum(self._block_sums("loss"), _SMALLEST_RATIO * yardstick)
        with np.errstate(all="ignore"):
            return np.nanmedian(np.log(yardstick / method), axis=1)


def _tamed(scores: Floats) -> Floats:
    """Cut each point's (points, blocks) scores at a multiple of their upper quartile, so no wild draw decides.

    A leaderboard has many points to outweigh such a draw, but a user's table may have only one.
    """
    return np.minimum(scores, _WILD * np.quantile(scores, 0.75, axis=1, keepdims=True))


def _jackknife_log_ratios(yardstick: Floats, method: Floats) -> Floats:
    """Return the logarithm of the yardstick's total loss over the method's: on all draws, then without each block.

        log(Σ_b y_b / Σ_b m_b), and for each block k, log(Σ_{b ≠ k} y_b / Σ_{b ≠ k} m_b)

    The losses y and m have shape (points, blocks), and the result has shape (points, 1 + blocks).
    """
    floor = _SMALLEST_RATIO * yardstick.sum(axis=1, keepdims=True)

    def log_totals(losses: Floats) -> Floats:
        total = losses.sum(axis=1, keepdims=True)
        return np.log(np.maximum(np.hstack([total, total - losses]), floor))

    with np.errstate(all="ignore"):
        return log_totals(yardstick) - log_totals(method)


def _term_coverages(points: Mapping[str, np.ndarray]) -> tuple[Floats, Floats]:
    """Return each term's coverage, as its mean over one method's annotators and sizes, and the draws behind that.

    Both have one value for each term of each case. The annotators share their draws, so those count once.
    """
    coverages: list[float] = []
    n_draws: list[int] = []
    for case in set(points["case"]):
        rows = points["case"] == case
        means = np.mean(list(points["term_coverage"][rows]), axis=0).clip(0, 1)
        n_sizes = len(set(points["grid_point"][rows]))
        coverages.extend(means)
        n_draws += [points["repetitions"][rows][0] * n_sizes] * len(means)
    return np.array(coverages), np.array(n_draws)


def _with_ranks(standings: Sequence[Standing], first: int) -> list[Standing]:
    """Rank standings that are sorted by merit. One joins the tie above it unless it is clearly behind its leader."""
    ties: list[list[Standing]] = []
    for standing in standings:
        if ties and _is_tie(ties[-1][0].merit / standing.merit):
            ties[-1].append(standing)
        else:
            ties.append([standing])

    ranked: list[Standing] = []
    for tie in ties:
        rank = first + len(ranked)
        ranked += [replace(standing, rank=rank, tied=len(tie) > 1) for standing in tie]
    return ranked


def _is_tie(gap: Ratio) -> bool:
    return gap.sign == 0 and np.isfinite(gap.log)


def ranked_points(results: Results) -> pd.DataFrame:
    """Return the points that can be compared with the yardstick, each beside the yardstick's sums.

    A point needs unlabelled rows, and a yardstick that mostly succeeds. `grid_point` is its case, n and N.
    `short_name` keeps its method's name, so that `method` may be renamed to make other entries of a board.
    """
    points = results.beside_yardstick(results.shown)
    has_unlabelled = (points["n_expert"] < points["n_total"]) & points["efficiency"].notna()
    points = points[has_unlabelled & (points["expert_failure_rate"] <= _MOST_FAILURES)]
    grid_points = list(points[["case", *GRID_POINT]].itertuples(index=False, name=None))
    return points.assign(grid_point=grid_points, short_name=points["method"])


def make_boards(results: Results, by_track: bool = True) -> list[Board]:
    """Return a board for each kind of data, track, kind of interval and design. Without `by_track`, pool the tracks."""
    points = ranked_points(results)
    unranked = {(case.title, *sizes) for case in results.cases for sizes in case.unranked}
    points = points[~points["grid_point"].isin(unranked)]

    groups = defaultdict(list)
    for case in sorted(results.cases, key=lambda case: (case.data, list(TRACKS).index(case.track))):
        groups[case.data, case.track if by_track else "all"].append(case)

    boards = []
    for (data, track), cases in groups.items():
        of_track = points[points["case"].isin([case.title for case in cases])]
        for intervals in results.intervals:
            by_design = of_track[of_track["intervals"] == intervals].groupby("design", sort=False)
            for design, rows in sorted(by_design, key=lambda group: group[0] != UNIFORM):
                if len(by_design) > 1 and (rows["method"] == YARDSTICK).all():
                    continue  # The yardstick ran here only for the sake of another design.
                titles = set(rows["case"])
                present = [case for case in cases if case.title in titles]
                boards.append(Board(track, str(design), intervals, data, present, rows, results.methods))
    return boards


def ranking_frame(boards: Sequence[Board]) -> pd.DataFrame:
    """Return one record for each board and method."""
    return pd.DataFrame(
        {
            "track": board.track,
            "data": board.data,
            "design": board.design,
            "rank": standing.rank,
            "tied": standing.tied,
            "method": standing.title,
            "efficiency": standing.efficiency.value,
            "efficiency_se": standing.efficiency.std_error,
            "coverage": standing.coverage,
            "below_line": bool(standing.fault),
            "srmse": standing.srmse,
            "failure_rate": standing.failure_rate,
            "intervals": board.intervals,
            "interval_efficiency": standing.interval_efficiency.value,
            "interval_efficiency_se": standing.interval_efficiency.std_error,
            "worst_coverage": standing.worst_coverage,
            "median_efficiency": standing.median_efficiency,
        }
        for board in boards
        for standing in board.standings
    )
