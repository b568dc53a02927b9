"""The ranking: geometric mean efficiency, with ties where Monte Carlo error cannot separate two methods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from debiasbench.concepts.arrays import Floats
from debiasbench.concepts.estimate import Intervals
from debiasbench.defaults import UNIFORM, YARDSTICK
from debiasbench.experiments.records import CaseFacts
from debiasbench.experiments.results import CASE, CELL, Results

MIN_COVERAGE = 0.9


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
    method: str
    efficiency: Ratio
    coverage: float
    srmse: float
    failure_rate: float
    missing: int  # grid points of the board on which it did not run
    rank: int | None = None
    tied: bool = False

    @property
    def is_valid(self) -> bool:
        return self.coverage >= MIN_COVERAGE


@dataclass(frozen=True)
class Board:
    """The methods of one track, labelling design and kind of interval, on one kind of data."""

    track: str
    design: str
    intervals: Intervals
    data: str  # "real", "simulated", or a user's "own"
    cases: list[CaseFacts]
    points: pd.DataFrame  # the ranked rows of the metrics, with expert-only's loss beside each
    standings: list[Standing]

    def efficiency(self, method: str, dataset: str | None = None) -> Ratio:
        points = self.points[self.points["method"] == method]
        return efficiency(points if dataset is None else points[points["dataset"] == dataset])


def boards(results: Results) -> list[Board]:
    groups: dict[tuple[str, str, Intervals], list[CaseFacts]] = {}
    for about in results.cases:
        for intervals in about.intervals:
            groups.setdefault((about.data, about.track, intervals), []).append(about)
    found = []
    for (data, track, intervals), cases in sorted(groups.items(), key=lambda group: group[0][0]):
        ranked = pd.concat([_ranked_points(results.rows(about, intervals), about) for about in cases])
        ranked = results.with_expert_loss(ranked)
        for design, points in ranked.groupby("design", sort=False):
            if (points["method"] == YARDSTICK).all() and ranked["design"].nunique() > 1:
                continue  # only the yardstick of another design
            own = [about for about in cases if design == UNIFORM or design in about.designs]
            found.append(Board(track, str(design), intervals, data, own, points, _standings(points)))
    return found


def efficiency(points: pd.DataFrame) -> Ratio:
    """Expert-only's loss over the method's, as a geometric mean with each data set weighted equally."""
    losses = np.array([np.stack(points[column].tolist()) for column in ("expert_loss", "loss")])
    losses = losses[..., losses[0].any(axis=0)]
    totals = losses.sum(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        logs = np.log(np.maximum(np.concatenate([totals, totals - losses], axis=-1), 1e-12 * totals[0]))
    means = _weights(points) @ (logs[0] - logs[1])
    return Ratio(means[0], means[1:])


def _weights(points: pd.DataFrame) -> Floats:
    """Equal for each data set, within it for each variant, and within that for each grid point."""
    variants = points.groupby("dataset")["variant"].transform("nunique")
    weights = 1 / (variants * points.groupby(CASE)["method"].transform("size")).to_numpy(float)
    return weights / weights.sum()


def _ranked_points(rows: pd.DataFrame, about: CaseFacts) -> pd.DataFrame:
    """The rows with n < N of the first annotator that each method ran with."""
    rows = rows[(rows["n_expert"] < rows["n_total"]) & rows["efficiency"].notna()]
    order = rows["annotator"].map({name: i for i, name in enumerate(about.annotators)}).fillna(0)
    return rows[order == order.groupby(rows["method"]).transform("min")]


def _standings(points: pd.DataFrame) -> list[Standing]:
    grid_size = len(points.drop_duplicates(CASE + CELL))
    standings = []
    for method, own in points.groupby("method", sort=False):
        weights = _weights(own)
        log_srmse = np.ma.masked_invalid(np.log(np.maximum(own["srmse"].to_numpy(), 1e-300)))
        standings.append(
            Standing(
                method=str(method),
                efficiency=efficiency(own),
                coverage=float(weights @ own["coverage"]),
                srmse=float(np.exp(np.ma.filled(np.ma.average(log_srmse, weights=weights), np.nan))),
                failure_rate=float(weights @ own["failure_rate"]),
                missing=grid_size - len(own),
            )
        )
    standings.sort(key=lambda standing: -standing.efficiency.log)
    complete = [standing for standing in standings if not standing.missing]
    valid = _ranked([standing for standing in complete if standing.is_valid], first=1)
    invalid = _ranked([standing for standing in complete if not standing.is_valid], first=len(valid) + 1)
    return [*valid, *invalid, *(standing for standing in standings if standing.missing)]


def _ranked(standings: Sequence[Standing], first: int) -> list[Standing]:
    """A method shares the rank of the group above it unless it is clearly behind that group's leader."""
    ranks: list[int] = []
    for place, standing in enumerate(standings):
        is_tied = bool(ranks) and (standings[ranks[-1]].efficiency / standing.efficiency).sign == 0
        ranks.append(ranks[-1] if is_tied else place)
    return [replace(s, rank=first + r, tied=ranks.count(r) > 1) for s, r in zip(standings, ranks, strict=True)]


def ranking_frame(found: Sequence[Board]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "track": board.track,
            "data": board.data,
            "design": board.design,
            "rank": standing.rank,
            "tied": standing.tied,
            "method": standing.method,
            "efficiency": standing.efficiency.value,
            "efficiency_se": standing.efficiency.value * standing.efficiency.log_error,
            "coverage": standing.coverage,
            "below_line": not standing.is_valid,
            "srmse": standing.srmse,
            "failure_rate": standing.failure_rate,
            "intervals": board.intervals,
        }
        for board in found
        for standing in board.standings
    )
