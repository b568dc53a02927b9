"""What few clusters do to the sandwich: they make it too small, and noisy (Bell and McCaffrey 2002).

Both are worked out as for weighted least squares, with errors whose covariance Ω is that of a random effect.
"""

from typing import NamedTuple

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.intervals.spreads import outcome_variances
from debiasbench.core.records.arrays import Floats, Ints, group_sums, members_of
from debiasbench.core.records.estimate import Quantities
from debiasbench.core.records.sample import Sample

_SHARED = 0.25  # the variance that a cluster's rows are taken to share, beside a variance of one that each has alone
_LEAST_KEPT = 0.1  # of a variance, in the sandwich
_MOST = 100  # clusters for which the absorbed part is computed. It is small for all but the weightiest.


class ClusterAllowance(NamedTuple):
    """Each has a value for every term."""

    factors: Floats  # on the variance
    freedom: Floats
    rows_per_error: Floats  # how many rows one unseen error stands for


class Clustering:
    """The expert rows of one clustering, and how their errors enter θ."""

    def __init__(self, sample: Sample, clusters: Ints, theta: Floats) -> None:
        design = sample.design.take(sample.expert_rows)
        labelled, self.clusters = np.unique(clusters[sample.expert_rows], return_inverse=True)
        weights = 1 / sample.probabilities[sample.expert_rows]
        row_weights = design.row_weights(sample.gold_values)
        if row_weights is not None:
            weights = weights * row_weights[0]
        if len(np.unique(self.clusters[weights > 0])) < 2:
            raise FitError("all expert labels lie in one cluster, which cannot show how clusters differ; label more")
        self.unlabelled_share = 1 - np.isin(clusters, labelled).mean() if sample.annotation_with_answers else 0.0
        self.predictors = design.predictors
        self.sample = sample
        self.of_rows = clusters

        x = design.regressors.average(sample.gold_values)
        variances = outcome_variances(design.model, theta, x)
        # The fit is noisy and its model may be wrong, so each row's variance is taken halfway to the mean.
        spreads = np.sqrt(variances + variances.mean())
        self.x = x * spreads
        weighted = self.x * weights
        self.fit = np.linalg.pinv(weighted @ self.x.T, rtol=1e-10, hermitian=True) @ weighted  # from errors to θ
        self.fit_of_mean = weights * spreads / (weights @ spreads**2)

        # A cluster's residuals have the covariance Ω less x′ · `absorption`, made symmetric.
        fit_by_cluster = group_sums(self.fit, self.clusters)
        with_errors = self.fit + _SHARED * fit_by_cluster[:, self.clusters]  # the covariance of θ with each error
        self.absorption = 2 * with_errors - with_errors @ self.fit.T @ self.x
        self.members = members_of(self.clusters)

    def allowance(self, outputs: Floats, quantities: Quantities | None, variances: Floats) -> ClusterAllowance:
        """For each of `outputs @ θ`, which are the fit's terms or else these quantities, and have these variances."""
        allowance = self._of_fit(outputs)
        if quantities is None or quantities.influence is None or quantities.unit_weights is None:
            return allowance
        return self._with_averaging(allowance, quantities, variances)

    def _of_fit(self, outputs: Floats) -> ClusterAllowance:
        """The allowance for the noise of θ.

        With a the rows' weights in a term, a cluster adds a′Ωa to its variance. The sandwich sees residuals instead of
        errors, and so lacks what the fit absorbs. The factor makes up for that. The degrees of freedom are the
        effective number of clusters, less the same share.

        An annotator may err throughout a cluster, which goes unseen if that cluster has no expert row. Such an error
        stands for as many rows as the term's design effect.
        """
        a = self._row_weights(outputs)
        alone = group_sums(a**2, self.clusters).sum(axis=0)
        parts = alone + _SHARED * (group_sums(a, self.clusters) ** 2).sum(axis=0)
        total = parts.sum(axis=1).clip(1e-300)
        shares = parts / total[:, None]

        absorbed = np.zeros(len(outputs))
        for cluster in np.argsort(-shares.max(axis=0), kind="stable")[:_MOST]:
            rows = self.members[cluster]
            inside = a[..., rows]
            absorbed += np.vecdot(inside @ self.x[:, rows].T, inside @ self.absorption[:, rows].T).sum(axis=0)
        kept = (1 - absorbed / total).clip(_LEAST_KEPT, 1)
        effective_clusters = 1 / (shares**2).sum(axis=1).clip(1e-9)
        design_effect = total / ((1 + _SHARED) * alone.sum(axis=1).clip(1e-300))
        rows_per_error = 1 + self.unlabelled_share * (design_effect - 1)
        return ClusterAllowance(1 / kept, np.maximum(kept * effective_clusters, 1), rows_per_error)

    def _with_averaging(
        self, allowance: ClusterAllowance, quantities: Quantities, variances: Floats
    ) -> ClusterAllowance:
        """The allowance for averages over rows, whose own noise may lie in fewer clusters than that of θ.

        That noise is a weighted mean of the clusters' errors, so the same two corrections hold for it. Where they are
        worse than those of θ, the two are mixed by its share of the `variances`.
        """
        from scipy import sparse

        units, first_rows = np.unique(self.sample.independent_units, return_index=True)
        to_clusters = sparse.csr_array((np.ones(len(units)), (units, self.of_rows[first_rows])))
        weights = quantities.unit_weights @ to_clusters
        sum_1, sum_2, sum_3, sum_4 = ((weights**power).sum(axis=1).clip(1e-100) for power in (1, 2, 3, 4))
        # A cluster with the share p of the weight keeps 1 − 2p + Σp² of its error's variance in its residual.
        kept = (1 - 2 * sum_3 / (sum_1 * sum_2) + sum_2 / sum_1**2).clip(_LEAST_KEPT, 1 / allowance.factors)
        freedom = (kept * sum_2**2 / sum_4).clip(1, allowance.freedom)

        noise = ((quantities.influence @ to_clusters) ** 2).sum(axis=1)
        share = np.minimum(noise / variances.clip(1e-300), 1)
        return allowance._replace(
            factors=(1 - share) * allowance.factors + share / kept,
            freedom=1 / ((1 - share) / allowance.freedom + share / freedom),
        )

    def _row_weights(self, outputs: Floats) -> Floats:
        """(kinds of error, terms, rows): a. Each linear predictor has errors of its own, which do not cancel.

        So have any further parameters, such as cut points. Those are fitted on all rows alike, as a mean is.
        """
        columns = len(self.x)
        slopes, further = np.split(outputs, [self.predictors * columns], axis=1)
        a = list(slopes.reshape(len(outputs), self.predictors, columns).swapaxes(0, 1) @ self.fit)
        if further.size:
            a.append(np.outer(np.linalg.norm(further, axis=1), self.fit_of_mean))
        return np.array(a)
