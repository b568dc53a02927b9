from typing import Literal

import numpy as np

from debiasbench.core.adapters.sampler import Experts, Sampler, Selection, capped, choose
from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.sample import Sample

_FEWEST = 2  # rows of a stratum, since one row shows no variance
_BINS = 5  # for a numeric answer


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
        strata = np.unique(sample.groups[self.by] if self.by else _answer_codes(sample), return_inverse=True)[1]
        rows = np.bincount(strata)
        if (least := np.minimum(rows, _FEWEST)).sum() > size:
            raise InputError(f"{len(rows):,} strata need {least.sum():,} expert labels or more, not {size:,}.")
        if self.allocation == "neyman":
            weights = _spreads(sample, strata)
        else:
            weights = 1 / rows if self.allocation == "equal" else np.ones(len(rows))
        wanted = np.maximum(capped(weights, rows * 1.0, size / sample.n_total) * rows - least, 0)
        # Every stratum has its least number, and the rest are shared out by the largest remainders.
        wanted *= (size - least.sum()) / max(wanted.sum(), 1e-12)
        counts = least + np.floor(wanted + 1e-9).astype(int)
        counts[np.argsort(counts - least - wanted, kind="stable")[: size - counts.sum()]] += 1
        members = np.split(np.argsort(strata, kind="stable"), rows.cumsum()[:-1])
        drawn = [own[choose(len(own), count, rng)] for own, count in zip(members, counts, strict=True)]
        return Selection(np.sort(np.concatenate(drawn)), (counts / rows)[strata], strata)


def _answer_codes(sample: Sample) -> Ints:
    """The first annotator's class, or the bin of its number, combined over the labels."""
    assert sample.annotation_with_answers
    codes = np.zeros(sample.n_total, dtype=np.intp)
    for answers in sample.annotation_with_answers.answers.values():
        own, numbers = answers.levels, answers.values[-1]
        if own is None:
            own = np.digitize(numbers, np.unique(np.quantile(numbers, np.arange(1, _BINS) / _BINS)), right=True)
        codes = codes * (own.max() + 1) + own
    return codes


def _spreads(sample: Sample, strata: Ints) -> Floats:
    """Each stratum's standard deviation of gold, as far as the annotators suggest it, since no gold is known yet.

    Their mean answer is taken to be right 85% of the time. For numbers, 30% of the overall spread is added instead.
    """
    rows, variances = np.bincount(strata), np.zeros(strata.max() + 1)
    for name, label in sample.labels.items():
        for values in np.mean([a.values[name] for a in sample.annotations if a.answers], axis=0):
            mean, square = (np.bincount(strata, own) / rows for own in (values, values**2))
            share = 0.3 / len(label.classes or [1]) + 0.7 * mean
            variances += share * (1 - share) if label.classes else (square - mean**2) / (values.var() or 1) + 0.3**2
    return np.sqrt(variances)
