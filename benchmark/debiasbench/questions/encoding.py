"""From a table to a `Sample`. After this, neither pandas nor the formula is needed."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError, find_name, listing, once_each, unknown
from debiasbench.core.limits import check_size
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.design import Outcome
from debiasbench.core.records.expansion import Expansion
from debiasbench.core.records.labels import Label
from debiasbench.core.records.question import Annotator, Question
from debiasbench.core.records.sample import Annotation, Sample
from debiasbench.inputs.cells import Cells, label_with_classes, meaning
from debiasbench.questions.clustering import cluster_codes, group_codes, with_groups
from debiasbench.questions.design import design_of, expansion_of
from debiasbench.questions.documents import counted
from debiasbench.questions.formula.matrices import Evaluator
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.formula.terms import ParsedFormula, parse_formula
from debiasbench.questions.formula.thresholds import split_thresholds
from debiasbench.questions.formula.unit_means import resolve_unit_means
from debiasbench.questions.labels import has_ties, read_annotator, read_gold, with_reference, with_unseen_class
from debiasbench.questions.refusals import check_covariates, check_roles, check_values


def encode_table(population: Population, model: Model) -> Sample:
    """The rows on which the question's labels are filled in become the expert rows."""
    table, question, annotators = population.table, population.question, population.annotators
    formula = parse_formula(question.formula, list(map(str, table.columns)))
    frame = table[[name for name in formula.columns if name not in question.labels]]
    if question.unit:
        formula, frame = resolve_unit_means(
            formula, frame, question.labels, cluster_codes(table, question.unit), question.unit
        )
        if formula.outcome and formula.outcome in frame:  # The unit's outcome is now on each of its documents.
            table = table.assign(**{formula.outcome: frame[formula.outcome]})
    check_covariates(frame)
    check_roles(question, formula)

    def read(column: str) -> Cells:
        if column not in table:
            raise unknown("column", column, table.columns)
        return Cells.read(table[column])

    cells = {name: read(name) for name in (*question.labels, formula.outcome) if name}
    answers = {name: [a.columns[name] for a in annotators if name in a.columns] for name in cells}

    def coding(own: Cells) -> Label:
        name = str(own.column.name)
        if name in population.schemes:
            return population.schemes[name]
        if name in population.ratings and name in formula.equated and len(own.meanings) > 1:
            return label_with_classes(own)  # the mean of the codes 1 and 3 is not the class 2
        return _coding(own, model, formula, map(read, answers[name]))

    ratings = {}
    for name, own in population.ratings.items():  # a class that is always outvoted is no class of the gold
        ratings[name] = counted(own, has_classes=bool(coding(Cells.read(counted(own).cells)).classes))
    given = cells | {name: Cells.read(own.cells) for name, own in ratings.items()}
    codings = {name: coding(own) for name, own in given.items()}
    references = _with_references(question.reference, codings)
    if model.outcome == "ordered" and formula.outcome in references:
        raise InputError(
            f"An outcome with ordered classes has no reference class. Leave {formula.outcome!r} out of it."
        )
    codings |= references
    labels = {name: codings[name] for name in question.labels}
    expert_rows = _expert_rows([cells[name] for name in labels], len(table))
    held = sum(len(label.classes) for label in labels.values()) * (1 + len(annotators))
    check_size(len(table), held, f"{held:,} classes over the experts and annotators")
    gold = {name: read_gold(label, given[name]) for name, label in labels.items()}
    gold |= {name: own.means(gold[name]) for name, own in ratings.items()}
    annotations = [_annotation(annotator, labels, read) for annotator in annotators]
    formula, labels, gold, annotations = split_thresholds(formula, frame, labels, gold, expert_rows, annotations)
    # Any valid values will do to fix the matrices' columns, so the experts' are repeated over all rows.
    values = {name: own[:, np.arange(len(table)) % len(expert_rows)] for name, own in gold.items()}

    if formula.outcome is None:
        outcome = _transformed_outcome(model, expansion_of(*Evaluator.build(formula.left, frame, labels, values)))
    else:
        outcome = _outcome(question, model, codings[formula.outcome], cells[formula.outcome])
    evaluator, matrices = Evaluator.build(formula.right, frame, labels, values, model.predictors(outcome.classes))
    regressors = expansion_of(evaluator, matrices)
    del matrices  # where rows repeat, the expansion holds far less
    sample = Sample(
        question=question,
        design=design_of(model, outcome, regressors, evaluator, formula.right),
        labels=labels,
        n_total=len(table),
        expert_rows=expert_rows,
        gold_values=gold,
        annotations=tuple(annotations),
        recipe=(formula.right, evaluator.spec),
    )
    sample = with_groups(sample, table, formula)
    check_values(sample)
    probabilities = _probabilities(read(population.probability), expert_rows) if population.probability else None
    strata = group_codes(table, population.strata) if population.strata else None
    return sample.draw(None, expert_rows, probabilities, strata)


