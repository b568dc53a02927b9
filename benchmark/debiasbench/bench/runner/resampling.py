"""Benchmarking on a partly labelled table, by resampling its expert rows up to the table's real size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from debiasbench.bench.runner.draws import TableSource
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
from debiasbench.questions.design import FormulaSample


@dataclass(frozen=True, kw_only=True)
class _CopiedTable(FormulaSample):
    sources: Ints  # the expert row that each row is a copy of


@dataclass(frozen=True)
class ResampledSource(TableSource):
    """The expert rows, weighted by 1/π, stand for the population. Their fit is its exact truth.

    `sample` holds the expert rows alone, so that the rest of a large table need not travel to workers.
    """

    owners: Ints  # each expert row's cluster in the real table, or without clusters its row there
    n_total: int
    clusters: Ints | None  # of the real table's rows
    labels_whole_clusters: bool
    coefficients: Floats
    cohesion: float  # the chance that a row is copied from its cluster's one source cluster

    @classmethod
    def of(cls, sample: Sample) -> "ResampledSource":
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
        return cls(
            sample.draw(rows, np.arange(len(rows)), take(sample.unequal_probabilities, rows)),
            owners=rows if sample.clusters is None else sample.clusters[rows],
            n_total=sample.n_total,
            clusters=sample.clusters,
            labels_whole_clusters=sample.labels_whole_clusters,
            coefficients=exactly(root.estimate(), sample).coefficients,
            cohesion=_cohesion(sample, root),
        )

    def truth(self) -> Mapping[str, float]:
        design = self.sample.design
        fitted = dict(zip(design.terms, self.coefficients.tolist(), strict=True))
        return {term: fitted[term] for term in design.targets}

    def full_fit(self) -> Estimate:
        """Our solver makes it, as it made the truth. statsmodels would hold every copy of a row several times over."""
        table = self.table(np.random.default_rng(0))
        return exactly(full_root(table).estimate(), table)

    def table(self, rng: np.random.Generator) -> Sample:
        """Copy N expert rows, each with a probability that is proportional to 1/π.

        The expert rows lie along a line, cluster by cluster, and each takes a stretch as long as its weight. A uniform
        position on the line picks one.
        """
        order = self.sample.expert_rows if self.clusters is None else np.argsort(self.owners, kind="stable")
        ends = np.cumsum(1 / self.sample.probabilities[order])
        positions = rng.random(self.n_total) * ends[-1]
        if self.clusters is not None:
            gathered = _within_source_clusters(positions, ends, self.owners[order], self.clusters, rng)
            positions = np.where(rng.random(self.n_total) < self.cohesion, gathered, positions)
        sources = order[np.searchsorted(ends, positions, side="right").clip(max=len(order) - 1)]
        copies = self.sample.draw(sources, np.arange(self.n_total))
        # Copies share a cross-fitting fold, so that no learner can gain from having seen a row.
        copies = replace(copies, clusters=self.clusters, origins=self.owners[sources])
        return _CopiedTable(**vars(copies), sources=sources)

    def draw(self, table: Sample, point: GridPoint, sampler: Sampler, rng: np.random.Generator) -> Sample:
        """In place of a uniform sample, label rows as the real table's were: by their probabilities and clusters."""
        if not sampler.has_equal_probabilities:
            return super().draw(table, point, sampler, rng)
        assert isinstance(table, _CopiedTable)
        rows = choose(table.n_total, point.n_total, rng)
        units = np.arange(point.n_total)
        if self.labels_whole_clusters and table.clusters is not None:
            _, units = np.unique(table.clusters[rows], return_inverse=True)
        n_units = int(units.max()) + 1
        if self.sample.unequal_probabilities is None:
            chosen = choose(n_units, max(1, round(n_units * point.n_expert / point.n_total)), rng)
            return table.draw(rows, np.flatnonzero(np.isin(units, chosen)))
        relative = self.sample.probabilities[table.sources[rows]]
        probabilities = np.minimum(relative * point.n_expert / relative.sum(), 1)
        is_labelled = rng.random(n_units)[units] < probabilities
        return table.draw(rows, np.flatnonzero(is_labelled), probabilities)


def _within_source_clusters(
    positions: Floats, ends: Floats, owners: Ints, clusters: Ints, rng: np.random.Generator
) -> Floats:
    """Draw one source cluster for each of the table's clusters, and shrink its rows' positions into that stretch.

    `ends` and `owners` are (n,), along the line. `positions` and `clusters` are (N,).
    """
    length = ends[-1]
    is_last_of_cluster = np.append(owners[1:] != owners[:-1], True)
    bounds = np.append(0, ends[is_last_of_cluster])
    source_of_cluster = np.searchsorted(bounds, rng.random(clusters.max() + 1) * length, side="right") - 1
    sources = source_of_cluster[clusters]
    return bounds[sources] + positions / length * np.diff(bounds)[sources]


def _cohesion(sample: Sample, expert_fit: Root) -> float:
    """Return the rate of copying from one source cluster at which a cluster's rows are as alike as the real ones.

        cohesion² = (mean product of the influences of two distinct rows in a cluster) / (the same for two copies)

    Two copies may be of the same row, so copying every row from one source would overstate how alike they are.
    """
    if sample.clusters is None:
        return 0.0
    influence = expert_fit.row_influence(expert_fit.equation)  # (terms, rows)
    influence /= np.maximum(np.linalg.norm(influence, axis=1, keepdims=True), np.finfo(float).tiny)
    weights = sample.labelled.shares[None]
    squared_totals = (by_unit(influence, sample) ** 2).sum(axis=0)  # (clusters,)
    masses = by_unit(weights, sample)[0]

    all_pairs = masses @ masses
    distinct_pairs = all_pairs - (weights**2).sum()
    if distinct_pairs < 1e-12 * all_pairs:  # No cluster has two expert rows.
        return 0.0
    between_distinct = (squared_totals.sum() - (influence**2).sum()) / distinct_pairs
    has_experts = masses > 0
    between_copies = (squared_totals[has_experts] / masses[has_experts]).sum() / masses.sum()
    return float(np.sqrt(np.clip(between_distinct / between_copies, 0, 1)))
