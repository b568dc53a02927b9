"""A user's table from which rows are to be drawn for labelling. It need not have any expert label yet.

How a label is coded, and which model suits it, usually follows from the experts' cells. Until those show two values,
it follows from what coders will choose from.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.core.adapters.registry import Registry, builtin_registry
from debiasbench.core.errors import InputError, listing
from debiasbench.core.limits import MAX_CLASSES
from debiasbench.core.notes import spell
from debiasbench.core.records.labels import Label
from debiasbench.inputs.cells import Cells, as_value, label_with_classes, meaning, value_of
from debiasbench.inputs.formats.numerals import TEXT, Notation, read_columns
from debiasbench.inputs.reader import Chooser, read_table
from debiasbench.inputs.value_labels import match_codings
from debiasbench.questions.answers import likely_classes, tidy_answers
from debiasbench.questions.columns import Resolution
from debiasbench.questions.expert_labels import Documents
from debiasbench.questions.label_reading import check_regressor, with_suitable_model
from debiasbench.questions.labelling.folder import LabellingFolder
from debiasbench.questions.other_scales import put_on_scale
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.preparation import checked_population, complete_population
from debiasbench.questions.scheme import Scheme, check_schemes
from debiasbench.questions.subset import classes_inside
from debiasbench.questions.table import UserTable

_MOST_POINTS = 20  # Coders choose from the points of a scale that has no more.


@dataclass(frozen=True, kw_only=True)
class Unlabelled(TablePopulation):
    """A population with what a round needs to know of its table."""

    documents: Documents
    used: list[str]  # The columns that the analysis reads.
    id: str | None
    folder: LabellingFolder | None
    earlier: list[str]  # The columns that say how the labels so far were drawn.
    choices: dict[str, Label]  # What coders choose from.
    ordered: list[str]  # The labels whose classes were given in an order.


class TableToLabel(UserTable):
    is_to_be_labelled = True

    @cached_property
    def whole(self) -> pd.DataFrame:
        """The table as it stands, to be written out again with the drawn rows marked."""
        return read_table(self.path, sheet=self.sheet, split=self.split, encoding=self.encoding)

    def _read_main(self, choose: Chooser, codes: Chooser) -> pd.DataFrame:
        """Without a labelling folder, the whole file is needed anyway, so it is read only once."""
        if self.labelling or not isinstance(self.path, str | Path):
            return super()._read_main(choose, codes)
        table = read_table(self.whole, choose)
        texts = [column for _, column in table.items() if column.dtype == TEXT]
        for column in read_columns(texts, Notation.of(texts, point_is_usual=True), codes(list(table))):
            table[column.name] = column
        return table

    def load(self, registry: Registry | None = None, keep: Sequence[str] = ()) -> Unlabelled:
        resolution, documents = self._read_documents(registry or builtin_registry(), keep)
        options = resolution.options
        if not options.labels:
            raise InputError("plan needs an annotator's predictions. Name them with --label.")
        table = documents.table.copy(deep=False)
        for name in options.labels.keys() - set(table):
            table[name] = np.nan
        gold = {name: Cells.read(table[name]) for name in options.labels}

        declared = {name: Scheme.of(self, name).recoded_classes for name in options.labels}
        choices = {}
        ordered = []
        for name, columns in options.labels.items():
            answers = [table[column] for column in columns]
            choices[name] = _choices(gold[name], answers, declared[name], resolution)
            order = _order(choices[name], declared[name], [table[name], *answers])
            if order:
                choices[name] = label_of(name, order)
                ordered.append(name)

        if all(len(cells.meanings) > 1 for cells in gold.values()):
            population = checked_population(resolution, documents, self.folder, self.needs_every_class)
        else:
            written = {name: given.cells for name, given in documents.ratings.items()}
            check_schemes(written or {name: table[name] for name in options.labels}, options)
            is_labelled = np.logical_and.reduce([cells.filled for cells in gold.values()])
            for name in options.labels:  # A row is an expert row only once it has every label.
                table[name] = table[name].astype(object).where(is_labelled)
            population = complete_population(resolution, replace(documents, table=table), self.folder)
            population = _with_choices_read(population, resolution, choices, ordered)
        return Unlabelled(
            **vars(population),
            documents=documents,
            used=resolution.used,
            id=options.id,
            folder=self.folder,
            earlier=options.draw_columns,
            choices=choices,
            ordered=ordered,
        )


def label_of(name: str, classes: Sequence[str]) -> Label:
    """The label with these classes, in this order."""
    return Label(name, tuple(map(value_of, classes)), tuple(classes))


def _choices(gold: Cells, answers: Sequence[pd.Series], declared: list[str], resolution: Resolution) -> Label:
    """A label's classes, or the points of its scale. Any other quantity has none."""
    name = str(gold.column.name)
    recode = resolution.options.recode
    scale = Scheme.of(resolution.options, name).scale  # An earlier round may have declared it.
    if declared and not scale:
        return label_with_classes(Cells.read(pd.Series(declared, name=name)))

    numbers = np.concatenate([Cells.read(column).numbers for column in answers])
    numbers = numbers[np.isfinite(numbers)]
    if scale:
        low, high = scale
        has_points = high - low < _MOST_POINTS and not (np.append(numbers, scale) % 1).any()
        if any(isinstance(meaning(text), float) for text in declared):  # The points are listed.
            return label_with_classes(Cells.read(pd.Series(declared, name=name)))
        points = list(map(spell, np.arange(low, high + 1).tolist())) if has_points else []
        return label_with_classes(Cells.read(pd.Series([*points, *declared], name=name))) if points else Label(name)
    if len(numbers) > len(gold.column) / 2 and not recode:
        kind = resolution.outcome_kind(name)
        are_probabilities = numbers.min() >= 0 and numbers.max() <= 1 and kind in (None, "binary")
        if are_probabilities and len(gold.meanings) <= 2:
            return label_with_classes(gold) if len(gold.meanings) == 2 else label_of(name, ["0", "1"])
        has_classes = kind == "classes" or name in resolution.formula.categorical
        most = MAX_CLASSES if has_classes else _MOST_POINTS
        if kind == "count" or (numbers % 1).any() or len(np.unique(numbers)) > most:
            return Label(name)

    cells = Cells.read(pd.Series([*gold.texts, *likely_classes(answers, recode)], name=name, dtype=object))
    if len(cells.meanings) < 2:
        raise InputError(
            f"The annotators' answers do not show the classes of {name!r}: they give "
            f"{listing(cells.names) or 'none'}. Name them with --classes."
        )
    return label_with_classes(cells)


