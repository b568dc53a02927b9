"""From a table's header and its options to the columns to read. Names are resolved, and the formula parsed, here."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError, find_name
from debiasbench.core.options import ColumnRole
from debiasbench.inputs.cells import meaning
from debiasbench.questions.drawn_rows import telling_columns
from debiasbench.questions.formula.conditions import as_formula, blank_words, parse_conditions
from debiasbench.questions.formula.expressions import Expression
from debiasbench.questions.formula.terms import ParsedFormula, parse_formula
from debiasbench.questions.formula.unit_means import MEANS
from debiasbench.questions.options import TableOptions


@dataclass(frozen=True)
class Resolution:
    """A question whose every name is spelt as in the table."""

    options: TableOptions
    formula: ParsedFormula
    conditions: list[Expression]  # Of the subset.
    used: list[str]  # The columns that the analysis reads, apart from the experts' labels.
    to_read: list[str]

    @property
    def model(self) -> Model | None:
        """The model, if one was asked for."""
        return self.options.model if isinstance(self.options.model, Model) else None

    @property
    def labels(self) -> tuple[str, ...]:
        """The variables that need an expert. In a trial without annotators, that is the outcome."""
        return tuple(self.options.labels) or self.formula.left.columns

    @property
    def covariates(self) -> list[str]:
        """The columns of the formula and of the subset that are known on every row."""
        columns = dict.fromkeys([*self.formula.columns, *as_formula(self.conditions).columns])
        return [name for name in columns if name not in self.labels]

    @property
    def coded(self) -> set[str]:
        """The columns whose cells are codes, not numbers."""
        return self.formula.coded | (as_formula(self.conditions).coded - set(self.formula.columns))

    def subset_by(self, labels: bool) -> list[Expression]:
        """The subset's conditions that hold a label, or those that hold none."""
        return [each for each in self.conditions if bool(set(each.columns) & set(self.labels)) == labels]

    def outcome_kind(self, column: str | None) -> str | None:
        """What the model takes a column for, such as "count" or "classes", if it is the outcome."""
        return self.model.outcome if self.model and column == self.formula.outcome else None

    @property
    def codes(self) -> list[str]:
        """The columns whose digits are ids, class codes or mere text, which the reader must leave as typed."""
        values = {*self.used, *self.options.labels, *self.options.coder_columns}
        values -= {*self.coded, *self.options.columns_named([ColumnRole.CODES])}
        words = chain(self.options.recode, *self.options.classes.values(), blank_words(self.options.subset or ""))
        if any(meaning(word) is None for word in words):
            values -= {*self.options.labels, *self.options.coder_columns, *self.options.annotator_columns}  # NA stays.
        return [name for name in self.to_read if name not in values or self.outcome_kind(name) == "classes"]

    @property
    def quantities(self) -> list[str]:
        """The columns whose codes are needed, where a file gives both codes and value labels."""
        formula = self.formula
        quantities = []
        if self.options.treatment or not formula.outcome or self.outcome_kind(formula.outcome) in ("number", "count"):
            quantities += [name for name in formula.left.columns if name not in formula.worded]
        quantities += formula.right.arguments_of({"I"})
        quantities += self.options.columns_named([ColumnRole.NUMBERS])
        quantities += formula.right.arguments_of(MEANS) - formula.worded
        return quantities


def resolve(
    options: TableOptions, header: Sequence[str], extra: Sequence[str], optional: Sequence[str], may_lack_labels: bool
) -> Resolution:
    """Resolve the options against a header. The `extra` columns are read too, and so is any `optional` one it has."""
    options = _spelt_as(options, header, may_lack_labels)
    variables = list(dict.fromkeys([*header, *options.labels]))
    formula = parse_formula(options.formula, variables)
    conditions = parse_conditions(options.subset, variables)
    named = [*formula.columns, *options.columns_named(), *as_formula(conditions).columns]
    used = [name for name in dict.fromkeys(named) if name not in options.labels]

    wanted = [*used, options.id] if options.id else [*used]
    wanted += [find_name("column", name, header) for name in extra]
    wanted += [*options.labels, *options.coder_columns, *optional]
    wanted += telling_columns(header, options)
    to_read = [name for name in dict.fromkeys(wanted) if name in header]
    for name in to_read:
        if header.count(name) > 1:
            raise InputError(f"The table has {header.count(name)} columns called {name!r}. Rename them.")
    return Resolution(options, formula, conditions, used, to_read)


def _spelt_as(options: TableOptions, header: Sequence[str], may_lack_labels: bool) -> TableOptions:
    """The same options, with every column's name in the case that the table has it in."""
    present = set(map(str.casefold, header))
    made_by_coders = set(map(str.casefold, options.coders))

    def find(name: str, may_lack: bool = False) -> str:
        if may_lack and name.casefold() not in present:
            return name
        return find_name("column", name, header)

    golds = [find(name, may_lack_labels or name.casefold() in made_by_coders) for name in options.labels]
    options = options.respelt(find)
    labels: dict[str, tuple[str, ...]] = {}
    for gold, annotators in zip(golds, options.labels.values(), strict=True):
        labels[gold] = labels.get(gold, ()) + annotators

    coders = {}
    for name, columns in options.coders.items():
        label = find_name("label in --coders:", name, labels or [name])
        coders[label] = tuple(find(column, bool(options.labelling)) for column in columns)  # It may be in a sheet.

    update = {
        "labels": labels,
        "coders": coders,
        "confidence": {find(annotator): column for annotator, column in options.confidence.items()},
        "id": options.id and find(options.id),
    }
    return options.model_copy(update=update)
