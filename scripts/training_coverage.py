"""How intervals cover when a classical annotator trains on the expert rows that then correct it.

Each draw takes 2,000 texts with replacement from the VADER corpus, 200 of them with gold. "Same rows" trains out
of fold on those 200; "rows apart" trains on 200 others. The truth is the fit on the whole corpus.

Usage: python scripts/training_coverage.py vaderSentiment-3.3.2.tar.gz [DRAWS].
"""

import io
import sys
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from vader_corpus import read_corpus

import debiasbench
from debiasbench import Annotator, Method, Population, Provenance, Question, encode
from debiasbench.bench.runner.reference import fit_reference
from debiasbench.core.adapters.registry import Registry

ROWS, EXPERTS = 2_000, 200
CREDIT = Provenance("Hutto and Gilbert's raters", "classical baselines")
QUESTION = Question("positive ~ C(domain) + words", "logit", labels=("positive",))
LEARNERS = ["naive-bayes", "svm", "knn"]


def annotated(corpus: pd.DataFrame, learner: str, is_apart: bool, rng: np.random.Generator) -> pd.DataFrame:
    """The first rows are the expert rows, and the last `EXPERTS` are spare."""
    table = corpus.sample(ROWS + EXPERTS, replace=True, random_state=rng).reset_index(drop=True)
    is_spare = table.index >= ROWS
    if is_apart:
        # Leaving one site out, with the spare rows as a site, predicts all the others from them alone.
        table = table.assign(site=is_spare)
        options: dict[str, Any] = {"gold": "positive", "site": "site"}
    else:
        table = table[~is_spare].assign(expert=lambda t: t["positive"].where(t.index < EXPERTS))
        options = {"gold": "expert"}
    with redirect_stderr(io.StringIO()):
        return debiasbench.annotate(table, "{text}", annotator=learner, name="predicted", **options)[:ROWS]


def main(source: Path, draws: int) -> None:
    corpus = read_corpus(source, per_domain=3_700)
    corpus = corpus.assign(positive=(corpus["rating"] > 0).astype(int), words=corpus["text"].str.split().str.len())
    annotators = [Annotator("predicted", {"positive": "predicted"})]
    truth = fit_reference(
        encode(Population(corpus.assign(predicted=corpus["positive"]), QUESTION, annotators, CREDIT))
    ).coefficients
    methods = {name: Registry().create(Method, name, {}) for name in ("ppi", "ppi++", "dsl")}
    records = []
    for draw in range(draws):
        for learner in LEARNERS:
            for training in ("same rows", "rows apart"):
                rng = np.random.default_rng(draw)
                table = annotated(corpus, learner, training == "rows apart", rng)
                sample = encode(Population(table, QUESTION, annotators, CREDIT)).draw(None, np.arange(EXPERTS))
                for name, method in methods.items():
                    try:
                        low, high = method.fit(sample, rng).interval()
                        coverage = float(np.mean((low <= truth) & (truth <= high)))
                    except debiasbench.FitError:
                        coverage = np.nan
                    records.append((learner, training, name, coverage))
    results = pd.DataFrame(records, columns=["annotator", "training", "method", "coverage"])
    print(results.groupby(["annotator", "method", "training"])["coverage"].agg(["mean", "sem", "count"]).round(3))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 300)
