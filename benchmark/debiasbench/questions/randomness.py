"""Checking that the expert rows could have come from the declared design. If not, every method is biased."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.special import ndtri

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.core.records.sample import Sample

_REDRAWS = 2_000  # A random sample is more extreme than all of them once in 2,001 times.
_OVERWHELMING = 5.0  # A gap must also be this many standard errors wide.
_RARE = 0.02
_WAVES = 6
_MOST_COVARIATES = 30


def check_design(sample: Sample) -> None:
    """Refuse probabilities that do not fit the number n of expert rows.

    Under Poisson sampling, n has mean Σ π and variance Σ π(1 − π).
    """
    if sample.unequal_probabilities is None:
        return
    sample = _by_labelled_clusters(sample)
    pi = sample.probabilities
    n = sample.n_expert
    expected = pi.sum()
    variance = pi @ (1 - pi)
    if sample.clusters is not None:  # Whole clusters may have been drawn, which makes the count vary more.
        surplus = np.bincount(sample.clusters, sample.is_labelled - pi * n / expected)
        variance = max(variance, surplus @ surplus * max(1, expected / n))

    skips_certain_rows = (pi[~sample.is_labelled] == 1).any()
    if skips_certain_rows or abs(n - expected) > _OVERWHELMING * np.sqrt(variance) + 1:
        certain = " Some unlabelled rows have probability 1." if skips_certain_rows else ""
        raise InputError(
            f"The probabilities in --probability imply about {expected:,.0f} expert labels, but the table has "
            f"{n:,}.{certain} Give each row's real probability of being labelled, not a weight or a share."
        )


def check_random(sample: Sample) -> None:
    """Refuse expert rows that differ from the other rows, or that are one block of an ordered table."""
    if not sample.is_fully_labelled:
        sample = _by_labelled_clusters(sample)
        _check_balance(sample)
        _check_position(sample)


def _by_labelled_clusters(sample: Sample) -> Sample:
    """Of two clusterings, put first the one in which the labels gather more: that with the larger Σ_g (Σ R − π)²."""
    if sample.second_clusters is None:
        return sample
    surplus = sample.is_labelled - sample.probabilities
    clusters = max(sample.clusterings, key=lambda groups: np.square(np.bincount(groups, surplus)).sum())
    return replace(sample, clusters=clusters)


def _check_position(sample: Sample) -> None:
    """A block of a shuffled table is a random sample. Where the answers drift along the table, it is not."""
    total = sample.n_total
    every_row = np.arange(total)
    first, last = np.quantile(sample.expert_rows, [0.05, 0.95])
    is_block = sample.unequal_probabilities is None and sample.n_expert >= 10 and last - first < total / 4
    if not is_block and _drift(sample.is_labelled / sample.probabilities, every_row, sample) <= _OVERWHELMING:
        return

    others = np.flatnonzero(~sample.is_labelled)
    columns = _annotators_columns(sample)
    for name, column in columns:
        threshold = -ndtri(1 / (2 * _REDRAWS * _WAVES * len(columns)))  # Bonferroni's, over the waves and columns.
        # Moving a random sample to the top makes the table drift; taking each stratum's first rows makes the rest.
        if _drift(column[others], others, sample) > threshold and _drift(column, every_row, sample) > threshold:
            raise InputError(
                "The expert rows do not look like a random sample: they form a block of the table (most are among "
                f"rows {first + 1:,.0f} to {last + 1:,.0f} of {total:,}), and the table is in some order, since the "
                f"answers of {name!r} drift from row to row. If experts took that block, every method would be "
                "biased: label a random sample of all rows. If you drew these rows at random and then sorted the "
                "table, add --assume-random."
            )


def _annotators_columns(sample: Sample) -> list[tuple[str, Floats]]:
    """Return every column of answers and then of confidences, each with its annotator's name."""
    answers = []
    confidences = []
    for annotation in sample.annotations:
        for values in annotation.values.values():
            columns = values[1:] if len(values) == 2 else values  # Of two classes, one says it all.
            answers += [(annotation.name, column) for column in columns]
        if annotation.confidence is not None:
            confidences.append((annotation.name, annotation.confidence))
    return answers + confidences


def _drift(values: Floats, rows: Ints, sample: Sample) -> float:
    """Return the largest z-score of slow cosine waves along the rows, the first of which is a steady trend.

        z_k = |Σ_i c_ki (v_i − v̄)| / its standard error, with c_ki = cos(kπ(i + ½) / m) for k = 1, …, 6

    `values` and `rows`, which has their positions in the table, are both of shape (m,).
    """
    centred = values - values.mean()
    angles = np.pi * (np.arange(len(rows)) + 0.5) / len(rows)
    largest = 0.0
    for wave in range(1, _WAVES + 1):
        products = np.cos(wave * angles) * centred
        variance = max(products @ products, centred @ centred / 2)
        if sample.clusters is not None:  # Neighbours are alike if they belong to one cluster.
            variance = max(variance, np.square(np.bincount(sample.clusters[rows], products)).sum())
        if variance > 1e-12:
            largest = max(largest, abs(products.sum()) / np.sqrt(variance))
    return largest


