"""A setup's question, and the tables that it is asked of.

Rows are drawn with replacement from a population, in such a way that the structure leaves their distribution as it is.
So the fit on the whole population is the truth, whatever the label's shape.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtr

from debiasbench.bench.runner.draws import label
from debiasbench.bench.validity.setups import Structure, ValiditySetup
from debiasbench.bench.validity.shapes import SHAPES, SIMULATED_ROWS
from debiasbench.core.adapters.dataset import Population, Provenance
from debiasbench.core.adapters.model import OutcomeKind
from debiasbench.core.adapters.sampler import fixed_folds
from debiasbench.core.records.arrays import Floats, Ints, standardised
from debiasbench.core.records.question import Annotator, Question
from debiasbench.core.records.sample import Sample
from debiasbench.core.samplers.stratified import Stratified
from debiasbench.questions.studies import encode

ROWS = 2_000
_LARGE_ROWS = 500_000
_CUTS: dict[OutcomeKind, list[float]] = {
    "binary": [0.5],
    "count": [0, 1, 2, 2.5, 3, 3.5],
    "classes": [-0.5, 1],
    "ordered": [-1, 0.3, 1.5],
}


@dataclass(frozen=True)
class Dependence:
    """How a structure's rows hang together. Correlations are those of a normal copula, within each clustering."""

    cluster_rows: tuple[int, ...] = ()  # the mean size of a cluster, in each clustering
    covariate_correlation: float = 0.4
    label_correlation: float = 0.2
    declared: tuple[str, ...] = ()  # the columns that are given as --cluster


