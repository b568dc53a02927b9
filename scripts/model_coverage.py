"""Coverage of the ordinal and quantile models on simulated data, with 500 expert labels in 2,500 rows.

Usage: python scripts/model_coverage.py [DRAWS]. The annotator is biased, and more so where x is high.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from debiasbench import Annotator, Estimate, Method, Population, Provenance, Question, encode
from debiasbench.estimation.attempts import attempt
from debiasbench.registry import Registry

ROWS, EXPERTS, LARGE = 2_500, 500, 2_000_000
METHODS = "dsl", "ppi++", "stacked"
CUTS = [-1.5, -0.3, 0.8, 2]
SETTINGS = {
    "ordinal": ("ordinal", stats.logistic()),
    "median, logistic errors": ("quantile", stats.logistic()),
    "median, gamma errors": ("quantile", stats.gamma(3)),
    "0.25 quantile, gamma errors": ("quantile:q=0.25", stats.gamma(3)),
    "0.9 quantile, logistic errors": ("quantile:q=0.9", stats.logistic()),
}


def main(draws: int) -> None:
    rng, registry = np.random.default_rng(1), Registry()
    for title, (model, errors) in SETTINGS.items():
        x, d = rng.normal(size=LARGE), rng.integers(2, size=LARGE)
        y = 0.8 * x + 0.5 * d + errors.rvs(LARGE, random_state=rng)
        llm = y + 0.3 + 0.5 * (x > 0) + rng.normal(size=LARGE)
        if model == "ordinal":
            y, llm = 1 + np.digitize([y, llm], CUTS)
        table, question = pd.DataFrame({"x": x, "d": d, "y": y, "llm": llm}), Question("y ~ x + d", model, ("y",))
        whole = encode(Population(table, question, [Annotator("llm", {"y": "llm"})], Provenance("", "")))
        q = dict(whole.design.model).get("q")
        truth = np.array([errors.ppf(q), 0.8, 0.5] if q else [0.8, 0.5, *CUTS])
        samples = [whole.draw(rng.integers(LARGE, size=ROWS), np.arange(EXPERTS)) for _ in range(draws)]
        for name in METHODS:
            method = registry.resolve(Method, name)
            fits = (attempt(method, method.view(sample, "llm"), rng, "guarded") for sample in samples)
            low, high = np.swapaxes([fit.interval() for fit in fits if isinstance(fit, Estimate)], 0, 1)
            shares = ((low <= truth) & (truth <= high)).mean(axis=0)
            print(f"{title:32}{name:9}{shares.min():7.1%} to {shares.max():.1%}; {draws - len(low)} failed", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if sys.argv[1:] else 2_000)
