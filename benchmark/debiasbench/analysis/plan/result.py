"""What `plan` returns: a projection from a pilot, a round of rows to label, or both."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.analysis.facts import describe_model, describe_rows, sample_section
from debiasbench.analysis.plan.projection import Projection, power
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.learners.beliefs import ERROR_SHARE, TRUST, Beliefs
from debiasbench.core.notes import note, series
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.render.blocks import Block, Row, Section, Table, Text, Value, count, number, times
from debiasbench.render.report import Report

# Precision is projected to these multiples of the expert labels, and of the rows, that there are.
_EXPERT_MULTIPLES = 0.5, 1, 1.5, 2, 3, 5, 10
_ROW_MULTIPLES = 0.25, 0.5, 1, 2, 5, 10


@dataclass(frozen=True, repr=False)
class Round(Report):
    """The rows to label next."""

    population: Population
    sample: Sample
    design: str
    n_new: int
    selection: pd.DataFrame  # The table or its ids, with the rows to label and every row's probability.
    forecast: pd.DataFrame
    sheet: Path | None
    cost: float | None = None  # Of the new rows, if the rows' costs are known.

    def to_frame(self) -> pd.DataFrame:
        """Each term's expected standard error once these rows are labelled, and that of a uniform sample as costly."""
        return self.forecast.copy()

    @property
    def context(self) -> list[Section]:
        rows = Text(describe_rows(self.population, self.sample), lead="Rows:")
        model = Text(describe_model(self.sample), lead="Model:")
        return [Section("", [rows, model])]

    @property
    def results(self) -> list[Section]:
        rows = [
            Row([term, number(std_error), number(uniform), times((uniform / std_error) ** 2)])
            for term, std_error, uniform in self.forecast.itertuples(index=False)
        ]
        title = f"Standard errors to expect with {self.n_new:,} more expert labels, by the design {self.design}"
        caption = f"Efficiency is the ratio of the variances: under 1×, the term gives up precision. {self._basis}"
        if self.cost is not None:
            caption = (
                f"The new rows cost {self.cost:,.6g} in all. The uniform sample is one of the same cost. {caption}"
            )
        return [Section("", [Table(title, ["Term", "This draw", "Uniform", "Efficiency"], rows, caption)])]

    @property
    def _basis(self) -> str:
        """What the forecast takes the annotators' errors to be."""
        if self.sample.n_expert >= Beliefs.fewest_labels:
            return f"The annotators' errors are learnt from the {self.sample.n_expert:,} expert labels so far."
        assumed = []
        for name, label in self.sample.labels.items():
            if label.classes:
                assumed.append(f"{TRUST + (1 - TRUST) / len(label.classes):.0%} accurate on {name!r}")
            else:
                assumed.append(f"off by {ERROR_SHARE} of their standard deviation on {name!r}")
        return f"With no pilot, the annotators are assumed to be {series(assumed)}. A wrong guess causes no bias."

    def plot(self, path: str | Path) -> None:
        note(f"{path} is not written: a projection needs a pilot.")


@dataclass(frozen=True)
class Purchase:
    """The best use of a budget: the numbers of labels that there will then be, and what the new ones cost."""

    n_expert: int
    n_total: int
    expert_cost: float
    llm_cost: float