_DEPENDENCE: dict[Structure, Dependence] = {
    "clusters": Dependence((10,), declared=("firm",)),
    "few-clusters": Dependence((ROWS // 12,), declared=("firm",)),
    "two-way": Dependence(
        (ROWS // 50, ROWS // 5), covariate_correlation=0.3, label_correlation=0.1, declared=("firm", "year")
    ),
    "absorbed": Dependence((10,), label_correlation=0),
    "units": Dependence((10,)),
}


def _labels(setup: ValiditySetup) -> dict[str, str]:
    labels = {"y": "llm"}
    if setup.role == "both":
        labels["d"] = "d_llm"
    if setup.subset:
        labels["applies"] = "applies_llm"
    return labels


def _dependence(setup: ValiditySetup) -> Dependence:
    return _DEPENDENCE.get(setup.structure, Dependence())


def _formula(setup: ValiditySetup) -> str:
    is_nominal = SHAPES[setup.shape].outcomes == ("classes",)
    if setup.structure == "units":
        share = "mean(y == 1)" if is_nominal else "mean(y)"
        return f"mean(outcome) ~ {share} + mean(x)" if setup.role == "regressor" else f"{share} ~ mean(x)"
    outcome = "outcome" if setup.role == "regressor" else "y"
    usual_terms = {"outcome": "x + g", "regressor": "C(y) + x" if is_nominal else "y + x", "both": "d + x"}
    absorbed = " | firm" if setup.structure == "absorbed" else ""
    return f"{outcome} ~ {setup.terms or usual_terms[setup.role]}{absorbed}"


def _population(setup: ValiditySetup) -> pd.DataFrame:
    return _with_simulated_columns(setup.shape, setup.model.outcome if setup.model else "number")


@cache
def _with_simulated_columns(shape: str, outcome: OutcomeKind) -> pd.DataFrame:
    """A shape's rows, with the simulated columns that the other roles and structures need.

    They are sorted by `block`, a narrow range of the covariates, and then by their label and its error.
    """
    rng = np.random.default_rng(0)
    source = SHAPES[shape].load()
    table = pd.concat([source] * max(1, SIMULATED_ROWS // len(source)), ignore_index=True)
    rows = len(table)
    y = standardised(table["y"].to_numpy(float))
    error = standardised((table["y"] - table["llm"]).fillna(0).to_numpy(float))
    x = standardised(table["x"].to_numpy(float))
    group = pd.factorize(table["g"], sort=True)[0]
    table = table.assign(x=x, g=pd.Categorical([f"g{code}" for code in group]))

    # The outcome depends on the annotator's error too, so that the uncorrected slope is not merely shrunk.
    latent = 0.6 * y + 0.3 * x + 0.3 * error + rng.logistic(size=rows)
    table["outcome"] = np.digitize(latent, _CUTS[outcome]) if outcome in _CUTS else latent
    table["d"] = (rng.logistic(size=rows) < 0.5 * y - 0.5).astype(int)
    is_wrong = rng.random(rows) < np.where(y > 0, 0.15, 0.05)
    table["d_llm"] = np.where(is_wrong, 1 - table["d"], table["d"])
    table["weight"] = np.exp(0.3 * y.clip(-2, 2) - 0.2 * x.clip(-2, 2) + 0.4 * rng.normal(size=rows))

    table["block"] = pd.qcut(x, 10, labels=False, duplicates="drop") + 10 * group
    order = np.lexsort([y + 0.5 * error + 0.1 * rng.normal(size=rows), table["block"]])

    # About half of the rows are inside the subset, and more so where the label is high. So are the annotator's errors.
    table["applies"] = (rng.logistic(size=rows) < 0.5 * y + 0.3 * x).astype(int)
    is_wrong = rng.random(rows) < np.where(y > 0, 0.15, 0.05)
    table["applies_llm"] = np.where(is_wrong, 1 - table["applies"], table["applies"])
    return table.iloc[order].reset_index(drop=True)


def fully_labelled(setup: ValiditySetup, rng: np.random.Generator, rows: int = ROWS) -> pd.DataFrame:
    """One study's table, with gold on every row."""
    population = _population(setup)
    dependence = _dependence(setup)
    if setup.structure == "weights":  # A survey draws a row less often, the more it weighs.
        chances = 1 / population["weight"].to_numpy()
        table = population.take(rng.choice(len(population), rows, p=chances / chances.sum()))
        return _with_strata(table, setup)

    clusterings = [_clusters(rows, size, rng) for size in dependence.cluster_rows]
    blocks = population["block"].to_numpy()
    block = blocks[(_copula(clusterings, dependence.covariate_correlation, rows, rng) * len(blocks)).astype(int)]
    first, last = np.searchsorted(blocks, block, "left"), np.searchsorted(blocks, block, "right")
    within = (_copula(clusterings, dependence.label_correlation, rows, rng) * (last - first)).astype(int)
    table = population.take(first + within).assign(**dict(zip(["firm", "year"], clusterings, strict=False)))
    return _with_strata(table, setup)


def _clusters(rows: int, mean_size: int, rng: np.random.Generator) -> Ints:
    """Each row's cluster. The largest is expected to be three times the smallest."""
    sizes = np.linspace(1, 3, rows // mean_size)
    return rng.choice(len(sizes), rows, p=sizes / sizes.sum())


def _copula(clusterings: list[Ints], correlation: float, rows: int, rng: np.random.Generator) -> Floats:
    """A uniform number for each row, which is alike within clusters."""
    latent = np.sqrt(1 - correlation * len(clusterings)) * rng.normal(size=rows)
    for clusters in clusterings:
        latent += np.sqrt(correlation) * rng.normal(size=rows)[clusters]
    return ndtr(latent)


def _with_strata(table: pd.DataFrame, setup: ValiditySetup) -> pd.DataFrame:
    """Add so many strata of the covariates that a round of labels has two for each."""
    count = setup.experts // (4 if setup.structure == "strata" else 2)
    places = np.argsort(np.argsort(table["block"].to_numpy(), kind="stable"))
    return table.assign(stratum=places * count // len(table)).reset_index(drop=True)


def whole_population(setup: ValiditySetup) -> pd.DataFrame:
    """The table whose fit is the truth. A fit within or between groups needs rows that have been grouped."""
    if setup.structure in ("absorbed", "units"):
        return fully_labelled(setup, np.random.default_rng(0), _LARGE_ROWS)
    population = _population(setup)
    return population.assign(weight=1.0, firm=population.index, year=population.index, stratum=0)


def as_sample(setup: ValiditySetup, table: pd.DataFrame) -> Sample:
    """A fully labelled table with the setup's question. For `shares`, a sampler aims at the classes' odds by group."""
    first, second = (*_dependence(setup).declared, None, None)[:2]
    question = Question(
        _formula(setup) if setup.model else "C(y) ~ g",
        setup.model or "multinomial",
        tuple(_labels(setup)),
        cluster=first,
        second_cluster=second,
        weights="weight" if setup.structure == "weights" else None,
        unit="firm" if setup.structure == "units" else None,
        subset="applies == 1" if setup.subset else None,
    )
    annotator = Annotator("llm", _labels(setup), "confidence" if "confidence" in table else None)
    population = Population(table, question, [annotator], Provenance("", "", simulated=True))
    return encode(population, [*setup.sampler.columns, *(["g"] if setup.structure == "strata" else [])])


def partly_labelled(setup: ValiditySetup, whole: Sample, rng: np.random.Generator) -> Sample:
    """The sample with only the gold that the setup's sampler selects."""
    if setup.structure != "strata":
        return label(whole, setup.experts, setup.sampler, rng)
    # A first round takes as many rows from each group, and the sampler draws a second.
    first = label(whole, setup.experts // 3, Stratified(by="g", allocation="equal"), rng)
    drawn = setup.sampler.next_round(first, setup.experts - first.n_expert, rng, fixed_folds(first))
    return whole.draw(None, drawn.rows, drawn.probabilities, drawn.strata)
