"""A user's own table and question, spelt the same way in every command."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import field_validator

from debiasbench.analysis.randomness import check_design, check_random
from debiasbench.concepts.arrays import Bools
from debiasbench.concepts.dataset import Dataset, Population, Provenance
from debiasbench.concepts.model import Model
from debiasbench.concepts.question import Annotator, Question
from debiasbench.concepts.ratings import Ratings
from debiasbench.concepts.sample import Sample
from debiasbench.errors import InputError, find_name, listing
from debiasbench.inputs import plausibility
from debiasbench.inputs.answers import read_answers
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.covariates import complete_rows
from debiasbench.inputs.documents import check_copies, counted, likely_ids
from debiasbench.inputs.expert_labels import PROBABILITY, STRATUM, Documents, recorded_draw, stratify
from debiasbench.inputs.formula.reader import quote
from debiasbench.inputs.formula.terms import ParsedFormula, parse_formula
from debiasbench.inputs.labelling.folder import Folder
from debiasbench.inputs.reader import read_table
from debiasbench.inputs.value_labels import coded_as, match_codings
from debiasbench.notes import series, spell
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
    strata: tuple[str, ...] = ()
    id: str | None = None
    coders: dict[str, tuple[str, ...]] = {}  # each label's columns, one for each coder
    labelling: str | None = None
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

    @field_validator("labels", "coders", mode="before")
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

    def load(self, registry: Registry | None = None, keep: Sequence[str] = ()) -> Population:
        """`registry` knows any model from a plug-in, and `keep` names further columns to read."""
        own, documents = self._read(registry, keep)
        return own._population(documents)[0]

    def _read(self, registry: Registry | None, keep: Sequence[str]) -> tuple[Self, Documents]:
        """The options as the table and any labelling folder spell them, and the table's documents."""
        self._check_options()  # before a large file is read
        own = self.model_copy(
            update={"model": self.model and (registry or builtin_registry()).resolve(Model, self.model)}
        )
        if self._folder and (record := self._folder.record):
            own = own.model_copy(update={"id": record.settings.id})
        options = {"sheet": self.sheet, "split": self.split, "encoding": self.encoding}
        table = read_table(self.path, partial(own._choose, keep=keep), codes=own._codes, **options)
        if table.empty:
            raise InputError("The table has no rows.")
        plausibility.check_header_rows(table)
        own = own._spelt_as(list(table.columns))
        coders = {name: own.coders.get(name, (name,)) for name in own.labels or own._formula(table).left.columns}
        return own, Documents.gather(table.copy(deep=False), coders, own.id, self._folder)

    @cached_property
    def _folder(self) -> Folder | None:
        return Folder.open(Path(self.labelling).expanduser(), self.path) if self.labelling else None

    @property
    def _outcome_kind(self) -> str | None:
        return self.model.outcome if isinstance(self.model, Model) else None

    def _formula(self, columns: Iterable[str]) -> ParsedFormula:
        return parse_formula(self.formula, list(dict.fromkeys([*columns, *self.labels])))

    def _population(self, documents: Documents, is_labelled: Bools | None = None) -> tuple[Population, Bools]:
        """The population, and which of the documents it keeps. `is_labelled` is given if other gold is made up."""
        table = documents.table.copy(deep=False)
        formula = self._formula(table)
        labels = tuple(self.labels) or formula.left.columns
        known = [name for name in formula.columns if name not in labels]
        is_labelled = Cells.read(table[labels[0]]).filled if is_labelled is None else is_labelled
        if not (self.id or self.cluster or self.assume_random or self.labelling):
            answers = [column for own in self.labels.values() for column in own]
            check_copies(table, is_labelled, likely_ids(list(table)), [*known, *answers])
        if self._folder and documents.places is not None:
            recorded_draw(table, self._folder, documents.places)
            known.append(PROBABILITY)
        table, kept, dropped = complete_rows(table, known, formula)
        drawn = self._draw(table, is_labelled[kept])
        read_answers(table, self.labels, self.recode)
        match_codings(table, self.labels, self._quantities(formula))
        ratings = {name: own.on_rows(kept) for name, own in documents.ratings.items()}
        ratings = {name: Ratings(own.rows, coded_as(table, own.cells)) for name, own in ratings.items()}
        cells = {gold: [Cells.read(table[name]) for name in (gold, *own)] for gold, own in self.labels.items()}
        for name, (gold, *annotators) in cells.items():
            every = Cells.read(ratings[name].cells) if ratings else gold
            self._check_label(gold, every, annotators, formula)
            cells[name][0] = Cells.read(counted(ratings[name]).cells) if ratings else gold
        model: str | Model | None = self.model if isinstance(self.model, Model) else None
        if not model and not self.treatment and (outcome := formula.outcome):
            gold, *annotators = cells.get(outcome) or [Cells.read(table[outcome])]
            model = plausibility.infer_model(gold, annotators, outcome in formula.categorical)
        trial = self.treatment, self.treatment_probability
        question = Question(self.formula, model or "linear", labels, self.reference, self.cluster, *trial)
        provenance = Provenance(gold="the table's own labels", annotators="the table's own columns", licence="")
        return Population(
            table, question, self._annotators(), provenance, dropped=dropped, ratings=ratings, **drawn
        ), kept

    def _draw(self, table: pd.DataFrame, is_labelled: Bools) -> dict[str, Any]:
        """How the expert rows were drawn, as fields of the population. The table gains any columns that these name."""
        strata, drawn = list(self.strata), f"at random within each value of {listing(self.strata)}"
        if self._folder and (record := self._folder.record):
            designs = series(list(dict.fromkeys(record.settings.designs)))
            drawn = f"in {record.number} round{'s' * (record.number > 1)}, by the design {designs}"
            if record.settings.kind != "strata":
                return {"probability": PROBABILITY if record.settings.kind == "unequal" else None, "drawn": drawn}
            strata = [STRATUM]
        if not strata or not is_labelled.any():
            drawn = f"with the probabilities in {self.probability!r}" * bool(self.probability)
            return {"probability": self.probability, "drawn": drawn}
        stratify(table, strata, is_labelled)
        return {"probability": PROBABILITY, "strata": STRATUM, "drawn": drawn}

    def _check_label(self, gold: Cells, ratings: Cells, annotators: list[Cells], formula: ParsedFormula) -> None:
        """`gold` has a cell for each row, and `ratings` one for each label that a coder gave."""
        name = str(gold.column.name)
        plausibility.check_declared_classes(gold, annotators)
        has_classes = name in formula.categorical or (
            name == formula.outcome and self._outcome_kind in ("classes", "ordered")
        )
        if has_classes:
            plausibility.check_class_codes(ratings)
        if not self.assume_clean:
            plausibility.check_strays(ratings, annotators, name == formula.outcome and self._outcome_kind == "count")
        for answers in annotators:
            if not (self.assume_clean or has_classes):
                plausibility.check_scale(gold, answers)
            if not (self.assume_perfect or self.labelling):  # the folder's record shows that no answer was changed
                plausibility.check_independent(gold, answers)
        if name in formula.right.bare and not has_classes and plausibility.are_class_codes(gold, annotators):
            raise InputError(
                f"The label {name!r} holds {listing(gold.names)}, which look like class codes. Write "
                f"C({quote(name)}) for one dummy for each, or I({quote(name)}) if it is a quantity."
            )

    def check(self, sample: Sample) -> None:
        if self._folder and self._folder.record and not self._folder.record.settings.has_pilot:
            return  # its rows are known to be drawn as it says
        check_design(sample)
        if not self.assume_random:
            check_random(sample)

    def _check_options(self) -> None:
        self._annotators()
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

    def _check_first_round(self, folder: Folder) -> None:
        raise InputError(
            f"{folder.path} has no record of a round, such as round-1.record.parquet, which holds the rows' "
            "probabilities. Check the path, or draw the rows with plan --select."
        )

    @property
    def _earlier(self) -> list[str]:
        return [name.casefold() for name in (*filter(None, [self.probability]), *self.strata)]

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

    @property
    def _may_lack_labels(self) -> bool:
        """Whether the table need not have the labels' columns."""
        return bool(self.labelling)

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
        single = "probability", "cluster", "treatment", "id"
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
            *filter(None, (own.probability, own.cluster, own.treatment)),
        ]
        return [name for name in dict.fromkeys(named) if name not in own.labels]

    def _choose(self, columns: list[str], keep: Sequence[str]) -> list[str]:
        own, record = self._spelt_as(columns), self._folder and self._folder.record
        optional = [*own.labels, *(column for coders in own.coders.values() for column in coders)]
        optional += [*record.settings.digests, *record.settings.shown] if record else []
        optional += [] if own.id or own.cluster or own.assume_random or own.labelling else likely_ids(columns)
        needed = [*self._used(columns), *filter(None, [own.id]), *(find_name("column", c, columns) for c in keep)]
        chosen = list(dict.fromkeys([*needed, *(name for name in optional if name in columns)]))
        for column in chosen:
            if columns.count(column) > 1:
                raise InputError(f"The table has {columns.count(column)} columns called {column!r}. Rename them.")
        return chosen

    def _codes(self, columns: list[str]) -> list[str]:
        """The columns whose digits are ids, class codes or mere text, which the reader must leave as typed."""
        own = self._spelt_as(columns)
        formula = own._formula(columns)
        classes = formula.outcome if self._outcome_kind == "classes" else None
        labels = {*own.labels, *(column for coders in own.coders.values() for column in coders)}
        others = set(columns) - labels - set(self._used(columns))
        return [name for name in columns if name in formula.coded or name in (own.cluster, classes, *others)]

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
