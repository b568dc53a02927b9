"""From a table to a `Sample`. After this, neither pandas nor the formula is needed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.concepts.arrays import Bools, Floats, Ints
from debiasbench.concepts.cells import Cells, meaning
from debiasbench.concepts.design import CollinearError, Design, Expansion, Outcome
from debiasbench.concepts.labels import Label
from debiasbench.concepts.matrix import Matrix
from debiasbench.concepts.question import Annotator, Question
from debiasbench.concepts.sample import Annotation, Sample, Trial
from debiasbench.concepts.trials import as_units
from debiasbench.concepts.validation import check_covariates, check_roles, check_values
from debiasbench.errors import InputError, find_name, listing, once_each, unknown
from debiasbench.inputs.formula.matrices import Evaluator
from debiasbench.inputs.formula.reader import quote
from debiasbench.inputs.formula.terms import ParsedFormula, Side, parse_formula
from debiasbench.inputs.formula.thresholds import split_thresholds
from debiasbench.limits import check_size


def encode(
    table: pd.DataFrame, question: Question, annotators: Sequence[Annotator], probability: str | None = None
) -> Sample:
    """The rows on which the question's labels are filled in become the expert rows."""
    formula = parse_formula(question.formula, list(map(str, table.columns)))
    check_roles(question, formula)
    frame = table[[name for name in formula.columns if name not in question.labels]]
    check_covariates(frame)

    def read(column: str) -> Cells:
        if column not in table:
            raise unknown("column", column, table.columns)
        return Cells.read(table[column])

    cells = {name: read(name) for name in (*question.labels, formula.outcome) if name}
    codings = {name: _coding(cells[name], question, formula) for name in cells}
    codings |= _with_references(question.reference, codings)
    labels = {name: codings[name] for name in question.labels}
    expert_rows = _expert_rows([cells[name] for name in labels], len(table))
    held = sum(len(label.classes) for label in labels.values()) * (1 + len(annotators))
    check_size(len(table), held, f"{held:,} classes over the experts and annotators")
    gold = {name: label.encode(cells[name]) for name, label in labels.items()}
    annotations = [_annotation(annotator, labels, read) for annotator in annotators]
    formula, labels, gold, annotations = split_thresholds(formula, frame, labels, gold, expert_rows, annotations)
    # Any valid values will do to fix the matrices' columns, so the experts' are repeated over all rows.
    values = {name: own[:, np.arange(len(table)) % len(expert_rows)] for name, own in gold.items()}

    trial = None
    if question.treatment and question.treatment_probability:
        treated = _treated(read(question.treatment))
        trial = Trial(treated, question.treatment_probability, _baseline(formula, frame, question.treatment))
        frame = pd.DataFrame({question.treatment: treated.astype(float)}, frame.index)
        formula = replace(formula, right=_treatment_only(formula, question.treatment).right)

    if formula.outcome is None:
        outcome = _transformed_outcome(question, _expansion(*Evaluator.build(formula.left, frame, labels, values)))
    else:
        outcome = _outcome(question, codings[formula.outcome], cells[formula.outcome])
    lines = max(1, len(outcome.classes) - 1)
    evaluator, matrices = Evaluator.build(formula.right, frame, labels, values, lines)
    regressors = _expansion(evaluator, matrices)
    del matrices  # where rows repeat, the expansion holds far less
    try:
        design = Design.build(outcome, regressors, per_class=question.model == "multinomial")
    except CollinearError as error:
        if cell := evaluator.empty_cell(error.columns):
            raise InputError(f"{cell} Merge levels, drop that level's rows, or leave the interaction out.") from error
        raise
    sample = Sample(
        question=question,
        design=design,
        labels=labels,
        n_total=len(table),
        expert_rows=expert_rows,
        gold_values=gold,
        annotations=tuple(annotations),
        clusters=_clusters(table, question.cluster) if question.cluster else None,
        trial=trial,
    )
    check_values(sample)
    probabilities = _probabilities(read(probability), expert_rows) if probability else None
    return as_units(sample.draw(None, expert_rows, probabilities))


def _coding(cells: Cells, question: Question, formula: ParsedFormula) -> Label:
    """Decide whether a variable is a quantity or has classes."""
    name, words = str(cells.column.name), cells.words
    if not cells.meanings:
        raise InputError(f"Column {name!r} has no expert labels. Have experts label a random sample of rows.")
    numbers = cells.filled & ~words
    if words.any() and numbers.any() and name not in formula.categorical:
        cells.refuse(
            words if words.sum() <= numbers.sum() else numbers,
            "The column mixes numbers and words. Correct or empty the cell, "
            f"or write C({quote(name)}) if each value is a class.",
        )
    cells.refuse(np.isinf(cells.numbers), "Correct or empty the cell.")
    model = question.model if name == formula.outcome else None
    if model == "poisson":
        cells.refuse(words, "A Poisson model needs counts.")
        return Label(name)
    if model in ("logit", "linear") and len(cells.meanings) > 2 and (model == "logit" or words.any()):
        raise InputError(
            f"A {model} model cannot take {len(cells.meanings):,} classes, but {name!r} has "
            f"{listing(cells.names)}. Use --model multinomial{'' if words.any() else ' or linear'}."
        )
    is_binary = len(cells.meanings) == 2 or set(cells.meanings) <= {0.0, 1.0}
    if is_binary or words.any() or name in formula.categorical or model in ("logit", "multinomial"):
        return Label.with_classes(cells)
    return Label(name)


