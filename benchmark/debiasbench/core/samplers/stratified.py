from typing import Literal

import numpy as np

from debiasbench.core.adapters.sampler import Experts, Sampler, Selection, choose, inclusion_probabilities
from debiasbench.core.errors import InputError
from debiasbench.core.estimation.calibration import consensus
from debiasbench.core.records.arrays import Floats, Ints, group_means, members_of, renumbered
from debiasbench.core.records.sample import Sample

_FEWEST = 2  # rows of a stratum, since one row shows no variance
_BINS = 5  # for a numeric answer
_DOUBT = 0.3  # the share of answers that are taken to be guesses; for a number, its error in standard deviations


class Stratified(Sampler):
    """A fixed number of rows for each value of a column, or for each of the annotator's answers."""

    name = "stratified"
    citation = "Neyman (1934), JRSS 97(4)"

    by: str | None = None  # a column; by default, the first annotator's answer
    allocation: Literal["proportional", "equal", "neyman"] = "proportional"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.by,) if self.by else ()

    def unsupported(self, sample: Sample) -> str | None:
        if self.by and self.by not in sample.groups:
            return f"needs the column {self.by!r} on every unit"
        if (not self.by or self.allocation == "neyman") and not sample.annotation_with_answers:
            return "needs an annotator's prediction of the label"
        return None

    def select(self, sample: Sample, size: int, rng: np.random.Generator, experts: Experts) -> Selection:
        strata = renumbered(sample.groups[self.by] if self.by else _answer_codes(sample))
        sizes = np.bincount(strata)
        if self.allocation == "neyman":
            weights = _spreads(sample, strata)
        elif self.allocation == "equal":
            weights = 1 / sizes
        else:
            weights = np.ones(len(sizes))
        counts = _allocate(size, weights, sizes)
        drawn = [rows[choose(len(rows), count, rng)] for rows, count in zip(members_of(strata), counts, strict=True)]
        return Selection(np.sort(np.concatenate(drawn)), (counts / sizes)[strata], strata)


def _allocate(labels: int, weights: Floats, sizes: Ints) -> Ints:
    """Each stratum's number of labels. All get the fewest, and the rest are shared out by the largest remainders."""
    fewest = np.minimum(sizes, _FEWEST)
    if fewest.sum() > labels:
        raise InputError(f"{len(sizes):,} strata need {fewest.sum():,} expert labels or more, not {labels:,}.")
    ideal = inclusion_probabilities(weights, labels / sizes.sum(), sizes) * sizes
    further = np.maximum(ideal - fewest, 0)
    further *= (labels - fewest.sum()) / max(further.sum(), 1e-12)
    counts = fewest + np.floor(further + 1e-9).astype(int)
    by_remainder = np.argsort(counts - fewest - further, kind="stable")
    counts[by_remainder[: labels - counts.sum()]] += 1
    return counts


def _answer_codes(sample: Sample) -> Ints:
    """The first annotator's class, or the bin of its number, combined over the labels."""
    codes = np.zeros(sample.n_total, dtype=np.intp)
    for answers in sample.annotations_with_answers[0].answers.values():
        levels = answers.levels
        if levels is None:
            numbers = answers.values[-1]
            edges = np.unique(np.quantile(numbers, np.arange(1, _BINS) / _BINS))
            levels = np.digitize(numbers, edges, right=True)
        codes = codes * (levels.max() + 1) + levels
    return codes


def _spreads(sample: Sample, strata: Ints) -> Floats:
    """Each stratum's standard deviation of gold, as far as the annotators suggest it, since no gold is known yet."""
    variances = np.zeros(strata.max() + 1)
    for name, answers in consensus(sample).items():
        means = group_means(answers, strata)
        if sample.labels[name].classes:
            shares = _DOUBT / len(answers) + (1 - _DOUBT) * means
            variances += (shares * (1 - shares)).sum(axis=0)
        else:
            [within] = group_means(answers**2, strata) - means**2
            variances += within / (answers.var() or 1) + _DOUBT**2
    return np.sqrt(variances)
