"""The options of a user's table, spelt the same way in every command, and the columns that they name."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import spell
from debiasbench.core.records.question import Annotator
from debiasbench.questions.documents import likely_ids
from debiasbench.questions.formula.terms import ParsedFormula, parse_formula
from debiasbench.questions.formula.unit_means import MEANS
from debiasbench.questions.labelling.folder import LabellingFolder


class TableOptions(Dataset):
    unsplit = "join", "strata"

    path: Any  # a file, a Hugging Face data set or a DataFrame
    formula: str
    labels: dict[str, tuple[str, ...]] = {}  # each expert column's annotator columns
    model: str | Model | dict[str, Any] | None = None  # by default, the one that suits the outcome
    confidence: dict[str, str] = {}  # each annotator column's confidence column
    recode: dict[str, str] = {}
    reference: str | None = None
    probability: str | None = None
    strata: tuple[str, ...] = ()
    id: str | None = None
    join: tuple[Any, ...] = ()  # further tables, matched by `id`
    coders: dict[str, tuple[str, ...]] = {}  # each label's columns, one for each coder
    labelling: str | None = None
    assume_random: bool = False
    assume_clean: bool = False
    assume_perfect: bool = False
    cluster: str | tuple[str, ...] | None = None
    weights: str | None = None
    unit: str | None = None
    treatment: str | None = None
    treatment_probability: float | None = None
    scores: tuple[str, ...] = ()
    sheet: str | None = None
    split: str | None = None
    encoding: str | None = None

    @field_validator("labels", "coders", mode="before")
    @classmethod
    def _as_lists(cls, labels: Any) -> Any:
        if not isinstance(labels, Mapping):
            return labels
        return {gold: [columns] if isinstance(columns, str) else columns for gold, columns in labels.items()}

    @model_validator(mode="before")
    @classmethod
    def _with_join_listed(cls, values: Any) -> Any:
        """A path is stored as text, and one table stands for a list of one."""
        tables = values.get("join", ())
        tables = tables if isinstance(tables, list | tuple) else [tables]
        return values | {"join": [str(own) if isinstance(own, Path) else own for own in tables]}

    @field_validator("reference", mode="before")
    @classmethod
    def _as_pairs(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return ",".join(f"{name}={spell(reference)}" for name, reference in value.items())
        return value if value is None else spell(value)

    @field_validator("recode", "sheet", "labelling", mode="before")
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

    @cached_property
    def _folder(self) -> LabellingFolder | None:
        return LabellingFolder.open(Path(self.labelling).expanduser(), self.path) if self.labelling else None

    @property
    def _outcome_kind(self) -> str | None:
        return self.model.outcome if isinstance(self.model, Model) else None

    @property
    def _clusters(self) -> tuple[str, ...]:
        names = [self.cluster] if isinstance(self.cluster, str) else self.cluster or ()
        return tuple({name.casefold(): name for name in names}.values())

    @property
    def _earlier(self) -> list[str]:
        return [name.casefold() for name in (*filter(None, [self.probability]), *self.strata)]

    @property
    def _may_lack_labels(self) -> bool:
        """Whether the table need not have the labels' columns."""
        return bool(self.labelling)

    def _formula(self, columns: Iterable[str]) -> ParsedFormula:
        return parse_formula(self.formula, list(dict.fromkeys([*columns, *self.labels])))

    def _check_options(self) -> None:
        self._annotators()
        if self.join and not (self.id or (self._folder and self._folder.record)):
            raise InputError("--join matches rows by their ids. Name that column with --id.")
        if len(self._clusters) > 2:
            raise InputError(f"Errors can be clustered in two ways at most, not by {listing(self._clusters)}.")
        if self.probability and self.strata:
            raise InputError("--strata gives every row its probability. Leave out --probability, or --strata.")
        for name, columns in self.coders.items():
            find_name("label in --coders:", name, self.labels or [name])
            if len(set(columns)) < len(columns) or set(columns) & {c for own in self.labels.values() for c in own}:
                raise InputError(f"--coders takes the experts' columns, each once, but has {listing(columns)}.")
        if not self._folder:
            return
        if not (record := self._folder.record):
            self._check_first_round(self._folder)
        elif self.id and self.id.casefold() != str(record.settings.id).casefold():
            used = f"by {record.settings.id!r}" if record.settings.id else "by their order"
            raise InputError(f"The rows in {self.labelling} are known {used}, not by {self.id!r}. Leave out --id.")
        elif self._earlier and self._earlier != record.settings.earlier:
            raise InputError(f"{self.labelling} holds every row's probability. Leave out --probability and --strata.")

    def _check_first_round(self, folder: LabellingFolder) -> None:
        raise InputError(
            f"{folder.path} has no record of a round, such as round-1.record.parquet, which holds the rows' "
            "probabilities. Check the path, or draw the rows with plan --select."
        )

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
        folded, coded = {name.casefold() for name in columns}, {name.casefold() for name in self.coders}

        def find(name: str, is_optional: bool = False) -> str:
            return name if is_optional and name.casefold() not in folded else find_name("column", name, columns)

        labels: dict[str, tuple[str, ...]] = {}
        for name, annotators in self.labels.items():
            gold = find(name, self._may_lack_labels or name.casefold() in coded)
            labels[gold] = (*labels.get(gold, ()), *map(find, annotators))
        coders = {
            find_name("label in --coders:", name, labels or [name]): tuple(find(c, bool(self.labelling)) for c in own)
            for name, own in self.coders.items()
        }
        update: dict[str, Any] = {"labels": labels, "coders": coders}
        update["confidence"] = {find(annotator): find(column) for annotator, column in self.confidence.items()}
        update |= {key: tuple(map(find, getattr(self, key))) for key in ("scores", "strata")}
        update["cluster"] = tuple(map(find, self._clusters)) or None
        single = "probability", "treatment", "id", "weights", "unit"
        return self.model_copy(update=update | {key: find(name) for key in single if (name := getattr(self, key))})

    def _used(self, columns: list[str]) -> list[str]:
        """The columns that the analysis reads, apart from the experts' labels."""
        own = self._spelt_as(columns)
        named = [
            *own._formula(columns).columns,
            *(column for annotators in own.labels.values() for column in annotators),
            *own.confidence.values(),
            *own.scores,
            *own.strata,
            *own._clusters,
            *filter(None, (own.probability, own.treatment, own.weights, own.unit)),
        ]
        return [name for name in dict.fromkeys(named) if name not in own.labels]

    def _choose(self, columns: list[str], keep: Sequence[str]) -> list[str]:
        own, record = self._spelt_as(columns), self._folder and self._folder.record
        optional = [*own.labels, *(column for coders in own.coders.values() for column in coders)]
        optional += [*record.settings.digests, *record.settings.shown] if record else []
        optional += [] if own.id or own.assume_random or own.labelling else likely_ids(columns)
        needed = [*self._used(columns), *filter(None, [own.id]), *(find_name("column", c, columns) for c in keep)]
        chosen = list(dict.fromkeys([*needed, *(name for name in optional if name in columns)]))
        for column in chosen:
            if columns.count(column) > 1:
                raise InputError(f"The table has {columns.count(column)} columns called {column!r}. Rename them.")
        return chosen

    def _mentioned(self, columns: list[str], keep: Sequence[str]) -> list[str]:
        """The ids of a file to join, and any column that an option may name. The other files are not known yet."""
        record = self._folder and self._folder.record
        names = [*self.labels, *keep, *self.confidence.values(), *self.scores, *self.strata, *self._clusters]
        names += [column for own in (*self.labels.values(), *self.coders.values()) for column in own]
        names += [*record.settings.digests, *record.settings.shown] if record else []
        names += filter(None, (self.probability, self.treatment, self.weights, self.unit))
        text = unicodedata.normalize("NFC", "\n".join([self.formula, *names])).casefold()
        named = [name for name in columns if re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", text)]
        return list(dict.fromkeys([find_name("column", str(self.id), columns), *named]))

    def _codes(self, columns: list[str]) -> list[str]:
        """The columns whose digits are ids, class codes or mere text, which the reader must leave as typed."""
        own = self._spelt_as(columns)
        formula = own._formula(columns)
        classes = formula.outcome if self._outcome_kind == "classes" else None
        labels = {*own.labels, *(column for coders in own.coders.values() for column in coders)}
        others = set(columns) - labels - set(self._used(columns))
        return [
            name for name in columns if name in formula.coded or name in (*own._clusters, own.unit, classes, *others)
        ]

    def _quantities(self, formula: ParsedFormula) -> list[str]:
        """The columns whose codes are needed, where a file gives both codes and value labels."""
        is_quantity = self.treatment or self._outcome_kind in ("number", "count") or formula.outcome is None
        return [
            *(name for name in formula.left.columns if is_quantity and name not in formula.worded),
            *formula.right.arguments_of({"I"}),
            *self.confidence.values(),
            *self.scores,
            *filter(None, (self.probability, self.treatment, self.weights)),
            *(formula.right.arguments_of(MEANS) - formula.worded),
        ]
