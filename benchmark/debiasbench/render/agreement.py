"""How far annotators and coders agree, and which rows were left out, as tables and sentences."""

from collections.abc import Mapping, Sequence

from debiasbench.core.diagnostics.agreement import Agreement
from debiasbench.core.diagnostics.reliability import Reliability
from debiasbench.core.notes import series
from debiasbench.render.blocks import Row, Table, Value, number

_MEASURES = {
    "accuracy": "Accuracy",
    "kappa": "Cohen's kappa",
    "macro_f1": "Macro F1",
    "correlation": "Correlation",
    "f1": "F1, weighted by class size",
}
_UNCLASSIFIED = (
    "An answer that is empty or outside the experts' classes is unclassified, and counts as wrong here. Its row "
    "stays, with the annotator's own class shares or mean as its prediction; only llm-only and bals drop it."
)


def agreement_tables(agreements: Sequence[Agreement], n_rows: int) -> list[Table]:
    """Tabulate each annotator's agreement with the experts: overall, and by class if the labels have classes."""
    tables = [_overall_table(agreements, n_rows), _class_table(agreements)]
    return [table for table in tables if table.rows]


def _overall_table(agreements: Sequence[Agreement], n_rows: int) -> Table:
    measures = [key for key in _MEASURES if any(getattr(agreement, key) is not None for agreement in agreements)]
    rows = []
    for agreement in agreements:
        values = [number(getattr(agreement, key)) for key in measures]
        unclassified = Value(f"{agreement.unclassified:,} ({agreement.unclassified / n_rows:.1%})")
        rows.append(Row([agreement.annotator, agreement.label, *values, unclassified]))

    columns = ["Annotator", "Label", *(_MEASURES[key] for key in measures), "Unclassified"]
    caption = _UNCLASSIFIED if any(agreement.unclassified for agreement in agreements) else ""
    return Table("Agreement with the experts", columns, rows, caption)


def _class_table(agreements: Sequence[Agreement]) -> Table:
    rows = []
    for agreement in agreements:
        for scores in agreement.classes:
            values = map(number, [scores.precision, scores.recall, scores.f1])
            rows.append(Row([agreement.annotator, agreement.label, scores.name, *values]))
    return Table("Agreement by class", ["Annotator", "Label", "Class", "Precision", "Recall", "F1"], rows)


def describe_coders(reliability: Reliability, with_remedy: bool = True) -> str:
    """Say how far the coders of one label agree, how their labels became gold, and how to settle any ties."""
    gold = "their mean" if reliability.level == "interval" else "the majority"
    if reliability.settled:
        gold = f"the final label on {reliability.settled:,} where they differ, and elsewhere {gold}"
    if reliability.ties:
        gold += f", and is shared between the classes on {reliability.ties:,} that tie"
    by = f" by {series(list(map(repr, reliability.coders)))}" if reliability.coders else ""
    text = (
        f"Krippendorff's alpha ({reliability.level}) for {reliability.label!r} is {number(reliability.alpha)}, on the "
        f"{reliability.documents:,} documents with several labels{by}. Gold is {gold}."
    )
    return f"{text} {reliability.remedy}".strip() if with_remedy else text


def describe_dropped(dropped: Mapping[str, int]) -> str:
    """Say how many rows were dropped for a missing cell in each column."""
    return series([f"{n_rows:,} for a missing {column!r}" for column, n_rows in dropped.items()])
