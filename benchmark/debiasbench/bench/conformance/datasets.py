"""The checks for a data set."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from debiasbench.bench.conformance.results import CheckError, CheckResult, run_checks
from debiasbench.bench.runner.reference import fit_reference
from debiasbench.core.adapters.containment import describe
from debiasbench.core.adapters.dataset import Dataset, Population
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.errors import listing
from debiasbench.core.records.sample import Sample
from debiasbench.questions.studies import encode


@dataclass(frozen=True)
class DatasetUnderTest:
    dataset: Dataset
    population: Population
    registry: Registry

    @cached_property
    def sample(self) -> Sample:
        question = self.population.question
        model = self.registry.resolve(Model, question.model)
        return encode(replace(self.population, question=replace(question, model=model)))


def credit(subject: DatasetUnderTest) -> None:
    """It has a summary, says who labelled it, and cites its source unless it is simulated."""
    provenance = subject.population.provenance
    facts = {"docstring": subject.dataset.summary(), "gold": provenance.gold, "annotators": provenance.annotators}
    if not provenance.simulated:
        facts["citation"] = subject.dataset.citation
    empty = [name for name, text in facts.items() if not text.strip()]
    if empty:
        raise CheckError(f"it leaves {listing(empty)} empty.")


def determinism(subject: DatasetUnderTest) -> None:
    """Loading twice, or regenerating from the same seed, gives the same table."""
    if not subject.dataset.load().table.equals(subject.population.table):
        raise CheckError("two loads differ.")
    regenerate = subject.population.regenerate
    if regenerate and not regenerate(np.random.default_rng(0)).equals(regenerate(np.random.default_rng(0))):
        raise CheckError("two tables regenerated from one seed differ.")


def full_gold(subject: DatasetUnderTest) -> None:
    """Its question can be encoded, and every row has gold."""
    sample = subject.sample
    if not sample.is_fully_labelled:
        raise CheckError(f"{sample.n_total - sample.n_expert:,} rows have none.")


def reference(subject: DatasetUnderTest) -> None:
    """The reference model can be fitted, and agrees with the truth where that is declared."""
    fit = fit_reference(subject.sample)
    for term, value in (subject.population.truth or {}).items():
        place = fit.terms.index(term)
        found = fit.coefficients[place]
        error = fit.std_errors[place]
        if abs(found - value) > 5 * error:
            raise CheckError(f"{term!r} is {found:.3g} ± {error:.2g}, but its truth is declared as {value:g}.")


def no_leak(subject: DatasetUnderTest) -> None:
    """No annotator's column is a copy of gold."""
    sample = subject.sample
    for annotation in sample.annotations:
        for label, values in annotation.values.items():
            if np.array_equal(values[:, sample.expert_rows], sample.gold_values[label]):
                raise CheckError(f"{annotation.name!r} equals {label!r} on every row.")


def marked_simulated(subject: DatasetUnderTest) -> None:
    """Generated data say so in their provenance, and declare their truth."""
    population = subject.population
    if population.regenerate and not (population.provenance.simulated and population.truth):
        raise CheckError("it regenerates its table, but lacks simulated=True or a truth.")


def check_dataset(dataset: Dataset, registry: Registry) -> list[CheckResult]:
    try:
        subject = DatasetUnderTest(dataset, dataset.load(), registry)
    except Exception as error:
        return [CheckResult("loading", "failed", describe(error))]
    return run_checks([credit, determinism, full_gold, reference, no_leak, marked_simulated], {"": subject}, {})
