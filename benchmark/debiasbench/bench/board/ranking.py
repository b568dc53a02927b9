"""The ranking: by interval efficiency, with ties where Monte Carlo error cannot separate two methods."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from debiasbench.bench.store.records import UNREPEATABLE, CaseFacts, MethodFacts
from debiasbench.bench.store.results import GRID_POINT, Results
from debiasbench.bench.store.upgrade import RETIRED_TRACKS
from debiasbench.core.defaults import UNIFORM, YARDSTICK
from debiasbench.core.records.arrays import Bools, Floats
from debiasbench.core.records.estimate import Intervals

MIN_COVERAGE = 0.9
_MOST_LOW_TERMS = 0.1  # the share of a method's terms that may be clearly under that
_MOST_FAILURES = 0.5  # of the yardstick, at a grid point that is ranked
TRACKS = "shares", "binary", "numeric", *RETIRED_TRACKS, "multi-class", "regressor", "experiment"

Measure = Literal["interval_efficiency", "efficiency"]
_SUMS: dict[Measure, tuple[str, int]] = {"interval_efficiency": ("score", 2), "efficiency": ("loss", 1)}  # with a power


@dataclass(frozen=True)
class Ratio:
    """A geometric mean of ratios, with its value when each block of repetitions is left out."""

    log: float
    left_out: Floats

    @property
    def value(self) -> float:
        return float(np.exp(self.log))

    @property
    def log_error(self) -> float:
        """The jackknife standard error of the logarithm."""
        blocks = len(self.left_out)
        return float(np.sqrt((blocks - 1) * self.left_out.var())) if blocks > 1 else np.nan

    @property
    def sign(self) -> int:
        """1 or −1 where the ratio is clearly above or below one; otherwise 0."""
        return int(np.sign(self.log)) if abs(self.log) > 2 * self.log_error + 1e-9 else 0

    def __truediv__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.log - other.log, self.left_out - other.left_out)


@dataclass(frozen=True)
class Standing:
    method: str  # as the report names it
    title: str  # as --method takes it
    facts: MethodFacts
    combines: bool  # whether it sees all annotators at once
    merit: Ratio  # the board's measure, which sets the rank
    interval_efficiency: Ratio
    efficiency: Ratio
    median_efficiency: float
    coverage: float
    worst_coverage: float
    srmse: float
    failure_rate: float
    fault: str  # why it is below the line, if it is
    is_complete: bool  # whether it ran at all of the board's grid points
    rank: int | None = None
    tied: bool = False

    @property
    def is_advisable(self) -> bool:
        return bool(self.rank) and not self.fault and self.facts.is_safe


@dataclass(frozen=True)
class Board:
    """The methods of one track, labelling design and kind of interval, on one kind of data."""

    track: str
    design: str
    intervals: Intervals
    data: str  # "real", "simulated", or a user's "own"
    cases: list[CaseFacts]
    points: pd.DataFrame  # from `ranked_points`
    methods: Mapping[str, MethodFacts]

    @cached_property
    def measure(self) -> Measure:
        """Results that have no interval scores are ranked by their squared errors."""
        return "efficiency" if np.isnan(self._logs["interval_efficiency"][:, 0]).any() else "interval_efficiency"

    def ratio(self, method: str, cases: Collection[str] | None = None, measure: Measure | None = None) -> Ratio:
        """Over the yardstick, as a geometric mean on these cases. It is NaN if the method gave no answer there."""
        own, logs = self._rows(method, cases), self._logs[measure or self.measure]
        has_answered = (self._columns["failure_rate"][own] < 1).any()
        means = self._mean(logs, own) if has_answered else np.full(logs.shape[1], np.nan)
        return Ratio(means[0], means[1:])

    def advantage(
        self, method: str, rival: str, cases: Collection[str] | None = None, measure: Measure | None = None
    ) -> Ratio:
        """One method's ratio over another's, on those of the cases on which both ran."""
        both = self.cases_of(method) & self.cases_of(rival)
        both = both if cases is None else both & set(cases)
        return self.ratio(method, both, measure) / self.ratio(rival, both, measure)

    def cases_of(self, method: str) -> set[str]:
        return set(self._columns["case"][self._rows(method)])

    @cached_property
    def standings(self) -> list[Standing]:
        """The sound methods, then the biased ones, those that did not run everywhere, and those below the line."""
        found = sorted(
            map(self._standing, dict.fromkeys(self._columns["method"])),
            key=lambda standing: -np.nan_to_num(standing.merit.log, nan=-np.inf),
        )
        sound, faulty = [s for s in found if not s.fault], [s for s in found if s.fault]
        first = _ranked([s for s in sound if s.is_complete and not s.facts.biased], first=1)
        apart = sorted((s for s in sound if s.facts.biased or not s.is_complete), key=lambda s: s.facts.biased)
        last = _ranked([s for s in faulty if s.is_complete], first=len(first) + 1)
        return [*first, *apart, *last, *(s for s in faulty if not s.is_complete)]

    def _standing(self, method: str) -> Standing:
        own, column = self._rows(method), self._columns
        terms, draws = self._term_coverages(own)
        coverage, facts = float(self._mean(column["coverage"], own)), self.methods[column["label"][own][0]]
        if any(UNREPEATABLE in failures for failures in column["failures"][own]):
            fault = "its answers depend on its earlier fits"
        elif coverage < MIN_COVERAGE:
            fault = f"its intervals cover less than {MIN_COVERAGE:.0%}"
        elif (terms + 2 * np.sqrt(terms * (1 - terms) / draws) < MIN_COVERAGE).mean() > _MOST_LOW_TERMS:
            fault = f"over a tenth of its terms are clearly covered less than {MIN_COVERAGE:.0%}"
        else:
            fault = "it fails the consistency check" * ("consistency" in facts.known_failures)
        efficiency = self.ratio(method, measure="efficiency")
        with np.errstate(all="ignore"):
            srmse = np.exp(self._mean(np.log(np.maximum(column["srmse"], 1e-300)), own & ~np.isnan(column["srmse"])))
        return Standing(
            method=method,
            title=column["title"][own][0],
            facts=facts,
            combines=column["annotator"][own][0] == "all",
            merit=self.ratio(method),
            interval_efficiency=self.ratio(method, measure="interval_efficiency"),
            efficiency=efficiency,
            median_efficiency=float(np.exp(self._mean(self._median_logs, own) + 0 * efficiency.log)),
            coverage=coverage,
            worst_coverage=float(terms.min()),
            srmse=float(srmse),
            failure_rate=float(self._mean(column["failure_rate"], own)),
            fault=fault,
            is_complete=set(column["point"][own]) == set(column["point"]),
        )

    def _term_coverages(self, own: Bools) -> tuple[Floats, Floats]:
        """Each term's coverage over its annotators and sizes, and the number of draws behind it."""
        column, terms, draws = self._columns, list[float](), list[int]()
        for case in set(column["case"][own]):
            rows = own & (column["case"] == case)
            means = np.stack(column["term_coverage"][rows].tolist()).mean(axis=0).clip(0, 1)
            terms += means.tolist()
            draws += [column["repetitions"][rows][0] * len(set(column["point"][rows]))] * len(means)
        return np.array(terms), np.array(draws)

    def _rows(self, method: str, cases: Collection[str] | None = None) -> Bools:
        own = self._columns["method"] == method
        if cases is not None:
            own[own] = [case in cases for case in self._columns["case"][own]]
        return own

    def _mean(self, values: Floats, own: Bools) -> Floats:
        return self._weights[own] @ values[own] / self._weights[own].sum()

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column.to_numpy() for name, column in self.points.items()}

    @cached_property
    def _weights(self) -> Floats:
        """Equal for each data set, within it for each variant, and within that for each size and annotator."""
        variants = self.points.groupby(["method", "dataset"])["variant"].transform("nunique")
        return 1 / (variants * self.points.groupby(["method", "case"])["case"].transform("size")).to_numpy(float)

    def _blocks(self, name: str) -> Floats:
        """(2, points, blocks): the yardstick's sums and the method's."""
        sums = np.array([np.stack(self._columns[column].tolist()) for column in (f"expert_{name}", name)])
        return sums[..., np.stack(self._columns["expert_loss"].tolist()).any(axis=0)]

    @cached_property
    def _logs(self) -> dict[Measure, Floats]:
        """Each point's log ratio: on all draws, and then without each block."""
        found = {}
        for measure, (name, power) in _SUMS.items():
            totals = (sums := self._blocks(name)).sum(axis=-1, keepdims=True)
            with np.errstate(all="ignore"):
                logs = np.log(np.maximum(np.concatenate([totals, totals - sums], axis=-1), 1e-12 * totals[0]))
            found[measure] = power * (logs[0] - logs[1])
        return found

    @cached_property
    def _median_logs(self) -> Floats:
        """The median over the blocks, which a few wild draws do not move."""
        expert, own = self._blocks("loss")
        with np.errstate(all="ignore"):
            return np.nanmedian(np.log(expert / np.maximum(own, 1e-12 * expert)), axis=1)


