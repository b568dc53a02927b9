"""The result of a `validity` run."""

from dataclasses import dataclass

import pandas as pd

from debiasbench.bench.validity.tally import TARGET
from debiasbench.questions.quantities.findings import JOINT_TEST
from debiasbench.render.blocks import Row, Section, Table, Text, count, percent
from debiasbench.render.report import Report

_CHOICES = ["shape", "model", "role", "sampler", "design", "quantity", "experts", "subset"]
_MOST_MISSES = 30  # that are listed


@dataclass(frozen=True, repr=False)
class Validity(Report):
    figures: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """One record for each setup, method and term. A joint test's coverage is how often it accepts a true null."""
        return self.figures.copy()

    @property
    def misses(self) -> pd.DataFrame:
        """The figures under the target, with the worst first."""
        return self._held_to_target[self._held_to_target["coverage"] < TARGET].sort_values("coverage")

    @property
    def _held_to_target(self) -> pd.DataFrame:
        return self.figures[~self.figures["heavy_tail"]]

    @property
    def results(self) -> list[Section]:
        tables = [self._by_choice(), self._heavy_tails(), self._refusals(), self._misses()]
        return [Section("", [table for table in tables if table.rows])]

    @property
    def conclusions(self) -> list[Section]:
        figures = self._held_to_target.dropna(subset="coverage")
        if figures.empty:
            return []
        tests = figures.loc[figures["term"] == JOINT_TEST, "coverage"]
        setups = _setups(figures).nunique()
        text = f"{len(self.misses):,} of {len(figures):,} figures in {setups} setups are under {TARGET:.0%}."
        if len(tests):
            text += f" Joint tests reject a true null in up to {1 - tests.min():.1%} of draws."
        if figures["draws"].max() < 250:
            text += f" With only {figures['draws'].max()} draws, many figures fall under it by chance."
        return [Section("", [Text(text)])]

    def _by_choice(self) -> Table:
        figures = self._held_to_target
        rows = []
        methods = list(figures["method"].unique())
        for kind in _CHOICES:
            for place, (choice, chosen) in enumerate(figures[figures[kind] != ""].groupby(kind)):
                worst = chosen.groupby("method")["coverage"].min()
                coverages = [percent(worst[method], worst[method] < TARGET) for method in methods]
                names = [kind if place == 0 else "", str(choice)]
                rows.append(Row([*names, count(_setups(chosen).nunique()), *coverages], starts_block=place == 0))
        caption = "Of 95% intervals and 5% tests, among the fits that answer. The tables are resampled or simulated."
        return Table("The worst coverage under each choice", ["Kind", "Choice", "Setups", *methods], rows, caption)

    def _heavy_tails(self) -> Table:
        figures = self.figures[self.figures["heavy_tail"]]
        worst = figures.groupby([_setups(figures), "method"], sort=False)["coverage"].min().unstack(sort=False)
        rows = [Row([str(setup), *map(percent, coverages)]) for setup, coverages in worst.iterrows()]
        caption = (
            "No interval can allow for values far beyond any that were drawn, so these are not held to the target."
        )
        return Table("The worst coverage with an unbounded heavy tail", ["Setup", *worst.columns], rows, caption)

    def _refusals(self) -> Table:
        """The setups in which no method answers in as many as half of the draws."""
        rows = []
        for setup, figures in self.figures.groupby(_setups(self.figures), sort=False):
            answered = (figures["answered"] / figures["draws"]).max()
            if answered < 0.5:
                rows.append(Row([str(setup), percent(answered), figures["refusal"].iloc[0]]))
        return Table("Setups that are mostly refused", ["Setup", "Answered", "The commonest cause"], rows)

    def _misses(self) -> Table:
        misses = self.misses[:_MOST_MISSES]
        rows = [
            Row([setup, miss.method, miss.term, count(miss.answered), percent(miss.coverage, is_bad=True)])
            for setup, miss in zip(_setups(misses), misses.itertuples(), strict=True)
        ]
        return Table(f"The worst figures under {TARGET:.0%}", ["Setup", "Method", "Term", "Answers", "Coverage"], rows)


def _setups(figures: pd.DataFrame) -> pd.Series:
    """Each figure's setup, in words."""
    choices = figures[[*_CHOICES, "terms"]].to_numpy().tolist()
    return pd.Series([", ".join(filter(None, setup)) for setup in choices], figures.index, dtype=object)
