"""Whether pairwise scores leave `loop` unbiased, by re-randomising one simulated trial.

The potential outcomes are fixed, and the effect is large, so that an outcome gives its assignment away. Each draw
assigns afresh, builds strata from the outcomes then seen, and scores pairs by a simulated judge.

Usage: python scripts/pairwise_bias.py [DRAWS].
"""

import io
import sys
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

from debiasbench import Annotator, Method, Population, Provenance, Question, encode
from debiasbench.annotation.answers import Reply
from debiasbench.annotation.options import AnnotatorOptions
from debiasbench.annotation.pairs import draw_pairs, groups_by_rank
from debiasbench.annotation.pairwise import Comparisons, plan_comparisons
from debiasbench.annotation.prompts import Template
from debiasbench.core.adapters.registry import Registry

UNITS, EFFECT, GROUP_SIZE = 100, 3.0, 10
SIMULATED = Provenance("simulated", "simulated", simulated=True)
QUESTION = Question("y ~ x1 + x2", "linear", labels=("y",), treatment="z", treatment_probability=0.5)
TRIAL = {"annotator": "instruct", "model": "simulated", "qualities": {"score": "q"}, "outcome": "y", "treatment": "z"}


def designs(table: pd.DataFrame, seed: int) -> dict[str, Comparisons]:
    """The two that `annotate` offers, and two from a single forest that it does not."""
    template = Template("{x1} {x2}")
    default = plan_comparisons(table, template, AnnotatorOptions.read(TRIAL | {"seed": seed}))
    grouped = plan_comparisons(table, template, AnnotatorOptions.read(TRIAL | {"seed": seed, "group_size": GROUP_SIZE}))
    forest = RandomForestRegressor(min_samples_leaf=5, max_features=1 / 3, oob_score=True, random_state=seed)
    covariates = table[["x1", "x2"]]
    forest.fit(covariates, table["y"])

    def grouped_by(predictions: np.ndarray) -> Comparisons:
        pairs = draw_pairs(groups_by_rank(predictions, GROUP_SIZE), None, np.random.default_rng(seed))
        return Comparisons(default.qualities, default.descriptions, pairs)

    return {
        "no strata (default)": default,
        "--group-size": grouped,
        "one forest, out of bag": grouped_by(forest.oob_prediction_),
        "one forest, in sample": grouped_by(forest.predict(covariates)),
    }


def main(draws: int) -> None:
    rng = np.random.default_rng(0)
    x1, x2, insight, noise = rng.normal(size=(4, UNITS))
    control, judged = x1 + 0.5 * x2 + 0.5 * insight + 0.5 * noise, x1 + 0.5 * x2 + 0.5 * insight
    loop = Registry().create(Method, "loop", {})

    def error(table: pd.DataFrame, comparisons: Comparisons) -> float:
        shown = [order for pair in comparisons.pairs for order in (pair, pair[::-1])]
        with redirect_stderr(io.StringIO()):
            scores = comparisons.tabulate([Reply("A" if judged[a] > judged[b] else "B") for a, b in shown])
        sample = encode(Population(table.join(scores), QUESTION, [Annotator("judge", scores=("score",))], SIMULATED))
        return loop.fit(sample, rng).coefficients[-1] - EFFECT

    records = []
    for draw in range(draws):
        z = rng.integers(2, size=UNITS)
        table = pd.DataFrame({"x1": x1, "x2": x2, "z": z, "y": control + EFFECT * z})
        records.append({name: error(table, comparisons) for name, comparisons in designs(table, draw).items()})
    errors = pd.DataFrame(records)
    # The default's scores do not depend on the assignment, so differences from it measure bias with less noise.
    paired = errors.sub(errors.iloc[:, 0], axis="index")
    columns = {"sd": errors.std(), "bias": errors.mean(), "se": errors.sem()}
    print(pd.DataFrame(columns | {"less default": paired.mean(), "its se": paired.sem()}).round(4).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
