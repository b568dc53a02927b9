"""Simulated studies with known truth and a biased annotator, on which adapters are checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr

from debiasbench.core.adapters.dataset import Population, Provenance
from debiasbench.core.adapters.sampler import choose
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.question import Annotator, Question
from debiasbench.core.records.sample import Feature, Sample
from debiasbench.questions.studies import encode

Values = dict[str, float]
Normal = Callable[[], Floats]  # gives one standard normal variable for every row

_CLUSTER_SIZE, _CLUSTER_CORRELATION = 10, 0.8
_LARGE = 400_000


@dataclass(frozen=True)
class Scenario:
    """Its tables have a covariate x, and the annotators' columns llm and other."""

    title: str
    question: Question
    truth: tuple[tuple[str, float], ...]
    generate: Callable[[Normal], pd.DataFrame]
    recode: Callable[[pd.DataFrame], pd.DataFrame]  # swaps two classes
    recoded_back: Callable[[Values], Values]  # undoes what that does to the coefficients
    is_unequal: bool = False

    def with_feature(self, feature: Feature) -> "Scenario":
        """The same study with clusters, weights or unequal labelling probabilities."""
        title = f"{self.title} and {feature.value}"
        if feature is Feature.CLUSTERS:
            return replace(self, title=title, question=replace(self.question, cluster="cluster"))
        if feature is Feature.WEIGHTS:
            return replace(self, title=title, question=replace(self.question, weights="weight"))
        return replace(self, title=title, is_unequal=True)

    def encode(self, table: pd.DataFrame, columns: tuple[str, ...] = ()) -> Sample:
        label, has_scores = self.question.labels[0], self.question.treatment is not None
        annotators = [Annotator(name, {label: name}, "confidence", (name,) * has_scores) for name in ("llm", "other")]
        provenance, probability = Provenance("simulated", "simulated", simulated=True), "pi" if "pi" in table else None
        return encode(Population(table, self.question, annotators, provenance, probability=probability), columns)

    def table(self, rows: int, experts: int) -> pd.DataFrame:
        """One fixed table, with gold on about this many rows."""
        rng, label = np.random.default_rng(0), self.question.labels[0]
        table = self.fully_labelled(rows, rng)
        is_labelled = table.index % (rows // experts) == 0
        if self.is_unequal:
            table["pi"] = _unequal(table["llm"].to_numpy(), experts)
            is_labelled = rng.random(rows) < table["pi"]
        return table.assign(**{label: table[label].where(is_labelled)})

    def draw(self, rows: int, experts: int, rng: np.random.Generator) -> Sample:
        """A fresh sample, taken from a table so large that its own sampling error does not count."""
        large, answers = _large(self)
        size = _CLUSTER_SIZE if self.question.cluster else 1
        taken = (rng.integers(_LARGE // size, size=(rows // size, 1)) * size + np.arange(size)).ravel()
        if self.is_unequal:
            pi = _unequal(answers[taken], experts)
            return large.draw(taken, np.flatnonzero(rng.random(rows) < pi), pi)
        sample = large.draw(taken, choose(rows, experts, rng))
        return replace(sample, clusters=np.arange(rows) // size) if self.question.cluster else sample

    def fully_labelled(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        cluster, shared = np.arange(rows) // _CLUSTER_SIZE, _CLUSTER_CORRELATION * bool(self.question.cluster)

        def normal() -> Floats:
            return np.sqrt(shared) * rng.normal(size=rows)[cluster] + np.sqrt(1 - shared) * rng.normal(size=rows)

        table = self.generate(normal).assign(cluster=cluster, confidence=rng.uniform(0.5, 1, rows))
        if not self.question.weights:
            return table
        is_stray = rng.random(rows) < 0.15  # these rows have the opposite slope, and next to no weight
        return table.assign(x=table["x"].mask(is_stray, -table["x"]), weight=np.where(is_stray, 0.001, 1))


@cache
def _large(scenario: Scenario) -> tuple[Sample, Floats]:
    table = scenario.fully_labelled(_LARGE, np.random.default_rng(1))
    return scenario.encode(table), table["llm"].to_numpy()


def _unequal(answers: Floats, experts: int) -> Floats:
    """Probabilities that are twice as large where the annotator's answer is high."""
    weights = 1.0 + (answers > answers.mean())
    return weights * experts / weights.sum()


def _annotations(gold: Floats, is_hard: Floats, normal: Normal, classes: int = 2) -> dict[str, Floats]:
    """An error gives the next class. Most are on the hard rows, and on those of the first class."""
    chance = (0.04 + 0.3 * is_hard) * np.where(gold, 0.4, 1)
    llm, other = ((gold + (ndtr(normal()) < chance + more)) % classes for more in (0, 0.1))
    return {"llm": llm, "other": other}


def _binary(normal: Normal) -> pd.DataFrame:
    x, w, v = normal(), normal(), normal()
    y = (logit(ndtr(normal())) < -0.5 + 0.8 * x - 0.5 * w + 0.3 * v).astype(float)
    return pd.DataFrame({"y": y, "x": x, "w": w, "v": v, **_annotations(y, (x < 0) * 1.0, normal)})


def _regressor(normal: Normal) -> pd.DataFrame:
    d, x, noise = (ndtr(normal()) < 0.4).astype(float), normal(), normal()
    return pd.DataFrame({"y": 1 + d + 0.5 * x + noise, "d": d, "x": x, **_annotations(d, (noise > 0) * 1.0, normal)})


def _classes(normal: Normal) -> pd.DataFrame:
    x = normal()
    gumbel = -np.log(-np.log(ndtr([normal(), normal(), normal()])))
    y = (np.array([0 * x, 0.3 + 0.8 * x, -0.2 - 0.5 * x]) + gumbel).argmax(axis=0).astype(float)
    return pd.DataFrame({"y": y, "x": x, **_annotations(y, (x < 0) * 1.0, normal, classes=3)})


def _trial(normal: Normal) -> pd.DataFrame:
    z, x, hidden = (normal() > 0).astype(float), normal(), normal()
    guesses = {"llm": x + hidden + 0.5 * normal(), "other": hidden + normal()}
    return pd.DataFrame({"y": 0.5 * z + x + hidden + normal(), "z": z, "x": x, **guesses})


def _swap(first: float, second: float, *columns: str) -> Callable[[pd.DataFrame], pd.DataFrame]:
    return lambda table: table.replace(dict.fromkeys(columns, {first: second, second: first}))  # noqa: RUF024


BINARY = Scenario(
    "a binary outcome",
    Question("y ~ x + w + v", "logit", ("y",)),
    (("Intercept", -0.5), ("x", 0.8), ("w", -0.5), ("v", 0.3)),
    _binary,
    _swap(0, 1, "y", "llm", "other"),
    lambda values: {term: -value for term, value in values.items()},
)
_STUDIES = (
    BINARY,
    Scenario(
        Feature.LABELLED_REGRESSOR.value,
        Question("y ~ d + x", "linear", ("d",)),
        (("Intercept", 1.0), ("d", 1.0), ("x", 0.5)),
        _regressor,
        _swap(0, 1, "d", "llm", "other"),
        lambda values: {"d": -values["d"], "x": values["x"]},  # the intercept becomes another quantity
    ),
    Scenario(
        Feature.MULTINOMIAL.value,
        Question("y ~ x", "multinomial", ("y",)),
        (("1:Intercept", 0.3), ("1:x", 0.8), ("2:Intercept", -0.2), ("2:x", -0.5)),
        _classes,
        _swap(1, 2, "y", "llm", "other"),
        lambda values: {f"{3 - int(term[0])}{term[1:]}": value for term, value in values.items()},
    ),
    Scenario(
        Feature.EXPERIMENT.value,
        Question("y ~ x", "linear", ("y",), treatment="z", treatment_probability=0.5),
        (("z", 0.5),),
        _trial,
        _swap(0, 1, "z"),
        lambda values: {"z": -values["z"]},
    ),
)


def scenarios(applies: Callable[[Scenario], bool]) -> Iterator[Scenario]:
    """Every study that applies, and then the first of them with each way of drawing rows that applies."""
    studies = list(filter(applies, _STUDIES))
    yield from studies
    for feature in (Feature.UNEQUAL_PROBABILITIES, Feature.CLUSTERS, Feature.WEIGHTS) if studies else ():
        if feature is Feature.WEIGHTS and studies[0].question.treatment:
            continue  # a trial takes no survey weights
        if applies(scenario := studies[0].with_feature(feature)):
            yield scenario
