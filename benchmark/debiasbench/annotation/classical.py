"""The classical baselines: learners trained on the experts' labels, which predict only rows that they never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.annotation.answers import Reply, origin
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.inputs.cells import Cells

_NEIGHBOURS = 9


def _learner(kind: str, rows: int) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    steps = {
        "naive-bayes": (TfidfVectorizer(), MultinomialNB(alpha=0.1)),
        "svm": (TfidfVectorizer(), LinearSVC(random_state=0)),
        "knn": (TfidfVectorizer(), KNeighborsClassifier(min(_NEIGHBOURS, rows), metric="cosine")),
        "bert": (StandardScaler(), LogisticRegression(C=0.01, max_iter=1000)),
    }
    return make_pipeline(*steps[kind])


@dataclass(frozen=True)
class Classical:
    """Every row, with gold or without, is predicted by the learner that left its fold or its site out.

    Were rows without gold predicted by a learner trained on all the rest, they would get better predictions
    than the expert rows, and a correction measured on the expert rows would not fit them.
    """

    kind: str
    gold: Cells
    sites: Cells | None
    folds: int
    seed: int
    embed: Callable[[Sequence[str]], Floats] | None = None

    def replies(self, prompts: Sequence[str]) -> list[Reply | None]:
        splits = self._splits(prompts)
        features = self.embed(prompts) if self.embed else np.array(prompts, dtype=object)
        names, source = self.gold.names, origin()
        replies: list[Reply | None] = [None] * len(prompts)
        for train, predict in splits:
            try:
                learner = _learner(self.kind, train.sum()).fit(features[train], self.gold.codes[train])
            except ValueError as error:
                raise InputError(f"Cannot train {self.kind} on these texts: {error}. Check --prompt.") from error
            rows = features[predict]
            has_confidence = hasattr(learner, "predict_proba")
            confidences = learner.predict_proba(rows).max(axis=1) if has_confidence else [None] * len(rows)
            for row, code, confidence in zip(np.flatnonzero(predict), learner.predict(rows), confidences, strict=True):
                replies[row] = Reply(names[code], confidence, source)
        note(
            f"No row's prediction saw its own gold, but the other expert rows in {self.gold.column.name!r} trained it. "
            "A correction on those same rows ignores this dependence; docs/annotate.md measures the effect."
        )
        return replies

    def calls(self, prompts: Sequence[str]) -> int:
        return 0

    def preview(self, prompts: Sequence[str]) -> str:
        fits = f"{len(self._splits(prompts))} fits of {self.kind} on {self.gold.filled.sum():,} expert rows"
        return f"{next(filter(None, prompts))}\n\n0 calls: {fits}."

    def _splits(self, prompts: Sequence[str]) -> list[tuple[Bools, Bools]]:
        """The rows to train on and the rows to predict, for each fold or site."""
        has_text = np.array(list(map(bool, prompts)))
        parts = self._parts(prompts)
        splits = [
            ((parts != part) & has_text & self.gold.filled, (parts == part) & has_text)
            for part in np.unique(parts[has_text])
        ]
        if any(len(np.unique(self.gold.codes[train])) < 2 for train, _ in splits):
            raise InputError(
                f"Leaving out one {'site' if self.sites else 'fold'} leaves fewer than two classes in "
                f"{self.gold.column.name!r} to learn from. Have experts label more rows."
            )
        return splits

    def _parts(self, prompts: Sequence[str]) -> Ints:
        if self.sites:
            self.sites.refuse(~self.sites.filled, "Every row needs a site.")
            return self.sites.codes
        # Copies of a text share a fold, or one copy's gold would train the other's prediction.
        codes, texts = pd.factorize(pd.Series(prompts))
        return np.random.default_rng(self.seed).permutation(len(texts))[codes] % self.folds