def ranked_points(results: Results) -> pd.DataFrame:
    """The shown rows of the metrics that have unlabelled rows, each beside its yardstick."""
    rows = results.beside_yardstick(results.shown)
    rows = rows[(rows["n_expert"] < rows["n_total"]) & rows["efficiency"].notna()]
    rows = rows[rows["expert_failure_rate"] <= _MOST_FAILURES]
    points = list(zip(rows["case"], *(rows[name] for name in GRID_POINT), strict=True))
    unranked = {(about.title, *cell) for about in results.cases for cell in about.unranked}
    return rows.assign(point=points, label=rows["method"], is_ranked=[point not in unranked for point in points])


def boards(results: Results, by_track: bool = True) -> list[Board]:
    """Unless `by_track`, each board holds all of the tracks."""
    points, found = ranked_points(results), []
    groups: dict[tuple[str, str], list[CaseFacts]] = {}
    for about in sorted(results.cases, key=lambda about: (about.data, TRACKS.index(about.track))):
        groups.setdefault((about.data, about.track if by_track else "all"), []).append(about)
    for (data, track), cases in groups.items():
        ranked = points[points["is_ranked"].astype(bool) & points["case"].isin([about.title for about in cases])]
        for intervals in results.intervals:
            designs = dict(list(ranked[ranked["intervals"] == intervals].groupby("design", sort=False)))
            for design, own in sorted(designs.items(), key=lambda item: item[0] != UNIFORM):
                if len(designs) > 1 and (own["method"] == YARDSTICK).all():
                    continue  # only the yardstick of another design
                titles = set(own["case"])
                present = [about for about in cases if about.title in titles]
                found.append(Board(track, str(design), intervals, data, present, own, results.methods))
    return found


