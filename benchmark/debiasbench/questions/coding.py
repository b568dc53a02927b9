"""How each label and the outcome are coded: as a quantity, or as classes of which the first is the reference."""

from collections.abc import Iterable, Mapping

import numpy as np

from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError, find_name, listing, once_each, unknown
from debiasbench.core.records.labels import Label
from debiasbench.inputs.cells import MAY_BE_ANSWERS, Cells, label_with_classes, value_of
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.formula.terms import ParsedFormula
from debiasbench.questions.labels import has_ties, with_reference, with_unseen_class


def coding_of(cells: Cells, model: Model, formula: ParsedFormula, answers: Iterable[Cells]) -> Label:
    """Decide from a variable's cells whether it is a quantity or has classes. `answers` are its annotators'."""
    name = str(cells.column.name)
    is_categorical = name in formula.categorical
    words = {value for value in cells.meanings if isinstance(value, str)}
    _check_cells(cells, may_mix=is_categorical or (name in formula.equated and words <= set(MAY_BE_ANSWERS)))
    kind = model.outcome if name == formula.outcome else None
    has_words = cells.words.any()
    n_values = len(cells.meanings)

    if kind == "binary" and has_ties(cells):
        return Label(name, (0.0, 1.0), ("0", "1"))
    if kind == "count":
        cells.refuse(cells.words, f"A {model.name} model needs counts.")
        return Label(name)
    if n_values > 2 and (kind == "binary" or (kind == "number" and has_words)):
        raise InputError(
            f"A {model.name} model cannot take {n_values:,} classes, but {name!r} has "
            f"{listing(cells.names)}. Use --model {'multinomial' if has_words else 'multinomial or linear'}. "
            "Or map a value to another with --recode, or give it to --missing if it means 'unlabelled'."
        )
    if n_values > 2 and kind == "ordered" and has_words and cells.column.dtype != "category":
        raise InputError(
            f"The classes {listing(cells.names)} of {name!r} have no order. Code them as numbers, or store the "
            "column as a factor whose levels are in order."
        )
    completed = with_unseen_class(cells, answers) if kind and n_values == 1 else None
    if completed:
        if kind != "number":
            raise InputError(
                f"Column {name!r} has one class only ({listing(cells.names)}), so a {model.name} model has no "
                "estimate. For its share, use --model linear."
            )
        return completed

    is_binary = n_values == 2 or set(cells.meanings) <= {0.0, 1.0}
    if is_binary or has_words or is_categorical or kind in ("binary", "classes", "ordered"):
        return label_with_classes(cells)
    return Label(name)


def _check_cells(cells: Cells, may_mix: bool) -> None:
    name = str(cells.column.name)
    if not cells.meanings:
        raise InputError(f"Column {name!r} has no expert labels. Have experts label a random sample of rows.")
    if not may_mix:
        words = cells.words
        rarer_kind = min(words, cells.filled & ~words, key=np.count_nonzero)
        if rarer_kind.any():
            word = cells.names[cells.codes[words][0]][:30]
            cells.refuse(
                rarer_kind,
                "The column mixes numbers and words. Map one to the other with --recode, give a mark for 'unlabelled' "
                f'to --missing, leave its rows out with --subset "{quote(name)} != {word!r}", or write '
                f"C({quote(name)}) if each value is a class.",
            )
    cells.refuse(np.isinf(cells.numbers), "Correct the cell.")


def apply_references(text: str, codings: Mapping[str, Label]) -> dict[str, Label]:
    """The codings that `CLASS` or `VARIABLE=CLASS[,VARIABLE=CLASS…]` is about, each with that class first."""
    items = [item.partition("=") for item in text.split(",")]
    variables = set(map(str.casefold, codings))
    if all(equals and name.strip().casefold() in variables for name, equals, _ in items):
        pairs = [(find_name("variable", name.strip(), codings), first.strip()) for name, _, first in items]
    else:
        pairs = [(name, text) for name in _variables_with_class(text, codings)]
    return {name: with_reference(codings[name], first) for name, first in once_each(pairs, "--reference").items()}


def _variables_with_class(text: str, codings: Mapping[str, Label]) -> list[str]:
    """Several may have the class only if it is the reference of each already."""
    names = [name for name, label in codings.items() if value_of(text) in label.classes]
    if not names:
        raise unknown("reference class", text, [name for label in codings.values() for name in label.class_names])
    if len(names) > 1 and any(codings[name].classes[0] != value_of(text) for name in names):
        raise InputError(
            f"{text!r} is a class of {listing(names)}. Say which is meant, as in --reference {names[-1]}={text}."
        )
    return names