@dataclass(frozen=True, repr=False)
class Plan(Report):
    """The precision that more labels would buy, and how many it takes to reach a target."""

    population: Population
    sample: Sample
    method: str
    terms: list[str]
    effects: Floats
    assumed: list[str]  # The terms whose target rests on the pilot's own estimate.
    projection: Projection
    alpha: float
    intervals: Intervals
    target: str  # In words.
    needed: dict[str, float]  # The expert labels in all, by term. It is infinite where this table is too small.
    purchase: Purchase | None
    round: Round | None = None  # The rows that `select` drew.

    @property
    def selection(self) -> pd.DataFrame | None:
        """The table or its ids, with the rows to label next and every row's probability."""
        return self.round.selection if self.round else None

    def to_frame(self) -> pd.DataFrame:
        """The projected standard error and power of each term, with more expert labels or more LLM labels."""
        n_expert = self.sample.n_expert
        n_total = self.sample.n_total
        experts = {min(n_total, round(n_expert * multiple)) for multiple in _EXPERT_MULTIPLES} - {0}
        totals = {max(n_expert, round(n_total * multiple)) for multiple in _ROW_MULTIPLES}
        frames = [self.at(size, n_total).assign(varying="expert labels") for size in sorted(experts)]
        frames += [self.at(n_expert, size).assign(varying="LLM labels") for size in sorted(totals)]
        return pd.concat(frames, ignore_index=True)

    def at(self, n_expert: int, n_total: int) -> pd.DataFrame:
        """Each term's standard error and power with these numbers of expert labels and of rows."""
        std_errors = self.projection.std_errors(n_expert, n_total)
        return pd.DataFrame(
            {
                "term": self.terms,
                "n_expert": n_expert,
                "n_total": n_total,
                "effect": self.effects,
                "std_error": std_errors,
                "power": power(self.effects, std_errors, self.alpha),
            }
        )

    @property
    def context(self) -> list[Section]:
        return [sample_section(self.population, self.sample, self.intervals)]

    @property
    def results(self) -> list[Section]:
        tables = []
        for varying, records in self.to_frame().groupby("varying", sort=False):
            sizes = records["n_expert" if varying == "expert labels" else "n_total"].unique()
            rows = []
            for term, by_size in records.groupby("term", sort=False):
                cells = [Value(f"{number(row.std_error, 2)} ({row.power:.0%})") for row in by_size.itertuples()]
                rows.append(Row([term, *cells]))
            title = f"Standard error (power) of {self.method}, by the number of {varying}"
            tables.append(Table(title, ["Term", *(f"{size:,}" for size in sizes)], rows))
        return [Section("", tables)]

    @property
    def conclusions(self) -> list[Section]:
        blocks: list[Block] = [self._labels_needed()]
        if self.purchase:
            blocks.append(self._advice(self.purchase))
        return [Section("", blocks), *(self.round.results if self.round else ())]

    def _labels_needed(self) -> Table:
        n_expert = self.sample.n_expert
        n_total = self.sample.n_total
        rows = []
        for (term, needed), effect in zip(self.needed.items(), self.effects, strict=True):
            if n_expert < needed <= n_total:
                rows.append(Row([term, number(effect), count(needed), count(needed - n_expert)]))
            elif needed > n_total:
                rows.append(Row([term, number(effect), Value("out of reach"), ""]))
            else:
                rows.append(
                    Row([term, number(effect), Value("needs --effect" if term in self.assumed else "reached"), ""])
                )
        caption = "Power is for the effect shown: the pilot's own noisy estimate, unless you set --effect."
        if any(self.needed[term] <= n_expert for term in self.assumed):
            caption += (
                " High power there only says that the pilot is significant, and stopping for that biases the result."
                " Give the smallest effect that matters, as in --effect TERM=SIZE."
            )
        if max(self.needed.values()) > n_total:
            caption += f" Out of reach: labelling all {n_total:,} rows would not do; it takes more texts."
        return Table(
            f"Expert labels needed for {self.target}", ["Term", "Effect", "In all", "Still to label"], rows, caption
        )

    def _advice(self, purchase: Purchase) -> Text:
        sample = self.sample
        before = self.at(sample.n_expert, sample.n_total)["std_error"]
        after = self.at(purchase.n_expert, purchase.n_total)["std_error"]
        return Text(
            f"Buy {purchase.n_expert - sample.n_expert:,} more expert labels ({purchase.expert_cost:,.2f}) and "
            f"{purchase.n_total - sample.n_total:,} more LLM labels ({purchase.llm_cost:,.2f}), "
            f"for {purchase.n_expert:,} among {purchase.n_total:,} rows. "
            f"Standard errors fall by {1 - np.nanmean(after / before):.0%} on average.",
            lead="Best split of the budget:",
        )

    def plot(self, path: str | Path) -> None:
        """Write the plot of each term's standard error against the numbers of labels."""
        from debiasbench.analysis.plan.plot import draw_projections
        from debiasbench.render.plotting import save

        held = self.sample.n_expert, self.sample.n_total
        save(path, lambda kind: draw_projections(self.at, held, f"Projected precision of {self.method}", kind))
