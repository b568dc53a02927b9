"""The job of scoring a trial's units by the share of pairwise comparisons that each wins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.annotation.answers import LabelSet, Reply
from debiasbench.annotation.options import AnnotatorOptions
from debiasbench.annotation.pairs import draw_pairs, outcome_to_predict, predicted_strata
from debiasbench.annotation.prompts import Template
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.inputs.cells import Cells

SIDES = LabelSet(["A", "B"])
QUESTION = "Which of these two {quality}?\n\nA: {first}\n\nB: {second}\n\nAnswer A or B."
_VOTES = {"A": 1, "B": -1}
_MOST_CALLS = 10_000_000


@dataclass(frozen=True)
class Comparisons:
    """Each pair of units is asked about each quality, in both orders."""

    qualities: Mapping[str, str]  # For each score's column, the words that end "Which of these two".
    descriptions: Sequence[str]  # One for each unit.
    pairs: Ints  # (pairs, 2)

    @property
    def columns(self) -> list[str]:
        return list(self.qualities)

    @property
    def prompts(self) -> list[str]:
        """The questions, by quality, then by pair, then by order."""
        prompts = []
        for quality in self.qualities.values():
            for pair in self.pairs.tolist():
                for order in pair, pair[::-1]:
                    first, second = (self.descriptions[unit] for unit in order)
                    prompts.append(QUESTION.format(quality=quality.rstrip("? "), first=first, second=second))
        return prompts

    def tabulate(self, replies: Sequence[Reply | None]) -> pd.DataFrame:
        """Return each unit's scores, from the replies to `prompts`.

        A reply is a vote of +1 for a pair's first unit, −1 for its second, or 0. If the two orders disagree, the more
        confident reply wins. If either has no confidence, the pair is then a draw.
        """
        answers = [reply or Reply("") for reply in replies]
        shape = (len(self.qualities), len(self.pairs), 2)
        votes_for_a = np.reshape([_VOTES.get(SIDES.read(answer.text), 0) for answer in answers], shape)
        votes = votes_for_a * [1, -1]  # In the second order, A is the pair's second unit.
        confidences = np.array([answer.confidence for answer in answers], dtype=float).reshape(shape)
        confidences[np.isnan(confidences).any(axis=2)] = 1
        wins = (1 + np.sign((votes * confidences).sum(axis=2))) / 2  # (qualities, pairs)

        scores = {}
        for place, column in enumerate(self.qualities):
            agreement = np.mean(votes[place].prod(axis=1) > 0)
            note(
                f"{column}: both orders agree on {agreement:.0%} of {len(self.pairs):,} pairs; "
                f"{np.sum(votes[place] == 0):,} answers are neither A nor B."
            )
            scores[column] = self._shares_won(wins[place])
        return pd.DataFrame(scores)

    def _shares_won(self, wins: Floats) -> Floats:
        """Return the share of its pairs that each unit won, or one half for a unit that met nobody.

        `wins` has shape (pairs,), and is 1, ½ or 0 for each pair's first unit.
        """
        n_units = len(self.descriptions)
        units = self.pairs.T.ravel()  # All first units, and then all second ones.
        won = np.bincount(units, np.concatenate([wins, 1 - wins]), n_units)
        met = np.bincount(units, minlength=n_units)
        return np.divide(won, met, out=np.full(n_units, 0.5), where=met > 0)


def plan_comparisons(table: pd.DataFrame, template: Template, options: AnnotatorOptions) -> Comparisons:
    """Describe each unit by the template, and draw the pairs to compare."""
    descriptions = template.fill(table)
    for column in [*template.columns, *options.covariates, options.strata]:
        if column and column in (options.outcome, options.treatment):
            raise InputError(
                f"Scores that rest on {column!r} would bias the estimate. "
                "Use only baseline columns in --prompt, --strata and --covariate."
            )

    rng = np.random.default_rng(options.seed)
    if options.strata:
        strata = Cells.read(table[options.strata]).codes
    elif options.group_size:
        covariates = table[list(options.covariates or template.columns)]
        strata = predicted_strata(covariates, outcome_to_predict(table[options.outcome]), options.group_size, rng)
    else:
        strata = np.zeros(len(table), dtype=int)

    described = np.flatnonzero(list(map(bool, descriptions)))
    sizes = np.unique_counts(strata[described]).counts
    calls_for_all = len(options.qualities) * (sizes * (sizes - 1)).sum()
    if options.all_pairs and calls_for_all > _MOST_CALLS:
        raise InputError(f"All pairs would take {calls_for_all:,} calls. Use --pairs, or smaller strata.")
    n_compared = sizes[sizes > 1].sum()
    if not n_compared:
        raise InputError("No stratum holds two units to compare. Use fewer strata.")
    n_alone = len(table) - n_compared
    if n_alone:
        note(f"{n_alone:,} units are alone in their stratum or have no description, and get the score 0.5.")

    pairs = draw_pairs(strata[described], None if options.all_pairs else options.pairs, rng)
    return Comparisons(options.qualities, descriptions, described[pairs])
