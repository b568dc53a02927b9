"""From a data set to a `Sample`, by way of its model and its kind of study."""

from collections.abc import Sequence
from dataclasses import replace

from debiasbench.core.adapters.dataset import Dataset, Population
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.registry import Registry, builtin_registry
from debiasbench.core.errors import find_name
from debiasbench.core.records.question import Question
from debiasbench.core.records.sample import Sample
from debiasbench.questions.clustering import group_codes
from debiasbench.questions.study import Study
from debiasbench.questions.table import UserTable
from debiasbench.questions.trials.study import TrialStudy


def study_of(question: Question) -> Study:
    return TrialStudy() if question.treatment else Study()


def encode(population: Population, columns: Sequence[str] = ()) -> Sample:
    """Turn a table and its question into the sample that methods fit. Rows with gold become the expert rows.

    Args:
        population: The table, question and annotators. A model from a plug-in must be given as an object.
        columns: The columns that a sampler will read from `sample.groups`.

    Example:
        sample = encode(dataset.load())
    """
    table = population.table
    model = builtin_registry().resolve(Model, population.question.model)
    sample = study_of(population.question).encode(population, model)
    if not columns or sample.n_total < len(table):  # Where rows were averaged within clusters, no column is left.
        return sample
    return replace(
        sample, groups={name: group_codes(table, find_name("column", name, table.columns)) for name in columns}
    )


def load(dataset: Dataset, registry: Registry, columns: Sequence[str] = ()) -> tuple[Population, Sample]:
    """A data set's population, with its model resolved, and its checked sample. A sampler will read the `columns`."""
    population = dataset.load(registry, columns) if isinstance(dataset, UserTable) else dataset.load()
    question = replace(population.question, model=registry.resolve(Model, population.question.model))
    population = replace(population, question=question)
    sample = encode(population, columns)
    if isinstance(dataset, UserTable):
        study_of(question).check(sample)
        population = replace(population, checks=dataset.checks(sample))
    dataset.check(sample)
    return population, sample
