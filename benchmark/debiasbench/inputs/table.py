"""A user's own table and question, spelt the same way in every command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import field_validator

from debiasbench.concepts.cells import Cells, spell
from debiasbench.concepts.dataset import Dataset, Population, Provenance
from debiasbench.concepts.formula import ParsedFormula, parse_formula, quote
from debiasbench.concepts.question import Annotator, Model, Question
from debiasbench.concepts.sample import Sample
from debiasbench.errors import InputError, listing, unknown
from debiasbench.estimation.randomness import check_design, check_random
from debiasbench.inputs.reader import read_table
from debiasbench.inputs.tidy import check_declared_classes, check_recode, infer_model, recode_answers, tidy_covariate
from debiasbench.inputs.value_labels import match_codings
from debiasbench.notes import note


class UserTable(Dataset):
    """Your own table, with its formula and labels."""

    name = "table"

    path: Any  # a file, a Hugging Face data set or a DataFrame
    formula: str
    labels: dict[str, tuple[str, ...]] = {}  # each expert column's annotator columns
    model: Model | None = None
    confidence: dict[str, str] = {}  # each annotator column's confidence column
    recode: dict[str, str] = {}
    reference: str | None = None
    probability: str | None = None
    assume_random: bool = False
    cluster: str | None = None
    treatment: str | None = None
    treatment_probability: float | None = None
    scores: tuple[str, ...] = ()
    sheet: str | None = None
    split: str | None = None
    encoding: str | None = None

    @field_validator("labels", mode="before")
    @classmethod
    def _as_lists(cls, labels: Any) -> Any:
        if not isinstance(labels, Mapping):
            return labels
        return {gold: [columns] if isinstance(columns, str) else columns for gold, columns in labels.items()}

    @field_validator("reference", mode="before")
    @classmethod
    def _as_pairs(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return ",".join(f"{name}={spell(reference)}" for name, reference in value.items())
        return value if value is None else spell(value)

    @field_validator("recode", "sheet", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {spell(key): "" if item is None else spell(item) for key, item in value.items()}
        return value if value is None else spell(value)

    @property
    def title(self) -> str:
        return Path(self.path).stem if isinstance(self.path, str | Path) else self.name

    @property
    def variant(self) -> str:
        return ""

    def load(self) -> Population:
        annotators = self._annotators()
        table = read_table(self.path, self._choose, sheet=self.sheet, split=self.split, encoding=self.encoding)
        if table.empty:
            raise InputError("The table has no rows.")
        formula = parse_formula(self.formula, list(table.columns))
        labels = tuple(self.labels) or formula.left.columns
        table, dropped = self._complete_rows(table.copy(deep=False), formula, labels)
        if self.recode:
            self._recode(table)
        match_codings(table, self.labels, self._quantities(formula))
        check_declared_classes(table, self.labels)
        question = Question(
            self.formula,
            self.model or self._model(table, formula),
            labels,
            self.reference,
            self.cluster,
            self.treatment,
            self.treatment_probability,
        )
        provenance = Provenance(gold="the table's own labels", annotators="the table's own columns", licence="")
        return Population(table, question, annotators, provenance, probability=self.probability, dropped=dropped)

    def check(self, sample: Sample) -> None:
        check_design(sample)
        if not self.assume_random:
            check_random(sample)

    def _annotators(self) -> list[Annotator]:
        """Several labels' annotators pair by position."""
        if not self.labels and not self.treatment:
            raise InputError("Name the expert column and its annotators, as in --label offensive=gpt4.")
        if self.scores and not self.treatment:
            raise InputError("--score is for experiments. Add --treatment and --treatment-probability.")
        if len({len(columns) for columns in self.labels.values()}) > 1 or not all(self.labels.values()):
            raise InputError("Each --label needs the same number of annotators; they pair by position.")
        named = [column for columns in self.labels.values() for column in columns]
        if own := set(named) & set(self.labels):
            raise InputError(f"{listing(own)} cannot be both the experts' column and an annotator's.")
        for column in self.confidence:
            if column not in named:
                raise unknown("annotator in --confidence:", column, named)
        annotators = [
            Annotator(
                "+".join(columns),
                dict(zip(self.labels, columns, strict=True)),
                next((self.confidence[column] for column in columns if column in self.confidence), None),
                self.scores,
            )
            for columns in dict.fromkeys(zip(*self.labels.values(), strict=True))
        ]
        return annotators or ([Annotator("+".join(self.scores), scores=self.scores)] if self.scores else [])

    def _choose(self, columns: list[str]) -> list[str]:
        named = [
            *self.labels,
            *(column for annotators in self.labels.values() for column in annotators),
            *self.confidence.values(),
            *self.scores,
            *filter(None, (self.probability, self.cluster, self.treatment)),
        ]
        needed = list(dict.fromkeys([*parse_formula(self.formula, columns).columns, *named]))
        for column in needed:
            if column not in columns:
                raise unknown("column", column, columns)
            if columns.count(column) > 1:
                raise InputError(f"The table has {columns.count(column)} columns called {column!r}. Rename them.")
        return needed

    def _complete_rows(
        self, table: pd.DataFrame, formula: ParsedFormula, labels: tuple[str, ...]
    ) -> tuple[pd.DataFrame, dict[str, int]]:
        """Drop the rows that lack a value which no expert would supply, and count them by column."""
        complete, dropped = np.ones(len(table), dtype=bool), {}
        for name in formula.columns:
            if name in labels:
                continue
            if name != formula.outcome:
                table[name] = tidy_covariate(table[name], name in formula.categorical)
            filled = Cells.read(table[name]).filled if name == formula.outcome else table[name].notna().to_numpy()
            if lost := int((complete & ~filled).sum()):
                dropped[name] = lost
            complete &= filled
        if not complete.any():
            raise InputError(f"Every row lacks a value in {listing(dropped)}.")
        if dropped:
            table = table[complete].copy()
            for name in set(table.select_dtypes("category")) - set(labels):
                table[name] = table[name].cat.remove_unused_categories()
        return table, dropped

    def _recode(self, table: pd.DataFrame) -> None:
        check_recode(self.recode, [table[gold] for gold in self.labels])
        for gold, columns in self.labels.items():
            for column in dict.fromkeys(columns):
                if (recoded := recode_answers(table[column], table[gold], self.recode)) is None:
                    note(f"--recode leaves {column!r} alone: it is not in the coding that --recode maps from.")
                else:
                    table[column] = recoded

    def _quantities(self, formula: ParsedFormula) -> list[str]:
        """The columns whose codes are needed, where a file gives both codes and value labels."""
        is_quantity = self.treatment or self.model in ("linear", "poisson") or formula.outcome is None
        return [
            *(formula.left.columns if is_quantity else ()),
            *(name for name in formula.right.columns if f"I({quote(name)})" in self.formula),
            *self.confidence.values(),
            *self.scores,
            *filter(None, (self.probability, self.treatment)),
        ]

    def _model(self, table: pd.DataFrame, formula: ParsedFormula) -> Model:
        if self.treatment or formula.outcome is None:
            return "linear"
        return infer_model(table[formula.outcome], formula.outcome in formula.categorical)
