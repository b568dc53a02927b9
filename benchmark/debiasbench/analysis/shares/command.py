"""`shares`: each class's corrected share, overall, by groups or over time."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.analysis.loading import check_intervals, check_share, listed, methods_to_show
from debiasbench.analysis.records import qualify, records_of
from debiasbench.analysis.shares.result import COLUMNS, Shares
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.registry import MethodSpec, Registry
from debiasbench.core.defaults import UNCORRECTED
from debiasbench.core.errors import InputError, listing
from debiasbench.core.keywords import QUESTION, passing_on
from debiasbench.core.models.linear import Linear
from debiasbench.core.models.multinomial import Multinomial
from debiasbench.core.progress import showing_progress
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.reader import Source
from debiasbench.questions import studies
from debiasbench.questions.answers import leading_labels
from debiasbench.questions.documents import counted
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.labels import with_undrawn_classes
from debiasbench.questions.quantities.breakdown import Groups, columns_of
from debiasbench.questions.quantities.findings import find_shares
from debiasbench.questions.quantities.shares import by_group, group_contrasts
from debiasbench.questions.table import UserTable

_OF_REGRESSIONS = "formula", "model", "unit", "treatment", "treatment_probability", "scores"


class _TableOfShares(UserTable):
    needs_every_class = False


@passing_on(UserTable, described=QUESTION, without=_OF_REGRESSIONS)
@showing_progress()
def shares(
    data: Source,
    *,
    by: Sequence[str] = (),
    differences: bool = False,
    hypotheses: Sequence[str] = (),
    methods: Sequence[MethodSpec] | None = None,
    plugins: Sequence[str | Path] = (),
    intervals: Intervals = "guarded",
    alpha: float = 0.05,
    seed: int = 0,
    **question: Any,
) -> Shares:
    """Correct the share of every class of one label.

    Example:
        shares("posts.csv", labels={"topic": "gpt4"}, by="year").to_frame()

    Args:
        data: A DataFrame, a file or a Hugging Face data set, with one row for each text.
        by: The columns whose values are the groups. A column of dates takes a period, as in "date:month".
        differences: Whether to add each group's difference from the first.
        hypotheses: Further contrasts of the groups, such as "right - centre".
        methods: Names such as "dsl:folds=10", or `Method` objects, in place of the default ones.
        plugins: Python files with more methods.
        intervals: "guarded" allows for errors that the expert rows lack; "published" gives each method's own.
        alpha: The intervals have the level 1 − alpha.
        seed: Seeds the cross-fitting.
    """
    check_share("alpha", alpha)
    check_intervals(intervals)
    by, hypotheses, registry = listed(by), listed(hypotheses), Registry(plugins)
    choose = methods_to_show(methods, registry)
    population, whole, groups = _load(data, by, question, registry)
    [label], size = whole.labels.values(), len(groups.names)
    counts = {
        "n_rows": np.bincount(groups.codes),
        "n_expert": np.bincount(groups.codes[whole.expert_rows], minlength=size),
    }
    is_seen = counts["n_expert"] > 0
    contrasts = group_contrasts(groups, is_seen, differences, hypotheses)

    frames, notes = [], []
    for name, found in find_shares(whole, groups, contrasts, choose(whole), seed, intervals):
        notes += found.notes
        for fits in found.fits, found.tested:
            if any(fit.estimate for fit in fits):
                frames.append(records_of(fits, alpha).assign(**{"class": name}))
    records = pd.concat(frames, ignore_index=True)
    notes = [*dict.fromkeys(notes), *qualify(records, found.fits, whole, found.local, {})]
    if label.undrawn:
        undrawn = listing(label.class_names[label.classes.index(value)] for value in label.undrawn)
        notes.append(
            f"No expert gave {undrawn}. Label more rows for a narrower interval. If such an answer stands for another "
            f"class or for none, map it to that class or to {UNCLASSIFIED} with --recode."
        )
    if not is_seen.all():
        unseen = listing(np.compress(~is_seen, groups.names))
        notes.append(f"No expert labelled a row of {unseen}, so only {UNCORRECTED} is shown there.")
    involved = np.vstack([np.eye(size), *([contrasts.matrix != 0] if contrasts else [])])
    behind = {name: (involved @ own).astype(int) for name, own in counts.items()}
    records = records.join(pd.DataFrame(behind, [*groups.names, *(contrasts.names if contrasts else ())]), on="term")
    records = records.rename(columns={"term": "group"})[COLUMNS]
    return Shares(population, whole, found.fits, alpha, intervals, seed, records, notes, groups, by)


def _load(
    data: Source, by: Sequence[str], question: dict[str, Any], registry: Registry
) -> tuple[Population, Sample, Groups]:
    if given := [key for key in _OF_REGRESSIONS if question.get(key)]:
        raise InputError(f"shares takes no {listing(given)}. For a regression, use estimate.")
    table = _TableOfShares.configure({"path": data, **question, "formula": "", "model": Multinomial()}, "the question")
    if len(table.labels) != 1:
        raise InputError("shares takes one label with its annotators, as in --label topic=gpt4.")
    [name] = table.labels
    if name.casefold() in (column.casefold() for column in columns_of(by)):
        raise InputError(f"--by needs a column that is known on every row, not the label {name!r}.")
    table = table.model_copy(update={"formula": f"C({quote(name)}) ~ 1"})
    population = table.load(registry, columns_of(by))
    [name] = population.question.labels
    gold = counted(population.ratings[name], has_classes=True).cells if population.ratings else population.table[name]
    columns = [annotator.columns[name] for annotator in population.annotators]
    experts = Cells.read(gold)
    scheme = with_undrawn_classes(experts, [Cells.read(population.table[column]) for column in columns])
    if scheme:
        for column in columns:
            population.table[column] = leading_labels(population.table[column], scheme.classes, takes_numbers=False)
        population = replace(population, schemes={name: scheme})
    elif len(experts.meanings) <= 2:  # a linear model also takes a label whose every value is the same
        population = replace(population, question=replace(population.question, model=Linear()))
    sample, groups = studies.encode(population), Groups.of(population.table, by)
    table.check(by_group(sample, groups, np.ones(len(groups.names), dtype=bool)))
    return replace(population, checks=table.checks(sample)), sample, groups
