"""`shares`: each class's corrected share, overall, by groups or over time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.analysis.method_choice import methods_to_show
from debiasbench.analysis.options import SharesOptions
from debiasbench.analysis.records import qualify, records_of
from debiasbench.analysis.saved_table import check_save_table, save_table
from debiasbench.analysis.shares.result import COLUMNS, Shares
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.defaults import UNCORRECTED
from debiasbench.core.errors import InputError, listing
from debiasbench.core.models.linear import Linear
from debiasbench.core.models.multinomial import Multinomial
from debiasbench.core.options import documented
from debiasbench.core.progress import showing_progress
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.reader import Source
from debiasbench.questions import studies
from debiasbench.questions.answers import leading_labels
from debiasbench.questions.documents import counted
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.labels import with_undrawn_classes
from debiasbench.questions.population import formula_of
from debiasbench.questions.quantities.breakdown import Groups, columns_of
from debiasbench.questions.quantities.findings import find_shares
from debiasbench.questions.quantities.hypotheses import Contrasts
from debiasbench.questions.quantities.shares import by_group, group_contrasts, labelled_by_group, shared_label
from debiasbench.questions.scheme import Scheme
from debiasbench.questions.subset import classes_inside, inside_only
from debiasbench.questions.table import UserTable


class _TableOfShares(UserTable):
    needs_every_class = False


@documented(SharesOptions)
@showing_progress()
def shares(data: Source, **keywords: Any) -> Shares:
    """Correct the share of every class of one label.

    Example:
        shares("posts.csv", labels={"topic": "gpt4"}, by="year").to_frame()
    """
    options = SharesOptions.read({"data": data, **keywords})
    check_save_table(options)
    registry = Registry(options.plugins)
    asked = [registry.resolve(Method, spec) for spec in options.methods]
    population, sample, groups = _load_groups(options, registry)
    sizes = pd.DataFrame(index=groups.names)
    sizes["n_rows"] = np.bincount(groups.codes)
    sizes["n_expert"] = labelled_by_group(sample, groups)
    is_seen = sizes["n_expert"].to_numpy() > 0
    contrasts = group_contrasts(groups, is_seen, options.differences, options.hypotheses)

    methods = methods_to_show(sample, asked, registry)
    frames = []
    notes = []
    for name, findings in find_shares(sample, groups, contrasts, methods, options.seed, options.intervals):
        notes += findings.notes
        for fits in findings.fits, findings.tested:
            if any(fit.estimate for fit in fits):
                frames.append(records_of(fits, options.alpha).assign(**{"class": name}))
    records = pd.concat(frames, ignore_index=True)

    notes = list(dict.fromkeys(notes))
    notes += qualify(records, findings.fits, sample, findings.local, {})
    notes += _notes_on_gaps(sample, sizes.index[~is_seen])
    records = records.join(_with_contrasts(sizes, contrasts), on="term").rename(columns={"term": "group"})
    result = Shares(
        population,
        sample,
        findings.fits,
        options.alpha,
        options.intervals,
        options.seed,
        records[COLUMNS],
        notes,
        groups,
        list(options.by),
    )
    save_table(result, options, shares, registry)
    return result


def _load_groups(options: SharesOptions, registry: Registry) -> tuple[Population, Sample, Groups]:
    """Read the table as if for a regression of the label on a constant, and check its expert rows in each group."""
    label = options.shared_label
    columns = columns_of(options.by)
    by_labels = [name for name in options.labels if name.casefold() in map(str.casefold, columns)]
    if by_labels:
        raise InputError(
            f"--by needs a column that is known on every row. For the label {by_labels[0]!r}, use --subset."
        )
    regression = options.model_copy(update={"formula": f"C({quote(label)}) ~ 1", "model": Multinomial()})
    table = _TableOfShares.of(options.data, regression)
    population = _with_every_class(table.load(registry, columns), table.scheme_of(label))
    sample = studies.encode(population)
    groups = Groups.of(population.table, options.by)
    table.check(by_group(sample, groups, np.ones(len(groups.names), dtype=bool)))
    return replace(population, checks=table.checks(sample)), sample, groups


def _with_every_class(population: Population, declared: Scheme) -> Population:
    """A class that is declared, or that only annotators give, has a share too, so it joins the label's classes."""
    table = population.table
    [label] = formula_of(population).left.columns
    inside = inside_only(population)
    gold = counted(inside.ratings[label], has_classes=True).cells if inside.ratings else inside.table[label]
    experts = Cells.read(gold)
    columns = [annotator.columns[label] for annotator in population.annotators]
    answers = [Cells.read(inside.table[column]) for column in columns]
    scheme = with_undrawn_classes(experts, answers, classes_inside(population, label, declared.recoded_classes))
    if scheme:
        for column in columns:
            table[column] = leading_labels(table[column], scheme.classes, takes_numbers=False)
        return replace(population, schemes={label: scheme})
    if len(experts.meanings) <= 2:  # A linear model also takes a label whose every value is the same.
        return replace(population, question=replace(population.question, model=Linear()))
    return population


def _notes_on_gaps(sample: Sample, unseen_groups: pd.Index) -> list[str]:
    """Name the classes and the groups that the expert rows lack."""
    label = shared_label(sample)
    notes = []
    if label.undrawn:
        undrawn = listing(label.class_names[label.classes.index(value)] for value in label.undrawn)
        notes.append(
            f"No expert gave {undrawn}. Label more rows for a narrower interval. If such an answer stands for another "
            f"class or for none, map it to that class or to {UNCLASSIFIED} with --recode, or list the classes with "
            "--classes."
        )
    if len(unseen_groups):
        notes.append(f"No expert labelled a row of {listing(unseen_groups)}, so only {UNCORRECTED} is shown there.")
    return notes


def _with_contrasts(sizes: pd.DataFrame, contrasts: Contrasts | None) -> pd.DataFrame:
    """The groups' numbers of rows, followed by each contrast's: the sum over the groups that it compares."""
    if not contrasts:
        return sizes
    sums = (contrasts.matrix != 0) @ sizes.to_numpy()
    return pd.concat([sizes, pd.DataFrame(sums, contrasts.names, sizes.columns)])