def _coding(cells: Cells, model: Model, formula: ParsedFormula, answers: Iterable[Cells]) -> Label:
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
    kind = model.outcome if name == formula.outcome else None
    if kind == "binary" and has_ties(cells):
        return Label(name, (0.0, 1.0), ("0", "1"))
    if kind == "count":
        cells.refuse(words, f"A {model.name} model needs counts.")
        return Label(name)
    if len(cells.meanings) > 2 and (kind == "binary" or (kind == "number" and words.any())):
        raise InputError(
            f"A {model.name} model cannot take {len(cells.meanings):,} classes, but {name!r} has "
            f"{listing(cells.names)}. Use --model multinomial{'' if words.any() else ' or linear'}."
        )
    if kind == "ordered" and len(cells.meanings) > 2 and words.any() and cells.column.dtype != "category":
        raise InputError(
            f"The classes {listing(cells.names)} of {name!r} have no order. Code them as numbers, or store the "
            "column as a factor whose levels are in order."
        )
    if len(cells.meanings) == 1 and name == formula.outcome and (label := with_unseen_class(cells, answers)):
        if kind != "number":
            raise InputError(
                f"Column {name!r} has one class only ({listing(cells.names)}), so a {model.name} model has no "
                "estimate. For its share, use --model linear."
            )
        return label
    is_binary = len(cells.meanings) == 2 or set(cells.meanings) <= {0.0, 1.0}
    if is_binary or words.any() or name in formula.categorical or kind in ("binary", "classes", "ordered"):
        return label_with_classes(cells)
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
    return {name: with_reference(codings[name], reference) for name, reference in chosen.items()}


def _expert_rows(labels: list[Cells], rows: int) -> Ints:
    labelled = np.logical_or.reduce([cells.filled for cells in labels]) if labels else np.ones(rows, bool)
    for cells in labels:
        cells.refuse(labelled & ~cells.filled, "An expert row needs every label: fill it, or empty the others.")
    return np.flatnonzero(labelled)


def _transformed_outcome(model: Model, expression: Expansion) -> Outcome:
    if len(expression.names) != 1 or model.has_classes:
        raise InputError("A transformed outcome must be one number per row. Put classes in a column.")
    return Outcome(expression.in_basis(np.eye(1)))


def _outcome(question: Question, model: Model, label: Label, column: Cells) -> Outcome:
    if label.name not in question.labels:
        column.refuse(~column.filled, "Fill it in, or drop the row.")
    source = label.name if label.name in question.labels else read_gold(label, column)
    if not label.classes:
        return Outcome(source)
    if model.outcome == "number" and label.is_number:
        return Outcome(source, coding=np.array([label.classes], dtype=float))
    return Outcome(source, label.class_names)


def _annotation(annotator: Annotator, labels: Mapping[str, Label], read: Callable[[str], Cells]) -> Annotation:
    def numbers(columns: Sequence[str] | None) -> Floats | None:
        return np.array([_filled_with_mean(read(column)) for column in columns]) if columns else None

    if annotator.name in ("all", "none"):
        raise InputError(f"Results use {annotator.name!r} for methods without one annotator. Rename that column.")
    return Annotation(
        annotator.name,
        {name: read_annotator(labels[name], read(column)) for name, column in annotator.columns.items()},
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


def _probabilities(cells: Cells, expert_rows: Ints) -> Floats | None:
    """Each row's π, or None where they all equal n/N."""
    values = cells.numbers
    cells.refuse(~((values > 0) & (values <= 1)), "A labelling probability must lie in (0, 1], on every row.")
    return None if np.allclose(values, len(expert_rows) / len(values), rtol=1e-6, atol=0) else values
