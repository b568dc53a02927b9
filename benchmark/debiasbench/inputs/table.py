"""A user's own table and question, spelt the same way in every command."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import field_validator

from debiasbench.analysis.randomness import check_design, check_random
from debiasbench.concepts.dataset import Dataset, Population, Provenance
from debiasbench.concepts.model import Model
from debiasbench.concepts.question import Annotator, Question
from debiasbench.concepts.sample import Sample
from debiasbench.errors import InputError, find_name, listing
from debiasbench.inputs import plausibility
from debiasbench.inputs.answers import check_recode, is_numeric, leading_labels, recode_answers
from debiasbench.inputs.cells import Cells, meaning
from debiasbench.inputs.covariates import tidy_covariate
from debiasbench.inputs.formula.reader import quote
from debiasbench.inputs.formula.terms import ParsedFormula, parse_formula
from debiasbench.inputs.reader import read_table
from debiasbench.inputs.value_labels import match_codings
from debiasbench.notes import note, spell
from debiasbench.registry import Registry, builtin_registry


class UserTable(Dataset):
    """Your own table, with its formula and labels."""

    name = "table"

    path: Any  # a file, a Hugging Face data set or a DataFrame
    formula: str
    labels: dict[str, tuple[str, ...]] = {}  # each expert column's annotator columns
    model: str | Model | dict[str, Any] | None = None  # by default, the one that suits the outcome
    confidence: dict[str, str] = {}  # each annotator column's confidence column
    recode: dict[str, str] = {}
    reference: str | None = None
    probability: str | None = None
    assume_random: bool = False
    assume_clean: bool = False
    assume_perfect: bool = False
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

    def load(self, registry: Registry | None = None, keep: Sequence[str] = ()) -> Population:
        """`registry` knows any model from a plug-in, and `keep` names further columns to read."""
        model = (registry or builtin_registry()).resolve(Model, self.model) if self.model else None
        return self.model_copy(update={"model": model})._load(keep)

    def _load(self, keep: Sequence[str]) -> Population:
        self._annotators()  # what is wrong with the options is said before a large file is read
        options = {"sheet": self.sheet, "split": self.split, "encoding": self.encoding}
        table = read_table(self.path, partial(self._choose, keep=keep), codes=self._codes, **options)
        if table.empty:
            raise InputError("The table has no rows.")
        plausibility.check_header_rows(table)
        return self._spelt_as(list(table.columns))._population(table.copy(deep=False))

    @property
    def _outcome_kind(self) -> str | None:
        return self.model.outcome if isinstance(self.model, Model) else None

    def _population(self, table: pd.DataFrame) -> Population:
        formula = parse_formula(self.formula, list(table.columns))
        labels = tuple(self.labels) or formula.left.columns
        table, dropped = self._complete_rows(table, formula, labels)
        self._read_answers(table)
        match_codings(table, self.labels, self._quantities(formula))
        cells = {gold: [Cells.read(table[name]) for name in (gold, *own)] for gold, own in self.labels.items()}
        for name, (gold, *annotators) in cells.items():
            self._check_label(name, gold, annotators, formula)
        model: str | Model | None = self.model if isinstance(self.model, Model) else None
        if not model and not self.treatment and (outcome := formula.outcome):
            gold, *annotators = cells.get(outcome) or [Cells.read(table[outcome])]
            model = plausibility.infer_model(gold, annotators, outcome in formula.categorical)
        question = Question(
            self.formula,
            model or "linear",
            labels,
            self.reference,
            self.cluster,
            self.treatment,
            self.treatment_probability,
        )
        provenance = Provenance(gold="the table's own labels", annotators="the table's own columns", licence="")
        return Population(
            table, question, self._annotators(), provenance, probability=self.probability, dropped=dropped
        )

    def _check_label(self, name: str, gold: Cells, annotators: list[Cells], formula: ParsedFormula) -> None:
        plausibility.check_declared_classes(gold, annotators)
        has_classes = name in formula.categorical or (
            name == formula.outcome and self._outcome_kind in ("classes", "ordered")
        )
        if has_classes:
            plausibility.check_class_codes(gold)
        if not self.assume_clean:
            plausibility.check_strays(gold, annotators, name == formula.outcome and self._outcome_kind == "count")
        for answers in annotators:
            if not (self.assume_clean or has_classes):
                plausibility.check_scale(gold, answers)
            if not self.assume_perfect:
                plausibility.check_independent(gold, answers)
        if name in formula.right.bare and not has_classes and plausibility.are_class_codes(gold, annotators):
            raise InputError(
                f"The label {name!r} holds {listing(gold.names)}, which look like class codes. Write "
                f"C({quote(name)}) for one dummy for each, or I({quote(name)}) if it is a quantity."
            )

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
            find_name("annotator in --confidence:", column, named)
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

    def _spelt_as(self, columns: list[str]) -> Self:
        """The same options, with every column's name in the case that the table has it in."""

        def find(name: str) -> str:
            return find_name("column", name, columns)

        labels: dict[str, tuple[str, ...]] = {}
        for gold, annotators in self.labels.items():
            labels[find(gold)] = (*labels.get(find(gold), ()), *map(find, annotators))
        single = {key: find(name) for key in ("probability", "cluster", "treatment") if (name := getattr(self, key))}
        confidence = {find(annotator): find(column) for annotator, column in self.confidence.items()}
        scores = tuple(map(find, self.scores))
        return self.model_copy(update={"labels": labels, "confidence": confidence, "scores": scores, **single})

    def _choose(self, columns: list[str], keep: Sequence[str]) -> list[str]:
        in_formula, own = parse_formula(self.formula, columns).columns, self._spelt_as(columns)
        named = [
            *own.labels,
            *(column for annotators in own.labels.values() for column in annotators),
            *own.confidence.values(),
            *own.scores,
            *filter(None, (own.probability, own.cluster, own.treatment)),
            *(find_name("column", name, columns) for name in keep),
        ]
        needed = list(dict.fromkeys([*in_formula, *named]))
        for column in needed:
            if columns.count(column) > 1:
                raise InputError(f"The table has {columns.count(column)} columns called {column!r}. Rename them.")
        return needed

    def _codes(self, columns: list[str]) -> list[str]:
        """The columns whose digits are ids or class codes, which the reader must leave as typed."""
        formula, own = parse_formula(self.formula, columns), self._spelt_as(columns)
        classes = formula.outcome if self._outcome_kind == "classes" else None
        return [name for name in columns if name in formula.coded or name in (own.cluster, classes)]

    def _complete_rows(
        self, table: pd.DataFrame, formula: ParsedFormula, labels: tuple[str, ...]
    ) -> tuple[pd.DataFrame, dict[str, int]]:
        """Drop the rows that lack a value which no expert would supply, and count them by column."""
        complete, dropped = np.ones(len(table), dtype=bool), {}
        for name in formula.columns:
            if name in labels:
                continue
            if name != formula.outcome:
                table[name] = tidy_covariate(table[name], name in formula.coded)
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

    def _read_answers(self, table: pd.DataFrame) -> None:
        check_recode(self.recode, [table[gold] for gold in self.labels])
        for name, columns in self.labels.items():
            gold = Cells.read(table[name])
            known = {*gold.meanings, *map(meaning, self.recode)}
            for column in dict.fromkeys(columns):
                table[column] = leading_labels(table[column], known, is_numeric(gold))
                if not self.recode:
                    continue
                if (recoded := recode_answers(table[column], table[name], self.recode)) is None:
                    note(f"--recode leaves {column!r} alone: it is not in the coding that --recode maps from.")
                else:
                    table[column] = recoded

    def _quantities(self, formula: ParsedFormula) -> list[str]:
        """The columns whose codes are needed, where a file gives both codes and value labels."""
        is_quantity = self.treatment or self._outcome_kind in ("number", "count") or formula.outcome is None
        return [
            *(name for name in formula.left.columns if is_quantity and name not in formula.worded),
            *formula.right.arguments_of({"I"}),
            *self.confidence.values(),
            *self.scores,
            *filter(None, (self.probability, self.treatment)),
        ]