def _with_references(text: str | None, codings: Mapping[str, Label]) -> dict[str, Label]:
    """Apply `CLASS`, or `VARIABLE=CLASS[,VARIABLE=CLASS…]`."""
    if text is None:
        return {}
    pairs = [[word.strip() for word in item.split("=", 1)] for item in text.split(",")]
    if all(len(pair) == 2 and pair[0].casefold() in map(str.casefold, codings) for pair in pairs):
        pairs = [[find_name("variable", name, codings), reference] for name, reference in pairs]
    else:
        pairs = [[name, text] for name, label in codings.items() if meaning(text) in label.classes]
        if not pairs:
            raise unknown("reference class", text, [name for label in codings.values() for name in label.class_names])
        if len(pairs) > 1 and any(codings[name].classes[0] != meaning(text) for name, _ in pairs):
            raise InputError(
                f"{text!r} is a class of {listing(name for name, _ in pairs)}. "
                f"Say which is meant, as in --reference {pairs[-1][0]}={text}."
            )
    chosen = once_each(((name, reference) for name, reference in pairs), "--reference")
    return {name: codings[name].with_reference(reference) for name, reference in chosen.items()}


def _expert_rows(labels: list[Cells], rows: int) -> Ints:
    labelled = np.logical_or.reduce([cells.filled for cells in labels]) if labels else np.ones(rows, bool)
    for cells in labels:
        cells.refuse(labelled & ~cells.filled, "An expert row needs every label: fill it, or empty the others.")
    return np.flatnonzero(labelled)


def _expansion(evaluator: Evaluator, arrays: list[Floats]) -> Expansion:
    has_quantity = any(not label.classes for label in evaluator.labels)
    matrices, basis = tuple(map(Matrix.find_repeats, arrays)), np.eye(len(evaluator.names))
    kept = evaluator if has_quantity else None
    return Expansion(evaluator.names, evaluator.labels, kept, matrices, basis, evaluator.is_labelled)


def _transformed_outcome(question: Question, expression: Expansion) -> Outcome:
    if len(expression.names) != 1 or question.model == "multinomial":
        raise InputError("A transformed outcome must be one number per row. Put classes in a column.")
    return Outcome(expression.in_basis(np.eye(1)))


def _outcome(question: Question, label: Label, column: Cells) -> Outcome:
    if label.name not in question.labels:
        column.refuse(~column.filled, "Fill it in, or drop the row.")
    source = label.name if label.name in question.labels else label.encode(column)
    if not label.classes:
        return Outcome(source)
    if question.model == "linear" and label.is_number:
        return Outcome(source, coding=np.array([label.classes], dtype=float))
    return Outcome(source, label.class_names)


def _treated(cells: Cells) -> Bools:
    cells.refuse(~np.isin(cells.numbers, (0, 1)), "Code the treatment as 1 (treated) and 0 (control).")
    if len(cells.meanings) < 2:
        raise InputError(f"Column {cells.column.name!r} is the same on every row; an experiment needs two arms.")
    return cells.numbers == 1


def _treatment_only(formula: ParsedFormula, treatment: str) -> ParsedFormula:
    outcome = str(formula.outcome)
    return parse_formula(f"{quote(outcome)} ~ {quote(treatment)}", [outcome, treatment])


def _baseline(formula: ParsedFormula, frame: pd.DataFrame, treatment: str) -> Floats:
    """The formula's columns but for the intercept and the treatment's own."""
    side = formula.right
    terms = tuple(term for term in side.terms if treatment not in side.term_columns(term)) or ((),)
    side = Side(terms, {name: side.factors[name] for term in terms for name in term})
    evaluator, [matrix] = Evaluator.build(side, frame, {}, {})
    return matrix[[name != "Intercept" for name in evaluator.names]]


def _annotation(annotator: Annotator, labels: Mapping[str, Label], read: Callable[[str], Cells]) -> Annotation:
    def numbers(columns: Sequence[str] | None) -> Floats | None:
        return np.array([_filled_with_mean(read(column)) for column in columns]) if columns else None

    if annotator.name in ("all", "none"):
        raise InputError(f"Results use {annotator.name!r} for methods without one annotator. Rename that column.")
    return Annotation(
        annotator.name,
        {name: labels[name].answers(read(column)) for name, column in annotator.columns.items()},
        _filled_with_mean(read(annotator.confidence)) if annotator.confidence else None,
        numbers(annotator.scores),
        numbers(annotator.by_arm),
    )


def _filled_with_mean(cells: Cells) -> Floats:
    numbers = cells.numbers
    cells.refuse(cells.filled & ~np.isfinite(numbers), "It must be a number.")
    if not cells.filled.any():
        raise InputError(f"Column {cells.column.name!r} is empty.")
    return np.where(cells.filled, numbers, numbers[cells.filled].mean())


def _clusters(table: pd.DataFrame, name: str) -> Ints:
    if name not in table:
        raise unknown("column", name, table.columns)
    column = table[name]
    cells = Cells.read(column)
    cells.refuse(~cells.filled, "Every row needs a cluster id.")
    # Ids are compared as typed, but for a trailing .0: case may matter, and long numbers do not fit a float.
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    ids, distinct = pd.factorize(column)
    if len(distinct) < 2:
        raise InputError(f"Column {name!r} holds one cluster only; clustered errors need many.")
    return ids


def _probabilities(cells: Cells, expert_rows: Ints) -> Floats | None:
    """Each row's π, or None where they all equal n/N."""
    values = cells.numbers
    cells.refuse(~((values > 0) & (values <= 1)), "A labelling probability must lie in (0, 1], on every row.")
    return None if np.allclose(values, len(expert_rows) / len(values), rtol=1e-6, atol=0) else values
