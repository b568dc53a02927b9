"""From a table and options to a job, and the annotator that does it."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from debiasbench.annotation.answers import Labeller, LabelSet
from debiasbench.annotation.asking import CachedModel, LanguageModel
from debiasbench.annotation.classical import Classical
from debiasbench.annotation.endpoint.chat import Endpoint
from debiasbench.annotation.local.checkpoint import Checkpoint
from debiasbench.annotation.local.encoders import Classifier, ZeroShot, embed
from debiasbench.annotation.local.instruct import Instruct
from debiasbench.annotation.options import AnnotatorOptions
from debiasbench.annotation.pairwise import QUESTION, SIDES, Comparisons, plan_comparisons
from debiasbench.annotation.prompts import Instructions, Template
from debiasbench.annotation.row_labels import RowLabels
from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note, spell
from debiasbench.inputs.cells import Cells, label_with_classes
from debiasbench.inputs.reader import read_table


class Assignment(NamedTuple):
    """A job, which makes prompts and turns their replies into columns, and the annotator that replies."""

    job: RowLabels | Comparisons
    labeller: Labeller
    wording: dict[str, object]  # The prompt, labels and examples as the annotator gets them.


def make_assignment(table: pd.DataFrame, template: Template, options: AnnotatorOptions) -> Assignment:
    """Prepare the work, and refuse whatever can be refused before an annotator is asked."""
    template = template.spelt_as(list(table.columns))
    options = options.spelt_as(list(table.columns))
    if options.qualities:
        comparisons = plan_comparisons(table, template, options)
        model = _cached_model(Instructions(SIDES.names), options)
        return Assignment(comparisons, model, {"prompt": template.text, "question": QUESTION, "labels": SIDES.names})
    if options.gold:
        return _assign_to_learner(table, template, options)
    return _assign_to_model(table, template, options)


def _assign_to_model(table: pd.DataFrame, template: Template, options: AnnotatorOptions) -> Assignment:
    labels = LabelSet(options.labels)
    if options.takes_instructions:
        template = template.asking_for(labels.names)
    job = RowLabels(options.column, labels, template.fill(table))

    examples = () if options.examples is None else _worked_examples(read_table(options.examples), template, labels)
    n_shown = len({prompt for prompt, _ in examples}.intersection(job.prompts))
    if n_shown:
        note(
            f"{n_shown:,} examples are also rows of the table. The model sees their labels, so use none as an expert "
            "row."
        )
    model = _cached_model(Instructions(labels.names, examples), options)
    return Assignment(job, model, {"prompt": template.text, "labels": labels.names, "examples": examples})


def _assign_to_learner(table: pd.DataFrame, template: Template, options: AnnotatorOptions) -> Assignment:
    if options.gold in template.columns:
        raise InputError(f"The prompt holds the experts' labels, {options.gold!r}. Take that column out of it.")
    gold = Cells.read(table[options.gold])
    labels = LabelSet(label_with_classes(gold).class_names)
    job = RowLabels(options.column, labels, template.fill(table))

    sites = Cells.read(table[options.site]) if options.site else None
    encoder = partial(embed, checkpoint=_checkpoint(options)) if options.annotator == "bert" else None
    learner = Classical(options.annotator, gold, sites, options.folds, options.seed, encoder)
    return Assignment(job, learner, {"prompt": template.text, "labels": labels.names})


def _worked_examples(table: pd.DataFrame, template: Template, labels: LabelSet) -> tuple[tuple[str, str], ...]:
    """Return each example's prompt and label."""
    missing = [column for column in [*template.columns, "answer"] if column not in table.columns]
    if missing:
        raise InputError(f"The examples lack {listing(missing)}. They need the prompt's columns and 'answer'.")
    answers = [labels.read(spell(answer)) for answer in table["answer"]]
    is_stray = np.isin(answers, labels.names, invert=True)
    Cells.read(table["answer"]).refuse(is_stray, f"An example's answer must be one of {listing(labels.names)}.")
    return tuple(zip(template.fill(table), answers, strict=True))


def _cached_model(instructions: Instructions, options: AnnotatorOptions) -> CachedModel:
    model: LanguageModel
    match options.annotator:
        case "instruct":
            model = Instruct(instructions, _checkpoint(options))
        case "classifier":
            model = Classifier(instructions, _checkpoint(options))
        case "zero-shot":
            model = ZeroShot(instructions, _checkpoint(options), options.hypothesis)
        case _:
            model = Endpoint(instructions, options)
    return CachedModel(model, options.cache, options.skip_failed)


def _checkpoint(options: AnnotatorOptions) -> Checkpoint:
    return Checkpoint(options.model, options.batch_size, options.device)
