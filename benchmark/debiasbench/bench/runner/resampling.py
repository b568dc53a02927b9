"""Benchmarking on a partly labelled table, by resampling its expert rows up to the table's real size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from debiasbench.bench.runner.draws import Tables
from debiasbench.bench.runner.reference import full_root
from debiasbench.bench.store.records import GridPoint
from debiasbench.core.adapters.sampler import Sampler, choose
from debiasbench.core.errors import FitError, InputError
from debiasbench.core.estimation.quantiles import exactly
from debiasbench.core.estimation.sandwich import Root, by_unit
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.estimation.within_between import regrouped
from debiasbench.core.records.arrays import Floats, Ints, take
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class Resampled(Tables):
    """The expert rows, weighted by 1/π, stand for the population. Their fit is its exact truth."""

    # `sample` holds the expert rows alone, so that the rest of a large table need not travel to workers.
    places: Ints  # in the table
    n_total: int
    clusters: Ints | None  # of the table's rows
    labels_whole_clusters: bool
    coefficients: Floats
    cohesion: float  # the chance that a row is copied from its cluster's one source cluster

    @classmethod
    def of(cls, sample: Sample) -> "Resampled":
        if sample.second_clusters is not None or sample.question.unit:
            raise InputError("With two-way clusters or --unit, methods can be compared on a fully labelled table only.")
        try:
            root = find_root(regrouped(sample.with_annotations(())).labelled.gold.mean())
        except FitError as failure:
            raise InputError(
                f"The expert rows alone cannot fit this model ({failure}), so they cannot stand for the table. "
                "Label more rows, or simplify the formula."
            ) from failure
        rows = sample.expert_rows
        experts = sample.draw(rows, np.arange(len(rows)), take(sample.unequal_probabilities, rows))
        layout = rows, sample.n_total, sample.clusters, sample.labels_whole_clusters
        return cls(experts, *layout, exactly(root.estimate(), sample).coefficients, _cohesion(sample, root))

    def truth(self) -> Mapping[str, float]:
        fitted = dict(zip(self.sample.design.terms, self.coefficients.tolist(), strict=True))
        return {term: fitted[term] for term in self.sample.design.targets}

    def reference(self) -> Estimate:
        """By our own solver, as the truth is. statsmodels would hold every copy of each row, several times over."""
        table = self.table(np.random.default_rng(0))
        return exactly(full_root(table).estimate(), table)

    def table(self, rng: np.random.Generator) -> Sample:
        sample, clusters = self.sample, self.clusters
        pool = sample.expert_rows if clusters is None else np.argsort(clusters[self.places], kind="stable")
        # Each expert row takes a stretch of a line as long as its weight; a uniform point picks one.
        ends = np.cumsum(1 / sample.probabilities[pool])
        points = rng.random(self.n_total) * ends[-1]
        if clusters is not None:
            points = self._gather(points, ends, clusters[self.places[pool]], clusters, rng)
        rows = pool[np.searchsorted(ends, points, side="right").clip(max=len(pool) - 1)]
        table = sample.draw(rows, np.arange(self.n_total))
        # Copies share a cross-fitting fold, so that no learner can gain from having seen a row.
        origins = self.places[rows] if clusters is None else clusters[self.places[rows]]
        return _Table(**vars(replace(table, clusters=clusters, origins=origins)), sources=rows)

    def _gather(self, points: Floats, ends: Floats, owners: Ints, clusters: Ints, rng: np.random.Generator) -> Floats:
        """Give each of the table's clusters one source cluster, and move some of its points into that."""
        bounds = np.append(0, ends[np.append(owners[1:] != owners[:-1], True)])
        source = np.searchsorted(bounds, rng.random(clusters.max() + 1) * ends[-1], side="right")[clusters] - 1
        inside = bounds[source] + points / ends[-1] * np.diff(bounds)[source]
        return np.where(rng.random(len(points)) < self.cohesion, inside, points)

    def draw(self, table: Sample, cell: GridPoint, sampler: Sampler, rng: np.random.Generator) -> Sample:
        """In place of a uniform sample, label rows as the table's own were: by their probabilities and clusters."""
        if not sampler.has_equal_probabilities:
            return super().draw(table, cell, sampler, rng)
        assert isinstance(table, _Table)
        rows = choose(table.n_total, cell.n_total, rng)
        units = np.arange(cell.n_total)
        if self.labels_whole_clusters and table.clusters is not None:
            units = np.unique(table.clusters[rows], return_inverse=True)[1]
        n_units = int(units.max()) + 1
        if self.sample.unequal_probabilities is None:
            chosen = choose(n_units, max(1, round(n_units * cell.n_expert / cell.n_total)), rng)
            return table.draw(rows, np.flatnonzero(np.isin(units, chosen)))
        relative = self.sample.probabilities[table.sources[rows]]
        pi = np.minimum(relative * cell.n_expert / relative.sum(), 1)
        return table.draw(rows, np.flatnonzero(rng.random(n_units)[units] < pi), pi)


@dataclass(frozen=True, kw_only=True)
class _Table(Sample):
    sources: Ints  # the expert row that each row is a copy of


def _cohesion(sample: Sample, expert: Root) -> float:
    """Copying every row from one source cluster would overstate how alike a cluster's rows are.

    Copies make a row its own neighbour. This is the rate at which neighbours are as alike as distinct rows are.
    """
    if sample.clusters is None:
        return 0.0
    influence = expert.row_influence(expert.equation)
    influence /= np.maximum(np.linalg.norm(influence, axis=1, keepdims=True), np.finfo(float).tiny)
    weights = sample.labelled.shares[None]
    totals, masses = (by_unit(influence, sample) ** 2).sum(axis=0), by_unit(weights, sample)[0]
    pair_weight = masses @ masses - (weights**2).sum()
    if pair_weight < 1e-12 * (masses @ masses):
        return 0.0
    between_distinct = (totals.sum() - (influence**2).sum()) / pair_weight
    between_copies = (totals[masses > 0] / masses[masses > 0]).sum() / masses.sum()
    return float(np.sqrt(np.clip(between_distinct / between_copies, 0, 1)))
