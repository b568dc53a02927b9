"""The classical baselines: learners trained on the experts' labels, which predict only rows that they never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.annotation.answers import Reply, make_origin
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.inputs.cells import Cells

_NEIGHBOURS = 9


@dataclass(frozen=True)
class Classical:
    """A `Labeller` that predicts every row, with gold or without, by the learner that left its fold or its site out.

    Were rows without gold predicted by a learner trained on all the rest, they would get better predictions
    than the expert rows, and a correction measured on the expert rows would not fit them.
    """

    kind: str  # The annotator's name, such as "svm".
    gold: Cells
    sites: Cells | None
    folds: int
    seed: int
    embed: Callable[[Sequence[str]], Floats] | None  # Without it, the learner reads the texts themselves.

    def replies(self, prompts: Sequence[str]) -> list[Reply | None]:
        splits = self._splits(prompts)
        features = self.embed(prompts) if self.embed else np.array(prompts, dtype=object)
        class_names = self.gold.names
        origin = make_origin()
        replies: list[Reply | None] = [None] * len(prompts)
        for training, held_out in splits:
            try:
                learner = _text_learner(self.kind, training.sum()).fit(features[training], self.gold.codes[training])
            except ValueError as error:
                raise InputError(f"Cannot train {self.kind} on these texts: {error}. Check --prompt.") from error
            codes = learner.predict(features[held_out])
            confidences = [None] * len(codes)
            if hasattr(learner, "predict_proba"):
                confidences = learner.predict_proba(features[held_out]).max(axis=1)
            for row, code, confidence in zip(np.flatnonzero(held_out), codes, confidences, strict=True):
                replies[row] = Reply(class_names[code], confidence, origin)
        note(
            f"No row's prediction saw its own gold, but the other expert rows in {self.gold.column.name!r} trained it. "
            "A correction on those same rows ignores this dependence; docs/annotate.md measures the effect."
        )
        return replies

    def calls(self, prompts: Sequence[str]) -> int:
        return 0

    def preview(self, prompts: Sequence[str]) -> str:
        n_fits = len(self._splits(prompts))
        first = next(filter(None, prompts))
        return f"{first}\n\n0 calls: {n_fits} fits of {self.kind} on {self.gold.filled.sum():,} expert rows."

    def _splits(self, prompts: Sequence[str]) -> list[tuple[Bools, Bools]]:
        """Return the rows to train on and the rows to predict, for each fold or site."""
        has_text = np.array(list(map(bool, prompts)))
        parts = self._row_parts(prompts)
        splits = []
        for part in np.unique(parts[has_text]):
            held_out = has_text & (parts == part)
            training = has_text & ~held_out & self.gold.filled
            if len(np.unique(self.gold.codes[training])) < 2:
                raise InputError(
                    f"Leaving out one {'site' if self.sites else 'fold'} leaves fewer than two classes in "
                    f"{self.gold.column.name!r} to learn from. Have experts label more rows."
                )
            splits.append((training, held_out))
        return splits

    def _row_parts(self, prompts: Sequence[str]) -> Ints:
        """Return each row's site, or else its random fold."""
        if self.sites:
            self.sites.refuse(~self.sites.filled, "Every row needs a site.")
            return self.sites.codes
        # Copies of a text share a fold, or one copy's gold would train the other's prediction.
        codes, texts = pd.factorize(pd.Series(prompts))
        text_folds = np.random.default_rng(self.seed).permutation(len(texts)) % self.folds
        return text_folds[codes]


def _text_learner(kind: str, n_rows: int) -> Any:
    """Return an unfitted scikit-learn pipeline. That of `bert` reads embeddings, and the others read words."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    if kind == "bert":
        return make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
    classifiers = {
        "naive-bayes": MultinomialNB(alpha=0.1),
        "svm": LinearSVC(random_state=0),
        "knn": KNeighborsClassifier(min(_NEIGHBOURS, n_rows), metric="cosine"),
    }
    return make_pipeline(TfidfVectorizer(), classifiers[kind])
