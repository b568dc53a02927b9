"""Simulated studies with known truth and a biased annotator, on which adapters are checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr

from debiasbench.core.adapters.dataset import Population, Provenance
from debiasbench.core.adapters.sampler import choose
from debiasbench.core.records.arrays import Bools, Floats
from debiasbench.core.records.question import Annotator, Question
from debiasbench.core.records.sample import Feature, Sample
from debiasbench.questions.studies import encode

ByTerm = dict[str, float]
DrawNormal = Callable[[], Floats]  # It gives one standard normal variable for every row.

_ANNOTATORS = "llm", "other"
_CLUSTER_SIZE = 10
_CLUSTER_CORRELATION = 0.8
_LARGE_ROWS = 400_000


@dataclass(frozen=True)
class SimulatedStudy:
    """A question with its true answer. Its tables have a covariate x, and the annotators' columns llm and other."""

    title: str
    question: Question
    truth: ByTerm = field(compare=False)
    generate: Callable[[DrawNormal], pd.DataFrame]
    swapped_classes: tuple[int, int]  # for the check that the coding does not matter
    undo_swap: Callable[[ByTerm], ByTerm]  # from the coefficients after that swap to those before
    has_unequal_probabilities: bool = False

    def with_feature(self, feature: Feature) -> "SimulatedStudy":
        """Return the same study with clusters, weights, a subset or unequal labelling probabilities."""
        study = replace(self, title=f"{self.title} and {feature.value}")
        if feature is Feature.CLUSTERS:
            return replace(study, question=replace(self.question, cluster="cluster"))
        if feature is Feature.WEIGHTS:
            return replace(study, question=replace(self.question, weights="weight"))
        if feature is Feature.SUBSET:
            labels = *self.question.labels, "applies"
            return replace(study, question=replace(self.question, labels=labels, subset="applies == 1"))
        return replace(study, has_unequal_probabilities=True)

    def fully_labelled(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """Return a fresh table. With clusters, each of its random variables is correlated within them."""
        cluster = np.arange(rows) // _CLUSTER_SIZE
        correlation = _CLUSTER_CORRELATION if self.question.cluster else 0

        def normal() -> Floats:
            of_cluster = rng.normal(size=rows)[cluster]
            return np.sqrt(correlation) * of_cluster + np.sqrt(1 - correlation) * rng.normal(size=rows)

        table = self.generate(normal).assign(cluster=cluster, confidence=rng.uniform(0.5, 1, rows))
        if self.question.weights:
            is_stray = rng.random(rows) < 0.15  # These rows have the opposite slope, and next to no weight.
            table.loc[is_stray, "x"] *= -1
            table["weight"] = np.where(is_stray, 0.001, 1)
        if self.question.subset:
            applies = 1.0 * (rng.random(rows) < 0.8)
            table.loc[applies == 0, "x"] *= -1  # The rows outside have the opposite slope.
            table["applies"] = applies
            table["applies_llm"] = np.where(rng.random(rows) < 0.1, 1, applies)
        return table

    def fixed_table(self, rows: int, experts: int) -> pd.DataFrame:
        """Return the same table each time, with gold on about `experts` rows."""
        rng = np.random.default_rng(0)
        table = self.fully_labelled(rows, rng)
        is_labelled = table.index % (rows // experts) == 0
        if self.has_unequal_probabilities:
            table["pi"] = _unequal_probabilities(table["llm"].to_numpy(), experts)
            is_labelled = rng.random(rows) < table["pi"]
        table.loc[~is_labelled, list(self.question.labels)] = np.nan
        return table

    def swap_classes(self, table: pd.DataFrame) -> pd.DataFrame:
        """Swap two classes of the label in all its columns, or in a trial the treated and the controls."""
        first, second = self.swapped_classes
        treatment = self.question.treatment
        columns = [treatment] if treatment else [self.question.labels[0], *_ANNOTATORS]
        return table.replace({column: {first: second, second: first} for column in columns})

    def encode(self, table: pd.DataFrame, columns: tuple[str, ...] = ()) -> Sample:
        label, *others = self.question.labels
        of_others = {name: f"{name}_llm" for name in others}
        annotators = [
            Annotator(name, {label: name} | of_others, "confidence", (name,) if self.question.treatment else ())
            for name in _ANNOTATORS
        ]
        provenance = Provenance("simulated", "simulated", simulated=True)
        probability = "pi" if "pi" in table else None
        return encode(Population(table, self.question, annotators, provenance, probability=probability), columns)

    def draw(self, rows: int, experts: int, rng: np.random.Generator) -> Sample:
        """Return a fresh sample, taken from a table so large that its own sampling error does not count."""
        large, answers = _large_sample(self)
        size = _CLUSTER_SIZE if self.question.cluster else 1
        clusters = rng.integers(_LARGE_ROWS // size, size=(rows // size, 1))
        taken = (clusters * size + np.arange(size)).ravel()
        if self.has_unequal_probabilities:
            probabilities = _unequal_probabilities(answers[taken], experts)
            return large.draw(taken, np.flatnonzero(rng.random(rows) < probabilities), probabilities)
        sample = large.draw(taken, choose(rows, experts, rng))
        return replace(sample, clusters=np.arange(rows) // size) if self.question.cluster else sample


@cache
def _large_sample(study: SimulatedStudy) -> tuple[Sample, Floats]:
    """Return a large, fully labelled sample, and its first annotator's answers."""
    table = study.fully_labelled(_LARGE_ROWS, np.random.default_rng(1))
    return study.encode(table), table["llm"].to_numpy()


def _unequal_probabilities(answers: Floats, experts: int) -> Floats:
    """Return probabilities that add up to `experts`, and are twice as large where the annotator's answer is high."""
    weights = 1.0 + (answers > answers.mean())
    return weights * experts / weights.sum()


def _annotations(gold: Floats, is_hard: Bools, normal: DrawNormal, classes: int = 2) -> dict[str, Floats]:
    """Return both annotators' answers. An error gives the next class; most are on hard rows of the first class."""
    error_rate = (0.04 + 0.3 * is_hard) * np.where(gold, 0.4, 1)
    llm_errs = ndtr(normal()) < error_rate
    other_errs = ndtr(normal()) < error_rate + 0.1
    return {"llm": (gold + llm_errs) % classes, "other": (gold + other_errs) % classes}


def _binary_outcome(normal: DrawNormal) -> pd.DataFrame:
    x, w, v = normal(), normal(), normal()
    logistic = logit(ndtr(normal()))
    y = (logistic < -0.5 + 0.8 * x - 0.5 * w + 0.3 * v).astype(float)
    return pd.DataFrame({"y": y, "x": x, "w": w, "v": v, **_annotations(y, x < 0, normal)})


def _labelled_regressor(normal: DrawNormal) -> pd.DataFrame:
    d = (ndtr(normal()) < 0.4).astype(float)
    x, noise = normal(), normal()
    return pd.DataFrame({"y": 1 + d + 0.5 * x + noise, "d": d, "x": x, **_annotations(d, noise > 0, normal)})


def _three_classes(normal: DrawNormal) -> pd.DataFrame:
    x = normal()
    gumbel = -np.log(-np.log(ndtr([normal(), normal(), normal()])))
    utilities = np.array([0 * x, 0.3 + 0.8 * x, -0.2 - 0.5 * x]) + gumbel
    y = utilities.argmax(axis=0).astype(float)
    return pd.DataFrame({"y": y, "x": x, **_annotations(y, x < 0, normal, classes=3)})


def _randomised_trial(normal: DrawNormal) -> pd.DataFrame:
    z = (normal() > 0).astype(float)
    x, hidden = normal(), normal()
    guesses = {"llm": x + hidden + 0.5 * normal(), "other": hidden + normal()}
    return pd.DataFrame({"y": 0.5 * z + x + hidden + normal(), "z": z, "x": x, **guesses})


BINARY = SimulatedStudy(
    "a binary outcome",
    Question("y ~ x + w + v", "logit", ("y",)),
    truth={"Intercept": -0.5, "x": 0.8, "w": -0.5, "v": 0.3},
    generate=_binary_outcome,
    swapped_classes=(0, 1),
    undo_swap=lambda values: {term: -value for term, value in values.items()},
)
_PLAIN_STUDIES = (
    BINARY,
    SimulatedStudy(
        Feature.LABELLED_REGRESSOR.value,
        Question("y ~ d + x", "linear", ("d",)),
        truth={"Intercept": 1.0, "d": 1.0, "x": 0.5},
        generate=_labelled_regressor,
        swapped_classes=(0, 1),
        undo_swap=lambda values: {"d": -values["d"], "x": values["x"]},  # The intercept becomes another quantity.
    ),
    SimulatedStudy(
        Feature.MULTINOMIAL.value,
        Question("y ~ x", "multinomial", ("y",)),
        truth={"1:Intercept": 0.3, "1:x": 0.8, "2:Intercept": -0.2, "2:x": -0.5},
        generate=_three_classes,
        swapped_classes=(1, 2),
        undo_swap=lambda values: {term.translate(str.maketrans("12", "21")): value for term, value in values.items()},
    ),
    SimulatedStudy(
        Feature.EXPERIMENT.value,
        Question("y ~ x", "linear", ("y",), treatment="z", treatment_probability=0.5),
        truth={"z": 0.5},
        generate=_randomised_trial,
        swapped_classes=(0, 1),
        undo_swap=lambda values: {"z": -values["z"]},
    ),
)


def studies_that(apply: Callable[[SimulatedStudy], bool]) -> Iterator[SimulatedStudy]:
    """Yield every plain study that applies, and then the first of them with each further feature that applies."""
    plain = list(filter(apply, _PLAIN_STUDIES))
    if not plain:
        return
    yield from plain
    features = [Feature.UNEQUAL_PROBABILITIES, Feature.CLUSTERS]
    if not plain[0].question.treatment:  # A trial takes no survey weights, and no subset by a label.
        features += [Feature.WEIGHTS, Feature.SUBSET]
    yield from filter(apply, map(plain[0].with_feature, features))
