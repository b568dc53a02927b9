"""Labels with the shapes that real ones have. Each is a fully labelled table, from which studies are resampled.

Every table has the gold `y`, an annotator's answer `llm`, a number `x` and a group `g`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.model import OutcomeKind
from debiasbench.core.adapters.registry import builtin_registry

SIMULATED_ROWS = 20_000


@dataclass(frozen=True)
class Shape:
    load: Callable[[], pd.DataFrame]
    outcomes: tuple[OutcomeKind, ...]  # the kinds of outcome that the label can be
    has_heavy_tail: bool = False  # True if it has no bound, and its mean rests on values that few samples hold
    is_crossed: bool = True  # False if it runs only in the setups that name it

    @property
    def has_classes(self) -> bool:
        return bool({"binary", "classes", "ordered"} & set(self.outcomes))


def _real(name: str) -> pd.DataFrame:
    return builtin_registry().resolve(Dataset, name).load().table


def _thirds(values: pd.Series) -> pd.Series:
    return pd.qcut(values.rank(method="first"), 3, labels=False)


def _balanced() -> pd.DataFrame:
    """Positive sentiment (56%), with a middling annotator that gives its confidence."""
    texts = _real("sentiment")
    columns = {"y": texts["positive"], "llm": texts["flan-t5"], "confidence": texts["flan-t5_confidence"]}
    return pd.DataFrame(columns | {"x": texts["words"], "g": texts["domain"]})


def _accurate() -> pd.DataFrame:
    """Misinformation (50%), with an annotator that errs on one text in twenty, and a skewed covariate."""
    texts = _real("misinfo")
    return pd.DataFrame({"y": texts["y"], "llm": texts["y_hat"], "x": texts["x2"], "g": _thirds(texts["x4"])})


def _foundation(name: str) -> pd.DataFrame:
    """Whether a comment voices a moral foundation: 11% do care and 2% purity, and far fewer in one group."""
    texts = _real(f"moral-foundations:foundation={name}")
    columns = {"y": texts["y"], "llm": texts["gpt35"]}
    return pd.DataFrame(columns | {"x": texts["log_words"], "g": texts["french_politics"]})


def _classes() -> pd.DataFrame:
    """Three stances of the Federal Reserve."""
    texts = _real("fomc")
    return pd.DataFrame({"y": texts["y"], "llm": texts["gpt4"], "x": texts["decades"], "g": texts["source"]})


def _rating() -> pd.DataFrame:
    """Relevance from 0 to 3, so that every value is a mass point."""
    texts = _real("trec-relevance")
    return pd.DataFrame({"y": texts["y"], "llm": texts["umbrela"], "x": texts["query_words"], "g": texts["id_3m"]})


def _skewed() -> pd.DataFrame:
    """A translation's error points. Half are 0, 1 or 2, and a few are over 50."""
    texts = _real("mqm-zh-en")
    columns = {"y": texts["y"].abs(), "llm": texts["gemba_mqm"].abs()}
    return pd.DataFrame(columns | {"x": texts["log_chars"], "g": texts["domain"]})


def _floor() -> pd.DataFrame:
    """A simulated score from 0 to 1 in nine groups, with a weak annotator. Three groups score 0 nearly always."""
    rng = np.random.default_rng(0)
    group = rng.integers(9, size=SIMULATED_ROWS)
    share_at_floor = np.array([0.96, 0.93, 0.9, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1])[group]
    is_at_floor = rng.random(SIMULATED_ROWS) < share_at_floor
    y = np.where(is_at_floor, 0, rng.uniform(0.5, 1, SIMULATED_ROWS))
    llm = np.clip(0.35 + 0.1 * y + 0.25 * rng.normal(size=SIMULATED_ROWS), 0, 1)
    return pd.DataFrame({"y": y, "llm": llm, "x": rng.normal(size=SIMULATED_ROWS), "g": group})


def _lognormal() -> pd.DataFrame:
    """A simulated amount, whose annotator is off by a factor."""
    rng = np.random.default_rng(0)
    x, noise, error = rng.normal(size=(3, SIMULATED_ROWS))
    group = rng.integers(3, size=SIMULATED_ROWS)
    y = np.exp(0.3 * group + 0.1 * x + noise)
    return pd.DataFrame({"y": y, "llm": y * np.exp(0.2 + 0.3 * error), "x": x, "g": group})


def _predictable() -> pd.DataFrame:
    """A simulated number that the covariate all but decides, so that it matters which rows the table has."""
    rng = np.random.default_rng(0)
    x, noise, error = rng.normal(size=(3, SIMULATED_ROWS))
    group = rng.integers(3, size=SIMULATED_ROWS)
    y = 3 * x + 0.5 * group + noise
    return pd.DataFrame({"y": y, "llm": y + 0.3 + 0.5 * error, "x": x, "g": group})


SHAPES = {
    "balanced": Shape(_balanced, ("binary",)),
    "accurate": Shape(_accurate, ("binary",)),
    "rare": Shape(partial(_foundation, "care"), ("binary",)),
    "rarest": Shape(partial(_foundation, "purity"), ("binary",), is_crossed=False),
    "classes": Shape(_classes, ("classes",)),
    "rating": Shape(_rating, ("ordered", "classes", "count", "number")),
    "skewed": Shape(_skewed, ("count", "number")),
    "floor": Shape(_floor, ("number",)),
    "lognormal": Shape(_lognormal, ("count", "number"), has_heavy_tail=True),
    "predictable": Shape(_predictable, ("number",)),
}
