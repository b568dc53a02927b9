"""Scores for a trial's units: the share of pairwise comparisons that each wins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.annotation.answers import LabelSet, Reply
from debiasbench.annotation.options import Options
from debiasbench.annotation.pairs import FOLDS, draw_pairs, predicted_strata
from debiasbench.annotation.prompts import Template
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.inputs.cells import Cells

SIDES = LabelSet(["A", "B"])
QUESTION = "Which of these two {quality}?\n\nA: {first}\n\nB: {second}\n\nAnswer A or B."
_MOST_CALLS = 10_000_000


@dataclass(frozen=True)
class Comparisons:
    """Each pair of units is asked about each quality, in both orders."""

    qualities: Mapping[str, str]  # the score's column -> the words that end "Which of these two"
    descriptions: Sequence[str]
    pairs: Ints

    @property
    def columns(self) -> list[str]:
        return list(self.qualities)

    @property
    def prompts(self) -> list[str]:
        texts = [(self.descriptions[i], self.descriptions[j]) for i, j in self.pairs]
        return [
            QUESTION.format(quality=quality.rstrip("? "), first=first, second=second)
            for quality in self.qualities.values()
            for pair in texts
            for first, second in (pair, pair[::-1])
        ]

    def tabulate(self, replies: Sequence[Reply | None]) -> pd.DataFrame:
        """A pair that splits its two orders goes to the more confident answer; failing that, it is a draw."""
        sides = [SIDES.read(reply.text) if reply else UNCLASSIFIED for reply in replies]
        shape = len(self.qualities), len(self.pairs), 2
        votes = np.reshape([(side == "A") - (side == "B") for side in sides], shape) * [1, -1]
        confidence = np.array([reply.confidence if reply else None for reply in replies], dtype=float).reshape(shape)
        weights = np.where(np.isnan(confidence).any(axis=2, keepdims=True), 1, confidence)
        wins = (1 + np.sign((votes * weights).sum(axis=2))) / 2
        for column, cast in zip(self.qualities, votes, strict=True):
            note(
                f"{column}: both orders agree on {np.mean(cast.prod(axis=1) > 0):.0%} of {len(cast):,} pairs; "
                f"{np.sum(cast == 0):,} answers are neither A nor B."
            )
        return pd.DataFrame(dict(zip(self.qualities, map(self._shares, wins), strict=True)))

    def _shares(self, wins: Floats) -> Floats:
        """From the first unit's result in each pair. A unit that met nobody gets one half."""
        units, n = self.pairs.T.ravel(), len(self.descriptions)
        won, met = np.bincount(units, np.concatenate([wins, 1 - wins]), n), np.bincount(units, minlength=n)
        return np.divide(won, met, out=np.full(n, 0.5), where=met > 0)


def plan_comparisons(table: pd.DataFrame, template: Template, options: Options) -> Comparisons:
    descriptions = template.fill(table)
    for column in [*template.columns, *options.covariates, options.strata]:
        if column and column in (options.outcome, options.treatment):
            raise InputError(
                f"Scores that rest on {column!r} would bias the estimate. "
                "Use only baseline columns in --prompt, --strata and --covariate."
            )
    rng = np.random.default_rng(options.seed)
    if options.strata:
        groups = Cells.read(table[options.strata]).codes
    elif options.group_size:
        covariates = table[list(options.covariates or template.columns)]
        groups = predicted_strata(covariates, _outcomes(table[options.outcome]), options.group_size, rng)
    else:
        groups = np.zeros(len(table), dtype=int)
    described = np.flatnonzero(list(map(bool, descriptions)))
    sizes = np.unique_counts(groups[described]).counts
    if options.all_pairs and (calls := len(options.qualities) * (sizes * (sizes - 1)).sum()) > _MOST_CALLS:
        raise InputError(f"All pairs would take {calls:,} calls. Use --pairs, or smaller strata.")
    if not (sizes > 1).any():
        raise InputError("No stratum holds two units to compare. Use fewer strata.")
    if alone := len(table) - sizes[sizes > 1].sum():
        note(f"{alone:,} units are alone in their stratum or have no description, and get the score 0.5.")
    drawn = draw_pairs(groups[described], None if options.all_pairs else options.pairs, rng)
    return Comparisons(options.qualities, descriptions, described[drawn])


def _outcomes(column: pd.Series) -> Floats:
    cells = Cells.read(column)
    if len(cells.meanings) != 2:
        cells.refuse(cells.words | np.isinf(cells.numbers), "--group-size needs a numeric or two-valued outcome.")
    # One fold holds at most this many units, so every bag has an outcome to learn from.
    if len(column) < 2 * FOLDS or cells.filled.sum() <= len(column) // FOLDS + 1:
        raise InputError(f"Too few units have a value in {column.name!r} to predict it. Leave out --group-size.")
    return np.where(cells.filled, cells.codes, np.nan) if cells.words.any() else cells.numbers
