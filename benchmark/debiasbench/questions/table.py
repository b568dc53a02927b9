"""Loading a user's own table: from its file and options to a checked population."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from debiasbench.core.adapters.dataset import Population, Provenance
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.registry import Registry, builtin_registry
from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import series
from debiasbench.core.progress import step
from debiasbench.core.records.arrays import Bools
from debiasbench.core.records.question import Question
from debiasbench.core.records.ratings import Ratings
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.formats.numerals import TEXT, to_numbers
from debiasbench.inputs.reader import Chooser, read_table
from debiasbench.inputs.value_labels import coded_as, match_codings
from debiasbench.questions import plausibility
from debiasbench.questions.answers import tidy_answers
from debiasbench.questions.clustering import group_codes
from debiasbench.questions.covariates import complete_rows
from debiasbench.questions.documents import check_copies, counted, likely_ids
from debiasbench.questions.expert_labels import PROBABILITY, STRATUM, Documents, recorded_draw, stratify
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.formula.terms import ParsedFormula
from debiasbench.questions.formula.unit_means import needed_by_units
from debiasbench.questions.randomness import check_design, check_random
from debiasbench.questions.table_options import TableOptions


class UserTable(TableOptions):
    """Your own table, with its formula and labels."""

    name = "table"
    needs_every_class: ClassVar[bool] = True  # A regression has no coefficient for a class that no expert gave.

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
            # Rows that were drawn in whole clusters are not independent, whatever else is asked.
            clusters = (*filter(None, [record.settings.cluster]), *self._clusters)
            own = own.model_copy(update={"id": record.settings.id, "cluster": clusters or None})
            own._check_options()
        others = own._files_to_join(keep)
        joined = [name for other in others.values() for name in other.columns[1:]]

        def among_all(pick: Chooser) -> Chooser:
            """The main table's part of what is picked from the columns of all files."""

            def own_part(columns: list[str]) -> list[str]:
                more = [name for name in dict.fromkeys(joined) if name.casefold() not in map(str.casefold, columns)]
                return [name for name in pick([*columns, *more]) if name in columns]

            return own_part

        table = self._table(among_all(partial(own._choose, keep=keep)), among_all(own._codes))
        if table.empty:
            raise InputError("The table has no rows.")
        plausibility.check_header_rows(table)
        step("Checking the table")
        spellings = {name.casefold(): name for name in (*reversed(joined), *table.columns)}
        columns = list(dict.fromkeys([*table.columns, *(spellings[name.casefold()] for name in joined)]))
        own = own._spelt_as(columns)
        needed, codes = own._choose(columns, keep), own._codes(columns)
        for file, other in others.items():  # it was read as text, before it was known which columns hold codes
            other = other.rename(columns=lambda name: spellings[name.casefold()])
            others[file] = other[[name for name in other if name in needed]]
            for name in set(others[file].select_dtypes("string")) - set(codes):
                others[file] = others[file].assign(**{name: to_numbers(other[name].astype(TEXT))})
        coders = {name: own.coders.get(name, (name,)) for name in own.labels or own._formula(columns).left.columns}
        own._check_join_order(table, others)
        return own, Documents.gather(table.copy(deep=False), others, coders, own.id, self._folder)

    def _table(self, choose: Chooser, codes: Chooser) -> pd.DataFrame:
        return read_table(self.path, choose, codes=codes, sheet=self.sheet, split=self.split, encoding=self.encoding)

    def _files_to_join(self, keep: Sequence[str]) -> dict[str, pd.DataFrame]:
        """By name, each with its ids first. The table's encoding holds for those of its own format."""
        found = {}
        for number, source in enumerate(self.join, 1):
            name = source if isinstance(source, str) else f"joined table {number}"
            is_alike = isinstance(self.path, str | Path) and Path(name).suffix == Path(self.path).suffix
            encoding = self.encoding if is_alike else None
            found[name] = read_table(source, partial(self._mentioned, keep=keep), codes=list, encoding=encoding)
            if found[name].columns.has_duplicates:
                raise InputError(f"{name} has two columns of a name that is needed. Rename one.")
        return found

    def _check_join_order(self, table: pd.DataFrame, others: Mapping[str, pd.DataFrame]) -> None:
        """With the experts' file as the table, every document without gold would be left out."""
        answers = {column for own in self.labels.values() for column in own} - set(table)
        is_all_gold = all(name in table and Cells.read(table[name]).filled.all() for name in self.labels)
        for name, other in others.items():
            if is_all_gold and answers & set(other) and other[self.id].nunique() > table[self.id].nunique():
                raise InputError(
                    f"The table has expert rows only, and {name} has more documents. Give the file with all documents "
                    "first, and the experts' file to --join."
                )

    def _population(self, documents: Documents, is_labelled: Bools | None = None) -> tuple[Population, Bools]:
        """The population, and which of the documents it keeps. `is_labelled` is given if other gold is made up."""
        table = documents.table.copy(deep=False)
        formula = self._formula(table)
        labels = tuple(self.labels) or formula.left.columns
        known = [name for name in formula.columns if name not in labels]
        is_labelled = Cells.read(table[labels[0]]).filled if is_labelled is None else is_labelled
        if not (self.id or self.assume_random or self.labelling):
            answers = [column for own in self.labels.values() for column in own]
            ids = [name for name in likely_ids(list(table)) if name not in self._clusters]
            check_copies(table, is_labelled, ids, [] if self.cluster or self.unit else [*known, *answers])
        if self.weights:  # a row without weight is no part of the population
            table[self.weights] = table[self.weights].mask(Cells.read(table[self.weights]).numbers == 0)
            known += [self.weights] * (self.weights not in known)
        if self._folder and documents.places is not None:
            recorded_draw(table, self._folder, documents.places)
            known.append(PROBABILITY)
        units = group_codes(table, self.unit) if self.unit else None
        needs = needed_by_units(formula, labels) if self.unit else []
        table, kept, dropped = complete_rows(table, known, formula, units, [n for n in needs if n != (self.weights,)])
        if PROBABILITY in dropped and self._folder and self._folder.record:
            dropped[f"{' or '.join(self._folder.record.settings.lacking)} at the first draw"] = dropped.pop(PROBABILITY)
        drawn = self._draw(table, is_labelled[kept])
        tidy_answers(table, self.labels, self.recode)
        match_codings(table, self.labels, self._quantities(formula))
        ratings = {name: own.on_rows(kept) for name, own in documents.ratings.items()}
        ratings = {
            name: Ratings(own.rows, coded_as(table, own.cells, self.labels.get(name, ())))
            for name, own in ratings.items()
        }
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
        first, second, *_ = *self._clusters, None, None
        asked = self.formula, model or "linear", labels, self.reference, first, *trial
        question = Question(*asked, second, self.weights, self.unit)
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
        if self.needs_every_class:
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

    def checks(self, sample: Sample) -> list[str]:
        """In words, the checks that a sample has passed once it is loaded, and those that were skipped."""
        drawn = "The expert rows' answers, covariates and places in the table fit the declared design."
        if self._folder and self._folder.record:
            drawn = "Every drawn row has a label, no other row has one, and the table is as it was at the draw."
        said = {
            "random": drawn * (not sample.is_fully_labelled),
            "clean": "No expert label looks like a typo or a placeholder, and the annotators use the experts' scale.",
            "perfect": "No annotator's column looks overwritten with the experts' labels.",
        }
        return [
            f"Not checked, because of --assume-{key}: {text}" if getattr(self, f"assume_{key}") else text
            for key, text in said.items()
            if text
        ]
