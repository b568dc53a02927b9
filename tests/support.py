"""Simulated tables and short cuts that several test files use."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import debiasbench
from debiasbench import Annotator, Method, Population, Provenance, Question, Sampler, encode
from debiasbench.core.adapters.registry import Registry, split_entry
from debiasbench.core.fitting import attempt

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests" / "released"

registry = cache(Registry)


def method(spec):
    return registry().create(Method, *split_entry(spec))


def sampler(spec):
    return registry().resolve(Sampler, spec)


def fit(spec, sample, seed=0):
    return method(spec).fit(sample, np.random.default_rng(seed))


def attempted(spec, sample, intervals="guarded"):
    """A method's fit with its first annotator, as the commands make it."""
    adapter = method(spec)
    return attempt(adapter, next(iter(adapter.views(sample).values())), np.random.default_rng(0), intervals)


def draw(whole, n, seed=0):
    """Keep the gold of n random rows, and the first annotator."""
    rows = np.sort(np.random.default_rng(seed).choice(whole.n_total, n, replace=False))
    return whole.draw(None, rows).with_annotations(whole.annotations[:1])


def flip(labels, rate, rng):
    return np.where(rng.random(len(labels)) < rate, 1 - labels, labels)


def simulate(rows=1500, seed=0):
    """An outcome for each family and a binary regressor d, each with an annotator's column *_llm."""
    rng = np.random.default_rng(seed)
    x, d = rng.normal(size=rows), rng.integers(2, size=rows)
    eta = -0.3 + 0.7 * x + 0.5 * d
    table = {"x": x, "d": d, "group": rng.choice(list("abc"), rows), "site": rng.integers(60, size=rows)}
    table["logit"] = (rng.logistic(size=rows) < eta).astype(int)
    table["linear"], table["poisson"] = rng.normal(eta), rng.poisson(np.exp(eta))
    utilities = np.array([np.zeros(rows), eta, -0.5 * x]) + rng.gumbel(size=(3, rows))
    table["multinomial"] = np.array(["low", "mid", "top"])[utilities.argmax(axis=0)]
    errs = rng.random(rows) < 0.1 + 0.1 * (x > 0)
    table["logit_llm"], table["d_llm"] = np.where(errs, 1 - table["logit"], table["logit"]), flip(d, 0.15, rng)
    table["linear_llm"], table["poisson_llm"] = (
        table["linear"] + errs * rng.normal(2, size=rows),
        table["poisson"] + errs,
    )
    table["multinomial_llm"] = np.where(errs, rng.choice(["low", "mid", "top"], rows), table["multinomial"])
    return pd.DataFrame(table)


def hide(table, labels, n, seed=0):
    """Empty the gold of all but n random rows."""
    kept = pd.Series(np.random.default_rng(seed).permutation(len(table)) < n, table.index)
    return table.assign(**{label: table[label].where(kept) for label in labels})


def encoded(table, question, annotators, probability=None):
    return encode(Population(table, question, annotators, Provenance("", ""), probability=probability))


def sample_of(table, formula, model, labels, probability=None, **question):
    annotator = Annotator("llm", {label: f"{label}_llm" for label in labels})
    return encoded(table, Question(formula, model, tuple(labels), **question), [annotator], probability)


def small_config(**settings):
    return {
        "name": "small",
        "repetitions": 6,
        "datasets": [{"simulated": {"rows": 600, "accuracy": [0.9]}}],
        "methods": ["llm-only", "ppi++", "dsl:splits=2"],
        "experiments": [{"expert-share": {"experts": [150]}}],
    } | settings


def run(config, **options):
    return debiasbench.run(config, **{"jobs": 1, "tracking": False} | options)


def estimates(leaderboard):
    """Every stored fit, without its timing."""
    return pd.read_parquet(leaderboard.folder / "estimates.parquet").drop(columns="seconds")


def cli(*arguments, **options):
    """Run the command line in a process of its own."""
    command = [sys.executable, "-m", "debiasbench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def coverage(whole, truth, methods, n=0, total=0, repetitions=2000, draw=None):
    """Each method's mean estimate and coverage, on small samples from a large simulated table."""
    rng, records = np.random.default_rng(0), []
    methods = {name: method(name) for name in methods}
    for _ in range(repetitions):
        sample = draw(rng) if draw else whole.draw(rng.integers(whole.n_total, size=total), np.arange(n))
        for name, adapter in methods.items():
            estimate = adapter.fit(sample, rng)
            for term, value, low, high in zip(estimate.terms, estimate.coefficients, *estimate.interval(), strict=True):
                records.append((name, term, value, low <= truth[term] <= high))
    return pd.DataFrame(records, columns=["method", "term", "mean", "coverage"]).groupby(["method", "term"]).mean()
