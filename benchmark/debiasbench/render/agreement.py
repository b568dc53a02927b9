"""How far annotators and coders agree, and which rows were left out, as tables and sentences."""

from collections.abc import Mapping, Sequence

from debiasbench.core.diagnostics.agreement import Agreement
from debiasbench.core.diagnostics.reliability import Reliability
from debiasbench.core.notes import series
from debiasbench.render.blocks import Row, Table, Value, number


def agreement_tables(found: Sequence[Agreement], rows: int) -> list[Table]:
    by_class = [
        Row([a.annotator, a.label, own.name, *map(number, (own.precision, own.recall, own.f1))])
        for a in found
        for own in a.classes
    ]
    columns = ["Annotator", "Label", "Class", "Precision", "Recall", "F1"]
    return [_agreement_table(found, rows), *[Table("Agreement by class", columns, by_class)] * bool(by_class)]


def _agreement_table(found: Sequence[Agreement], rows: int) -> Table:
    measures = {"accuracy": "Accuracy", "kappa": "Cohen's kappa", "macro_f1": "Macro F1", "correlation": "Correlation"}
    measures["f1"] = "F1, weighted by class size"
    shown = [key for key in measures if any(getattr(agreement, key) is not None for agreement in found)]
    records = []
    for agreement in found:
        unclassified = Value(f"{agreement.unclassified:,} ({agreement.unclassified / rows:.1%})")
        records.append(
            Row([agreement.annotator, agreement.label, *(number(getattr(agreement, k)) for k in shown), unclassified])
        )
    caption = (
        "An answer that is empty or outside the experts' classes is unclassified, and counts as wrong here. Its row "
        "stays, with the annotator's own class shares or mean as its prediction; only llm-only and bals drop it."
    )
    return Table(
        "Agreement with the experts",
        ["Annotator", "Label", *(measures[key] for key in shown), "Unclassified"],
        records,
        caption=caption if any(agreement.unclassified for agreement in found) else "",
    )


def describe_coders(found: Reliability) -> str:
    gold = "their mean" if found.level == "interval" else "the majority"
    ties = f", and is shared between the classes on {found.ties:,} that tie" * bool(found.ties)
    return (
        f"Krippendorff's alpha ({found.level}) for {found.label!r} is {number(found.alpha)}, on the "
        f"{found.documents:,} documents with several labels. Gold is {gold}{ties}."
    )


def describe_dropped(dropped: Mapping[str, int]) -> str:
    return series([f"{count:,} for a missing {column!r}" for column, count in dropped.items()])