def _order(choices: Label, declared: list[str], columns: Sequence[pd.Series]) -> list[str]:
    """Worded classes in the declared order, or in that of a factor that holds them all. Otherwise none."""
    if not any(isinstance(value, str) for value in choices.classes):
        return []
    factors = [map(spell, column.cat.categories) for column in columns if column.dtype == "category"]
    for words in (declared, *factors):
        names = dict(zip(choices.classes, choices.class_names, strict=True))
        order = [names[value] for value in map(value_of, words) if value in names]
        if len(order) == len(choices.classes):
            return order
    return []


def _with_choices_read(
    population: TablePopulation, resolution: Resolution, choices: Mapping[str, Label], ordered: Sequence[str]
) -> TablePopulation:
    """Bring the answers into the coding of the coders' choices, and choose a model if none was asked for."""
    table = population.table
    options = resolution.options
    possible = {}
    for name, label in choices.items():
        possible[name] = _possible_values(label, table[name], table[options.labels[name][0]], name in ordered)
    tidy_answers(table, options, possible)
    match_codings(table, options.labels, resolution.quantities, possible)

    for name, columns in options.labels.items():
        scheme = Scheme.of(options, name)
        if scheme.scale or len(scheme.numbers) > 2:
            for column in dict.fromkeys(columns):
                put_on_scale(table, Cells.read(table[column]), Cells.read(table[name]), scheme.numbers, False)
        if not choices[name].classes:
            possible[name] = _possible_values(choices[name], table[name], table[columns[0]], is_ordered=False)
        elif name in resolution.formula.columns:  # It is coded by the classes that leave a row inside the question.
            inside = classes_inside(population, name, possible[name].tolist())
            if scheme.scale:
                inside = [text for text in inside if isinstance(meaning(text), float)]
            dtype = pd.CategoricalDtype(inside) if name in ordered else None
            possible[name] = pd.Series(inside, name=name, dtype=dtype)

    # Only the experts' labels could show that many whole numbers are a quantity, so these are set beside themselves.
    evidence = {}
    for name, column in possible.items():
        values = Cells.read(column)
        evidence[name] = values, [] if choices[name].classes else [values]
        check_regressor(*evidence[name], resolution)
    return with_suitable_model(replace(population, possible_values=possible), resolution, evidence)


def _possible_values(choices: Label, gold: pd.Series, answers: pd.Series, is_ordered: bool) -> pd.Series:
    """A label's classes, or for a quantity an annotator's numbers, and any other value that an expert has given."""
    given = Cells.read(gold)
    others = [name for value, name in zip(given.meanings, given.texts, strict=True) if value not in choices.classes]
    if choices.classes:
        values = [*map(as_value, choices.class_names), *others]
    else:
        numbers = Cells.read(answers).numbers
        values = np.where(np.isfinite(numbers), numbers, np.nanmedian(numbers)).tolist() + others
    return pd.Series(values, name=choices.name, dtype=pd.CategoricalDtype(values) if is_ordered else None)