def _ranked(standings: Sequence[Standing], first: int) -> list[Standing]:
    """A method shares the rank of the group above it unless it is clearly behind that group's leader."""
    ranks: list[int] = []
    for place, standing in enumerate(standings):
        gap = standings[ranks[-1]].merit / standing.merit if ranks else None
        ranks.append(ranks[-1] if gap and gap.sign == 0 and np.isfinite(gap.log) else place)
    return [replace(s, rank=first + r, tied=ranks.count(r) > 1) for s, r in zip(standings, ranks, strict=True)]


def ranking_frame(found: Sequence[Board]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "track": board.track,
            "data": board.data,
            "design": board.design,
            "rank": standing.rank,
            "tied": standing.tied,
            "method": standing.title,
            "efficiency": standing.efficiency.value,
            "efficiency_se": standing.efficiency.value * standing.efficiency.log_error,
            "coverage": standing.coverage,
            "below_line": bool(standing.fault),
            "srmse": standing.srmse,
            "failure_rate": standing.failure_rate,
            "intervals": board.intervals,
            "interval_efficiency": standing.interval_efficiency.value,
            "interval_efficiency_se": standing.interval_efficiency.value * standing.interval_efficiency.log_error,
            "worst_coverage": standing.worst_coverage,
            "median_efficiency": standing.median_efficiency,
        }
        for board in found
        for standing in board.standings
    )
