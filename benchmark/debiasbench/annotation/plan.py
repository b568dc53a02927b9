"""From a table and options to a job, and the annotator that does it."""

from functools import partial
from typing import NamedTuple

import pandas as pd

from debiasbench.annotation.answers import Labeller, LabelSet
from debiasbench.annotation.asking import CachedModel, LanguageModel
from debiasbench.annotation.classical import Classical
from debiasbench.annotation.endpoint import Endpoint
from debiasbench.annotation.instruct import Instruct
from debiasbench.annotation.labelling import Labelling
from debiasbench.annotation.local import Checkpoint, Classifier, ZeroShot, embed
from debiasbench.annotation.options import Options
from debiasbench.annotation.pairwise import QUESTION, SIDES, Comparisons, plan_comparisons
from debiasbench.annotation.prompts import Task, Template
from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note, spell
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.inputs.cells import Cells, label_with_classes
from debiasbench.inputs.reader import read_table


class Assignment(NamedTuple):
    job: Labelling | Comparisons
    labeller: Labeller
    wording: dict[str, object]  # the prompt, labels and examples as the annotator gets them


def plan(table: pd.DataFrame, template: Template, options: Options) -> Assignment:
    template, options = template.spelt_as(list(table.columns)), options.spelt_as(list(table.columns))
    if options.qualities:
        wording: dict[str, object] = {"prompt": template.text, "question": QUESTION, "labels": SIDES.names}
        return Assignment(plan_comparisons(table, template, options), _asking(Task(SIDES.names), options), wording)
    if options.gold:
        return _plan_training(table, template, options)
    labels = LabelSet(options.labels)
    if options.takes_instructions:
        template = template.asking_for(labels.names)
    prompts = template.fill(table)
    examples = () if options.examples is None else _examples(read_table(options.examples), template, labels)
    if shown := len({asked for asked, _ in examples}.intersection(prompts)):
        note(
            f"{shown:,} examples are also rows of the table. The model sees their labels, so use none as an expert row."
        )
    wording = {"prompt": template.text, "labels": labels.names, "examples": examples}
    return Assignment(
        Labelling(options.column, labels, prompts), _asking(Task(labels.names, examples), options), wording
    )


def _plan_training(table: pd.DataFrame, template: Template, options: Options) -> Assignment:
    if options.gold in template.columns:
        raise InputError(f"The prompt holds the experts' labels, {options.gold!r}. Take that column out of it.")
    gold = Cells.read(table[options.gold])
    labels = LabelSet(label_with_classes(gold).class_names)
    sites = Cells.read(table[options.site]) if options.site else None
    encoder = partial(embed, checkpoint=_checkpoint(options)) if options.annotator == "bert" else None
    learner = Classical(options.annotator, gold, sites, options.folds, options.seed, encoder)
    wording: dict[str, object] = {"prompt": template.text, "labels": labels.names}
    return Assignment(Labelling(options.column, labels, template.fill(table)), learner, wording)


def _examples(table: pd.DataFrame, template: Template, labels: LabelSet) -> tuple[tuple[str, str], ...]:
    if missing := [column for column in [*template.columns, "answer"] if column not in table.columns]:
        raise InputError(f"The examples lack {listing(missing)}. They need the prompt's columns and 'answer'.")
    answers = [labels.read(spell(answer)) for answer in table["answer"]]
    strays = pd.Series(answers).eq(UNCLASSIFIED).to_numpy() & (UNCLASSIFIED not in labels.names)
    Cells.read(table["answer"]).refuse(strays, f"An example's answer must be one of {listing(labels.names)}.")
    return tuple(zip(template.fill(table), answers, strict=True))


def _asking(task: Task, options: Options) -> CachedModel:
    return CachedModel(_model(task, options), options.cache, options.skip_failed)


def _model(task: Task, options: Options) -> LanguageModel:
    match options.annotator:
        case "instruct":
            return Instruct(_checkpoint(options), task)
        case "classifier":
            return Classifier(_checkpoint(options), task)
        case "zero-shot":
            return ZeroShot(_checkpoint(options), task, options.hypothesis)
    calls = options.model_dump(include={"concurrency", "timeout", "retries", "key_variable", "request"})
    return Endpoint(task, options.endpoint, options.model, **calls)


def _checkpoint(options: Options) -> Checkpoint:
    return Checkpoint(options.model, options.batch_size, options.device)