def _check_balance(sample: Sample) -> None:
    """Refuse expert rows whose predictions or covariates are further from the table's than any redraw's.

    This is a randomisation test of the largest gap |p̂ − p| / se over the traits, where p is a trait's share of all
    rows, and p̂ its share of the expert rows, weighted by 1/π.
    """
    if _is_plainly_balanced(sample):
        return
    names, traits = _traits(sample)
    if not names:
        return
    overall = traits.mean(axis=1)
    errors = _standard_errors(overall, sample)
    pi = sample.probabilities

    def shares(rows: Ints) -> Floats:
        if not len(rows):
            return overall
        weights = 1 / pi[rows]
        return traits[:, rows] @ weights / weights.sum()

    observed = shares(sample.expert_rows)
    gaps = np.abs(observed - overall) / errors
    if gaps.max() < _OVERWHELMING:
        return
    for rows in islice(_redraws(sample, np.random.default_rng(0)), _REDRAWS):
        redrawn_gaps = np.abs(shares(rows) - overall) / errors
        if redrawn_gaps.max() >= gaps.max() - 1e-9:
            return
    worst = gaps.argmax()
    raise InputError(
        f"The expert rows do not look like a random sample: {names[worst]} in {observed[worst]:.0%} of them, "
        f"but in {overall[worst]:.0%} of all rows. Every method would be biased. If rows were drawn within groups, "
        "name those with --strata, or give unequal probabilities with --probability; otherwise label a random sample. "
        "If you know that this one is random, add --assume-random."
    )


def _is_plainly_balanced(sample: Sample) -> bool:
    """In a large table, some of the rows are enough to show that no gap comes near being overwhelming."""
    size = max(50 * sample.n_expert, 50_000)
    if size > sample.n_total / 2:
        return False
    some_rows = np.sort(np.random.default_rng(0).integers(sample.n_total, size=size))
    names, traits = _traits(sample.draw(np.append(some_rows, sample.expert_rows), np.arange(0)))
    if not names:
        return False
    overall = traits[:, :size].mean(axis=1)
    observed = np.average(traits[:, size:], axis=1, weights=1 / sample.probabilities[sample.expert_rows])
    gaps = np.abs(observed - overall)
    return bool((gaps < 0.8 * _OVERWHELMING * _standard_errors(overall, sample)).all())


def _standard_errors(shares: Floats, sample: Sample) -> Floats:
    """Return the standard error of each weighted share p among the expert rows: √(p(1 − p) mean(1/π − 1) / N)."""
    return np.sqrt(shares * (1 - shares) * np.mean(1 / sample.probabilities - 1) / sample.n_total)


def _traits(sample: Sample) -> tuple[list[str], Bools]:
    """Return yes-or-no facts that are known on every row and vary: their names, and an array (traits, rows)."""
    traits: dict[str, Bools] = {}
    for annotation in sample.annotations:
        for label, answers in annotation.answers.items():
            if answers.levels is None:
                traits |= _cuts(repr(annotation.name), answers.values[-1])
            else:
                for level, answer in enumerate([*sample.labels[label].class_names, "no label"]):
                    traits[f"{annotation.name!r} answers {answer!r}"] = answers.levels == level
        if annotation.confidence is not None:
            traits |= _cuts(f"the confidence of {annotation.name!r}", annotation.confidence)

    if sample.annotation_with_answers:
        regressors = sample.design.regressors
        columns = regressors.columns(sample.annotation_with_answers.values, _MOST_COVARIATES)
        for name, column in zip(regressors.names, columns, strict=False):
            traits |= _cuts(repr(name), column)
        if not sample.design.outcome.labels:
            traits |= _cuts("the outcome", sample.design.outcome.values({})[0])
    if sample.covariates is not None:
        for number, column in enumerate(sample.covariates[:_MOST_COVARIATES], start=1):
            traits |= _cuts(f"baseline covariate {number}", column)

    varying = {name: trait for name, trait in traits.items() if trait.any() and not trait.all()}
    return list(varying), np.array(list(varying.values()))


def _cuts(name: str, values: Floats) -> dict[str, Bools]:
    """Turn a number into traits: being above its first decile, its median and its last decile."""
    traits = {}
    for cut in np.unique(np.quantile(values, [0.1, 0.5, 0.9], method="lower")):
        is_above = values > cut
        if _RARE < is_above.mean() < 1 - _RARE:
            traits[f"{name} is above {cut:.4g}"] = is_above
    return traits


def _redraws(sample: Sample, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield expert rows of the declared design without end. With clusters, the labels may gather in some of them."""
    pi = sample.unequal_probabilities
    if sample.clusters is None:
        while True:
            if pi is None:
                yield rng.choice(sample.n_total, sample.n_expert, replace=False, shuffle=False)
            else:
                yield np.flatnonzero(rng.random(sample.n_total) < pi)

    shares = sample.labelled_share_by_cluster
    while True:
        if pi is None:  # The clusters trade their labelled shares.
            yield np.flatnonzero(rng.random(sample.n_total) < rng.permutation(shares)[sample.clusters])
        else:  # A cluster's rows share one random number, so they tend to be drawn together.
            yield np.flatnonzero(rng.random(len(shares))[sample.clusters] < pi)
