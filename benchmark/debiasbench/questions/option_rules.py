"""What a table's options must satisfy before any file is read, and the annotators that they name."""

from itertools import cycle, islice

from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import spell
from debiasbench.core.records.question import Annotator
from debiasbench.questions.labelling.record import DrawSettings
from debiasbench.questions.options import EVERY_LABEL, TableOptions, distinct_names
from debiasbench.questions.scheme import Scheme


def annotators_of(options: TableOptions) -> list[Annotator]:
    """Several labels' annotators pair by position, and a label with fewer takes its own in turn again.

    A trial's scores need no label.
    """
    _check_labels(options)
    if options.scores and not options.labels:
        return [Annotator("+".join(options.scores), scores=options.scores)]
    annotators = []
    most = max(map(len, options.labels.values()), default=0)
    in_turn = [islice(cycle(columns), most) for columns in options.labels.values()]
    for columns in dict.fromkeys(zip(*in_turn, strict=True)):
        by_label = dict(zip(options.labels, columns, strict=True))
        confidence = next((options.confidence[name] for name in columns if name in options.confidence), None)
        annotators.append(Annotator("+".join(columns), by_label, confidence, options.scores))
    return annotators


def _check_labels(options: TableOptions) -> None:
    if not options.labels and not options.treatment:
        raise InputError("Name the expert column and its annotators, as in --label offensive=gpt4.")
    if options.scores and not options.treatment:
        raise InputError("--score is for experiments. Add --treatment and --treatment-probability.")
    if not all(options.labels.values()):
        raise InputError("Each --label needs an annotator, as in --label offensive=gpt4.")
    both = set(options.annotator_columns) & set(options.labels)
    if both:
        raise InputError(f"{listing(both)} cannot be both the experts' column and an annotator's.")
    for annotator in options.confidence:
        find_name("annotator in --confidence:", annotator, options.annotator_columns)


def check_options(options: TableOptions) -> None:
    _check_labels(options)
    if options.join and not options.id:
        raise InputError("--join matches rows by their ids. Name that column with --id.")
    if len(options.cluster) > 2:
        raise InputError(f"Errors can be clustered in two ways at most, not by {listing(options.cluster)}.")
    if options.probability and options.strata:
        raise InputError("--strata gives every row its probability. Leave out --probability, or --strata.")
    for flag, by_label in ("--classes", options.classes), ("--scale", options.scale):
        for label in by_label.keys() - {EVERY_LABEL}:
            find_name(f"label in {flag}:", label, options.labels or [label])
    for low, high in options.scale.values():
        if not low < high:
            raise InputError(f"--scale takes the lower end and then the higher, as in 1,5, not {low:g},{high:g}.")
    for classes in options.classes.values():
        if not all(spell(name).strip() for name in classes):
            raise InputError(f"--classes has an empty name among {listing(classes)}. An empty cell is no class.")
    for label, columns in options.coders.items():
        find_name("label in --coders:", label, options.labels or [label])
        if len(set(columns)) < len(columns) or set(columns) & set(options.annotator_columns):
            raise InputError(f"--coders takes the experts' columns, each once, but has {listing(columns)}.")


def as_recorded(options: TableOptions, settings: DrawSettings) -> TableOptions:
    """The options with a labelling folder's ids and clusters, which they may not contradict, and with its schemes."""
    if options.id and options.id.casefold() != str(settings.id).casefold():
        known = f"by {settings.id!r}" if settings.id else "by their order"
        raise InputError(f"The rows in {options.labelling} are known {known}, not by {options.id!r}. Leave out --id.")
    if options.draw_columns and options.draw_columns != settings.earlier:
        raise InputError(f"{options.labelling} holds every row's probability. Leave out --probability and --strata.")
    # Rows that were drawn in whole clusters are not independent, whatever else is asked.
    clusters = distinct_names(filter(None, [settings.cluster, *options.cluster]))

    # A folder's scheme may have been inferred from the annotators, so one in the options replaces it.
    undeclared = {name.casefold() for name in options.labels if not Scheme.of(options, name).is_declared}
    classes = {name: tuple(given) for name, given in settings.classes.items() if name.casefold() in undeclared}
    scales = {name: tuple(ends) for name, ends in settings.scales.items() if name.casefold() in undeclared}
    schemes = {"classes": options.classes | classes, "scale": options.scale | scales}
    return options.model_copy(update={"id": settings.id, "cluster": clusters, **schemes})
