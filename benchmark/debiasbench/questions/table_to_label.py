"""A user's table from which rows are to be drawn for labelling. It need not have any expert label yet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.limits import MAX_CLASSES
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.core.records.labels import Label
from debiasbench.inputs.cells import Cells, label_with_classes, meaning
from debiasbench.inputs.formats.numerals import TEXT, Notation, read_columns
from debiasbench.inputs.reader import Chooser, read_table
from debiasbench.questions.answers import likely_classes
from debiasbench.questions.expert_labels import Documents
from debiasbench.questions.labelling.folder import LabellingFolder
from debiasbench.questions.table import UserTable

_MOST_POINTS = 20  # of a scale that coders choose from


@dataclass(frozen=True, kw_only=True)
class Unlabelled(Population):
    """A population with what a round needs to know of its table."""

    documents: Documents
    kept: Bools  # the documents that are rows of the population
    used: list[str]  # the columns that the analysis reads
    id: str | None
    folder: LabellingFolder | None
    earlier: list[str]
    choices: dict[str, Label]  # what coders choose from
    ordered: list[str]  # the labels whose classes have an order of their own
    true_rows: Ints | None  # if gold is made up, so that the formula can be encoded: the rows on which it is not


class TableToLabel(UserTable):
    classes: dict[str, tuple[Any, ...]] = {}  # by label; by default, those that annotators and experts have given

    @property
    def _may_lack_labels(self) -> bool:
        return True

    def _check_first_round(self, folder: LabellingFolder) -> None:
        if any(path.stem.startswith("round-") for path in folder.sheets):
            super()._check_first_round(folder)

    @cached_property
    def whole(self) -> pd.DataFrame:
        """The table as it stands, to be written out again with the drawn rows marked."""
        return read_table(self.path, sheet=self.sheet, split=self.split, encoding=self.encoding)

    def _table(self, choose: Chooser, codes: Chooser) -> pd.DataFrame:
        """Without a labelling folder, the whole table is needed anyway, and is read only once."""
        if self.labelling or not isinstance(self.path, str | Path):
            return super()._table(choose, codes)
        table = read_table(self.whole, choose)
        texts = [column for _, column in table.items() if column.dtype == TEXT]
        for column in read_columns(texts, Notation.of(texts, point_is_usual=True), codes(list(table))):
            table[column.name] = column
        return table

    def load(self, registry: Registry | None = None, keep: Sequence[str] = ()) -> Unlabelled:
        own, documents = self._read(registry, keep)
        if not own.labels:
            raise InputError("plan needs an annotator's predictions. Name them with --label.")
        table = documents.table.copy(deep=False)
        gold = {n: Cells.read(table[n] if n in table else pd.Series(np.nan, table.index, name=n)) for n in own.labels}
        choices = {name: own._choices(cells, table) for name, cells in gold.items()}
        orders = {name: order for name, cells in gold.items() if (order := own._order(cells, table, choices[name]))}
        choices |= {name: label_of(name, order) for name, order in orders.items()}
        is_labelled = np.logical_and.reduce([cells.filled for cells in gold.values()])
        if is_made_up := any(len(cells.meanings) < 2 for cells in gold.values()):
            for name, cells in gold.items():
                table[name] = cells.column.astype(object).where(is_labelled, _made_up(choices[name], table, own.labels))
                if name in orders:
                    spelt = {meaning(word): word for word in orders[name]}
                    table[name] = pd.Categorical(
                        table[name].map(lambda cell, to=spelt: to.get(meaning(cell))), orders[name]
                    )
            own = own.model_copy(update=dict.fromkeys(["assume_clean", "assume_perfect", "assume_random"], True))
        population, kept = own._population(
            replace(documents, table=table, ratings={}) if is_made_up else documents, is_labelled
        )
        return Unlabelled(
            **vars(population),
            documents=documents,
            kept=kept,
            used=own._used(list(table)),
            id=own.id,
            folder=self._folder,
            earlier=own._earlier,
            choices=choices,
            ordered=list(orders),
            true_rows=np.flatnonzero(is_labelled[kept]) if is_made_up else None,
        )

    def _order(self, gold: Cells, table: pd.DataFrame, choices: Label) -> list[str]:
        """Worded classes in the order of --classes, or of a factor that holds them all. Otherwise none."""
        name = str(gold.column.name)
        columns = gold.column, *(table[column] for column in self.labels[name])
        orders = [list(map(spell, own)) for key, own in self.classes.items() if key.casefold() == name.casefold()]
        orders += [list(map(spell, own.cat.categories)) for own in columns if own.dtype == "category"]
        for order in orders if any(isinstance(value, str) for value in choices.classes) else ():
            if len(kept := [word for word in order if meaning(word) in choices.classes]) == len(choices.classes):
                return kept
        return []

    def _choices(self, gold: Cells, table: pd.DataFrame) -> Label:
        """A label's classes, or the points of its scale. Any other quantity has none."""
        name = str(gold.column.name)
        given = {find_name("label in --classes:", key, self.labels): own for key, own in self.classes.items()}
        kind = self._outcome_kind if name == self._formula(table).outcome else None
        if name in given:
            return label_with_classes(Cells.read(pd.Series(list(map(spell, given[name])), name=name)))
        answers = [table[column] for column in self.labels[name]]
        numbers = np.concatenate([Cells.read(own).numbers for own in answers])
        if len(numbers := numbers[np.isfinite(numbers)]) > len(table) / 2 and not self.recode:
            is_chance = ((numbers >= 0) & (numbers <= 1)).all() and kind in (None, "binary")
            if is_chance and len(gold.meanings) <= 2:
                return label_with_classes(gold) if len(gold.meanings) == 2 else Label(name, (0.0, 1.0), ("0", "1"))
            most = MAX_CLASSES if kind == "classes" or name in self._formula(table).categorical else _MOST_POINTS
            if kind == "count" or (numbers % 1).any() or len(np.unique(numbers)) > most:
                return Label(name)
        names = [*gold.names, *likely_classes(answers, self.recode)]
        if len((cells := Cells.read(pd.Series(names, name=name, dtype=object))).meanings) < 2:
            raise InputError(
                f"The annotators' answers do not show the classes of {name!r}: they give "
                f"{listing(cells.names) or 'none'}. Name them with --classes."
            )
        return label_with_classes(cells)


def label_of(name: str, classes: Sequence[str]) -> Label:
    """With these classes, in this order."""
    return Label(name, tuple(value for own in classes if (value := meaning(own)) is not None), tuple(classes))


def _made_up(label: Label, table: pd.DataFrame, annotators: dict[str, tuple[str, ...]]) -> Any:
    """Valid values on every row: each class in turn, or the first annotator's numbers."""
    if label.classes:
        return np.resize(np.array(label.classes if label.is_number else label.class_names, dtype=object), len(table))
    numbers = Cells.read(table[annotators[label.name][0]]).numbers
    return np.where(np.isfinite(numbers), numbers, np.nanmedian(numbers))
