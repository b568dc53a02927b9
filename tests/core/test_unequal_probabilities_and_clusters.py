"""Unequal probabilities and clusters: coverage, and the check that expert rows are a random sample."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import debiasbench
from debiasbench import InputError
from debiasbench.questions.randomness import check_design, check_random
from support import coverage, flip, sample_of, simulate

METHODS = ["expert-only", "ppi", "ppi++", "dsl"]
SIZE = 10  # of a cluster


@pytest.fixture(scope="module")
def large():
    return simulate(600_000)


@pytest.fixture(scope="module")
def clustered():
    """The outcome, the covariate and the LLM's errors all vary by cluster."""
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(3, 60_000)).repeat(SIZE, axis=1), rng.normal(size=(3, 60_000 * SIZE))
    x = shared[0] + own[0]
    y = 1 + 0.5 * x + shared[1] + own[1]
    table = pd.DataFrame({"x": x, "y": y, "y_llm": y + 0.3 * x + 0.5 * (shared[2] + own[2])})
    return sample_of(table, "y ~ x", "linear", ["y"])


def draw_clusters(whole, rng, clusters, labelled, in_whole_clusters):
    rows = (rng.integers(whole.n_total // SIZE, size=(clusters, 1)) * SIZE + np.arange(SIZE)).ravel()
    experts = np.arange(labelled) if in_whole_clusters else np.sort(rng.choice(len(rows), labelled, replace=False))
    return replace(whole.draw(rows, experts), clusters=np.arange(len(rows)) // SIZE)


def draw_unequal(whole, rng, total, pi_of_answer):
    rows = rng.integers(whole.n_total, size=total)
    pi = np.array(pi_of_answer)[whole.annotation.answers["logit"].levels[rows]]
    return whole.draw(rows, np.flatnonzero(rng.random(total) < pi), pi)


def assert_covers(found):
    assert found["coverage"].between(0.93, 0.97).all(), found


@pytest.mark.slow
def test_coverage_with_unequal_probabilities(large):
    whole = sample_of(large, "logit ~ x + d", "logit", ["logit"])
    truth = {"Intercept": -0.3, "x": 0.7, "d": 0.5}
    assert_covers(coverage(whole, truth, METHODS, draw=lambda rng: draw_unequal(whole, rng, 1400, (0.2, 0.5))))


@pytest.mark.parametrize("in_whole_clusters", [False, True])
@pytest.mark.slow
def test_coverage_with_clusters(clustered, in_whole_clusters):
    def draw(rng):
        return draw_clusters(clustered, rng, 300, 1000, in_whole_clusters)

    assert_covers(coverage(clustered, {"Intercept": 1, "x": 0.5}, [*METHODS[:3], "dsl:splits=2"], draw=draw))


@pytest.mark.slow
def test_coverage_with_a_labelled_regressor_inside_an_interaction(large):
    table = large.assign(linear=large["linear"] + 0.4 * large["x"] * large["d"])
    table["d_llm"] = flip(table["d"], 0.05 + 0.15 * (table["linear"] > 0), np.random.default_rng(1))
    truth = {"Intercept": -0.3, "d": 0.5, "x": 0.7, "d:x": 0.4}
    assert_covers(coverage(sample_of(table, "linear ~ d * x", "linear", ["d"]), truth, METHODS, n=500, total=1400))


@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize(
    ("labelled", "message"),
    [
        (lambda t: t["x"].rank() <= 300, "'x' is above"),
        (lambda t: (t["logit_llm"] == 1) & (t.index % 3 == 0), "'logit_llm' answers"),
    ],
)
def test_expert_rows_that_are_plainly_no_random_sample_are_refused(labelled, message, cluster):
    table = simulate(3000).assign(logit=lambda t: t["logit"].where(labelled(t)))
    options = {"labels": {"logit": "logit_llm"}, "cluster": cluster}
    with pytest.raises(InputError, match=f"not look like a random sample: {message}.*--probability.*--assume-random"):
        debiasbench.estimate(table, "logit ~ x", **options)
    assert len(debiasbench.estimate(table, "logit ~ x", assume_random=True, **options).to_frame())


def test_a_random_sample_moved_to_the_top_of_the_file_is_accepted():
    table = simulate().assign(logit=lambda t: t["logit"].where(t.index < 300))
    assert len(debiasbench.estimate(table, "logit ~ x", labels={"logit": "logit_llm"}).to_frame()) == 10


@pytest.mark.parametrize("design", ["twelve", "unequal", "rows of clusters", "whole clusters"])
@pytest.mark.slow
def test_at_most_one_in_a_thousand_random_samples_is_refused(large, clustered, design):
    table = large[:20_000].assign(logit_llm=lambda t: t["logit_llm"].mask(t.index % 300 == 0))  # a rare answer
    whole, rng, refused = sample_of(table, "logit ~ x + d", "logit", ["logit"]), np.random.default_rng(0), 0
    draws = {
        "twelve": lambda: whole.draw(rng.integers(whole.n_total, size=600), np.arange(12)),
        "unequal": lambda: draw_unequal(whole, rng, 600, (0.01, 0.1, 0.02)),
        "rows of clusters": lambda: draw_clusters(clustered, rng, 40, 30, False),
        "whole clusters": lambda: draw_clusters(clustered, rng, 40, 30, True),
    }
    for _ in range(3000):
        try:
            check_design(sample := draws[design]())
            check_random(sample)
        except InputError:
            refused += 1
    assert refused <= 3
