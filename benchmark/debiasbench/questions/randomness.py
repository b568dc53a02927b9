"""Checking that the expert rows could have come from the declared design. If not, every method is biased."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.core.records.sample import Sample

_REDRAWS = 2_000  # a random sample is more extreme than all of them once in 2,001 times
_OVERWHELMING = 5.0  # standard errors, required as well
_RARE = 0.02
_WAVES = 6
_MOST_COVARIATES = 30


def check_design(sample: Sample) -> None:
    """Refuse probabilities that do not fit the number of expert rows."""
    if sample.unequal_probabilities is None:
        return
    sample = _by_labelled_clusters(sample)
    pi, n = sample.probabilities, sample.n_expert
    expected, variance = pi.sum(), (pi * (1 - pi)).sum()
    if sample.clusters is not None:  # whole clusters may have been drawn, which makes the count vary more
        surplus = np.bincount(sample.clusters, sample.is_labelled - pi * n / expected)
        variance = max(variance, surplus @ surplus * max(1, expected / n))
    if abs(n - expected) > _OVERWHELMING * np.sqrt(variance) + 1 or (pi[~sample.is_labelled] == 1).any():
        certain = " Some unlabelled rows have probability 1." * bool((pi[~sample.is_labelled] == 1).any())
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
    """Of two clusterings, the one in which the labels gather more."""
    if sample.second_clusters is None:
        return sample
    surplus = sample.is_labelled - sample.probabilities
    return replace(sample, clusters=max(sample.clusterings, key=lambda own: np.square(np.bincount(own, surplus)).sum()))


def _check_position(sample: Sample) -> None:
    """A block of a shuffled table is a random sample. Where the answers drift along the table, it is not."""
    rows, total = sample.expert_rows, sample.n_total
    first, last = np.quantile(rows, [0.05, 0.95])
    is_block = sample.unequal_probabilities is None and len(rows) >= 10 and last - first < total / 4
    surplus = sample.is_labelled / sample.probabilities
    if not (is_block or _drift(surplus, np.arange(total), sample) > _OVERWHELMING):
        return
    others = np.flatnonzero(~sample.is_labelled)
    answers = [(a.name, own.values) for a in sample.annotations for own in a.answers.values()]
    columns = [(name, column) for name, values in answers for column in (values[1:] if len(values) == 2 else values)]
    columns += [(a.name, a.confidence) for a in sample.annotations if a.confidence is not None]
    for name, column in columns:
        # Moving a random sample to the top makes the table drift; taking each stratum's first rows makes the rest.
        drift = min(_drift(column[others], others, sample), _drift(column, np.arange(total), sample))
        if drift > -ndtri(1 / (2 * _REDRAWS * _WAVES * len(columns))):
            raise InputError(
                f"The expert rows do not look like a random sample: they form a block of the table (most are among "
                f"rows {first + 1:,.0f} to {last + 1:,.0f} of {total:,}), and the table is in some order, since the "
                f"answers of {name!r} drift from row to row. Every method would be biased. Label a random sample of "
                "all rows. If you drew these rows at random and then moved them together, add --assume-random."
            )


def _drift(values: Floats, rows: Ints, sample: Sample) -> float:
    """The largest z of slow waves along these rows, the first of which is a steady trend."""
    centred, angles = values - values.mean(), np.pi * (np.arange(len(rows)) + 0.5) / len(rows)
    largest = 0.0
    for wave in range(1, _WAVES + 1):
        products = np.cos(wave * angles) * centred
        variance = max(products @ products, centred @ centred / 2)
        if sample.clusters is not None:  # neighbours are alike if they belong to one cluster
            variance = max(variance, (np.bincount(sample.clusters[rows], products) ** 2).sum())
        largest = max(largest, abs(products.sum()) / np.sqrt(variance) if variance > 1e-12 else 0)
    return largest


def _check_balance(sample: Sample) -> None:
    """Refuse expert rows whose predictions or covariates are further from the table's than any redraw's."""
    if _is_plainly_balanced(sample):
        return
    names, traits = _traits(sample)
    if not names:
        return
    pi, overall = sample.probabilities, traits.mean(axis=1)
    error = np.sqrt(overall * (1 - overall) * np.mean(1 / pi - 1) / sample.n_total)

    def shares(rows: Ints) -> Floats:
        return traits[:, rows] @ (1 / pi[rows]) / (1 / pi[rows]).sum() if len(rows) else overall

    observed = shares(sample.expert_rows)
    gaps = np.abs(observed - overall) / error
    if gaps.max() < _OVERWHELMING:
        return
    redraw = _redrawer(sample, np.random.default_rng(0))
    if any((np.abs(shares(redraw()) - overall) / error).max() >= gaps.max() - 1e-9 for _ in range(_REDRAWS)):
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
    size, rows, pi = max(50 * sample.n_expert, 50_000), sample.expert_rows, sample.probabilities
    if 2 * size > sample.n_total:
        return False
    some = np.sort(np.random.default_rng(0).integers(sample.n_total, size=size))
    _, traits = _traits(sample.draw(np.append(some, rows), np.arange(0)))
    if not len(traits):
        return False
    overall, observed = traits[:, :size].mean(axis=1), np.average(traits[:, size:], axis=1, weights=1 / pi[rows])
    error = np.sqrt(overall * (1 - overall) * np.mean(1 / pi - 1) / sample.n_total)
    return bool((np.abs(observed - overall) < 0.8 * _OVERWHELMING * error).all())


def _traits(sample: Sample) -> tuple[list[str], Bools]:
    """Yes-or-no facts known on every row."""
    traits: dict[str, Bools] = {}

    def add_cuts(name: str, values: Floats) -> None:
        for cut in np.unique(np.quantile(values, [0.1, 0.5, 0.9], method="lower")):
            if _RARE < (above := values > cut).mean() < 1 - _RARE:
                traits[f"{name} is above {cut:.4g}"] = above

    for annotation in sample.annotations:
        for label, answers in annotation.answers.items():
            if answers.levels is None:
                add_cuts(repr(annotation.name), answers.values[-1])
            else:
                for level, answer in enumerate([*sample.labels[label].class_names, "no label"]):
                    traits[f"{annotation.name!r} answers {answer!r}"] = answers.levels == level
        if annotation.confidence is not None:
            add_cuts(f"the confidence of {annotation.name!r}", annotation.confidence)
    if sample.annotation_with_answers:
        values, regressors = sample.annotation_with_answers.values, sample.design.regressors
        for name, column in zip(regressors.names, regressors.columns(values, _MOST_COVARIATES), strict=False):
            add_cuts(repr(name), column)
        if not sample.design.outcome.labels:
            add_cuts("the outcome", sample.design.outcome.values({})[0])
    for i, column in enumerate(() if sample.covariates is None else sample.covariates[:_MOST_COVARIATES]):
        add_cuts(f"baseline covariate {i + 1}", column)
    varying = {name: trait for name, trait in traits.items() if trait.any() and not trait.all()}
    return list(varying), np.array(list(varying.values()))


def _redrawer(sample: Sample, rng: np.random.Generator) -> Callable[[], Ints]:
    """Draws of the declared design. With clusters, the labels may gather in some of them."""
    clusters, pi, total = sample.clusters, sample.unequal_probabilities, sample.n_total
    if clusters is None:
        if pi is None:
            return lambda: rng.choice(total, sample.n_expert, replace=False, shuffle=False)
        return lambda: np.flatnonzero(rng.random(total) < pi)
    labelled_shares = sample.labelled_share_by_cluster
    if pi is None:
        return lambda: np.flatnonzero(rng.random(total) < rng.permutation(labelled_shares)[clusters])
    return lambda: np.flatnonzero(rng.random(len(labelled_shares))[clusters] < pi)
