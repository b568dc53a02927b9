"""The `validity` run: its plan, its truth, that it is what the commands do, and a quick part of it."""

import json
from itertools import combinations
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import debiasbench
from debiasbench import InputError, Model, Sampler
from debiasbench.analysis.method_choice import find_methods
from debiasbench.bench.runner.config import read_settings
from debiasbench.bench.validity.command import SetupSimulation
from debiasbench.bench.validity.config import NamedSetup, ValidityConfig
from debiasbench.bench.validity.setups import Estimand, Role, Structure, ValiditySetup, clash
from debiasbench.bench.validity.tables import as_sample, fully_labelled, whole_population
from debiasbench.bench.validity.tally import TARGET, measure
from debiasbench.core.adapters.registry import Registry
from support import cli, registry, sampler

PLUG_INS = '''
import numpy as np
from debiasbench import Model, Sampler


class Huber(Model):
    """Least squares with its residuals capped."""

    name = "huber"

    def score(self, theta, x, y):
        return x * np.tanh(y - x @ theta)[:, None]


class Unsure(Sampler):
    """More labels where the annotator is unsure."""

    name = "unsure"

    def unsupported(self, sample):
        return "needs a confidence" if sample.annotation.confidence is None else None

    def weights(self, sample):
        return 1.2 - sample.annotation.confidence
'''


def study(**choices):
    return SetupSimulation(
        NamedSetup(**choices).resolve(registry()), find_methods(["stacked", "dsl", "ppi++"], registry()), seed=0
    )


def run(setups, **options):
    return debiasbench.run({"validity": {"pairs": False, "setups": setups}}, jobs=1, **options)


@pytest.mark.slow
def test_every_pair_of_choices_meets_and_plug_ins_join_without_an_edit(mirror):
    Path("mine.py").write_text(PLUG_INS)
    with_plug_ins = Registry(["mine.py"])
    setups = ValidityConfig.configure(*read_settings("validity")).setups(with_plug_ins)
    met = {frozenset(pair) for setup in setups for pair in setup.pairs()}
    choices = {
        "model": list(with_plug_ins.all(Model)),
        "sampler": list(with_plug_ins.all(Sampler)),
        "role": get_args(Role),
        "design": get_args(Structure),
        "quantity": get_args(Estimand),
    }
    assert "huber" in choices["model"]
    assert "unsure" in choices["sampler"]
    named = [(kind, choice) for kind, options in choices.items() for choice in options]
    unmet = {(a[1], b[1]) for a, b in combinations(named, 2) if a[0] != b[0] and frozenset([a, b]) not in met}
    assert unmet == {
        *((model, "absorbed") for model in choices["model"] if model != "linear"),
        *((model, "units") for model in ["huber", "multinomial", "ordinal", "quantile"]),
        *((model, "shares") for model in choices["model"]),
        *[("both", "absorbed"), ("both", "units"), ("both", "shares"), ("regressor", "shares")],
        *[("absorbed", "predictions"), ("absorbed", "shares")],
        *[("units", "effects"), ("units", "predictions"), ("units", "shares")],
    }


@pytest.mark.parametrize(
    ("model", "role", "design", "quantity"),
    [
        ("quantile", "outcome", "absorbed", "coefficients"),
        ("linear", "both", "absorbed", "coefficients"),
        ("linear", "outcome", "absorbed", "predictions"),
        ("quantile", "outcome", "units", "coefficients"),
        ("logit", "regressor", "units", "coefficients"),
        ("linear", "both", "units", "coefficients"),
        ("linear", "outcome", "units", "effects"),
    ],
)
def test_a_setup_that_is_left_out_is_one_that_the_commands_refuse(model, role, design, quantity):
    setup = ValiditySetup(
        "predictable", registry().resolve(Model, model), role, sampler("uniform"), design, quantity, 100
    )
    assert clash(setup)
    table, left_out = (
        fully_labelled(setup, np.random.default_rng(0)),
        SetupSimulation(setup, find_methods([], registry()), 0),
    )
    with pytest.raises(InputError, match=r"unit|absorbed|fixed effects|formula"):
        left_out.find(table, as_sample(setup, table), [], left_out.methods, "guarded")


def test_the_truth_is_statsmodels_fit_and_every_design_draws_from_it():
    plain = study(shape="floor", terms="x + g")
    expected = smf.ols("y ~ x + g", whole_population(plain.setup)).fit().params
    assert_allclose(pd.Series(plain.truth)[expected.index], expected, atol=1e-9)
    for design in "weights", "clusters", "two-way":
        table = fully_labelled(study(shape="floor", design=design).setup, np.random.default_rng(0), 100_000)
        weights = table["weight"] if design == "weights" else 1
        assert_allclose(smf.wls("y ~ x + g", table, weights=weights).fit().params, expected, atol=0.025)


@pytest.mark.parametrize(
    ("choices", "keywords"),
    [
        ({"shape": "floor", "sampler": "optimal", "design": "two-way"}, {"cluster": ["firm", "year"]}),
        ({"shape": "lognormal", "model": "quantile", "design": "weights"}, {"weights": "weight"}),
        ({"shape": "balanced", "model": "logit", "quantity": "effects"}, {"quantity": "effects"}),
        ({"shape": "balanced", "quantity": "shares"}, {"by": "g", "differences": True}),
    ],
)
def test_its_intervals_are_those_that_the_commands_print(choices, keywords):
    one = study(**choices)
    table, sample = one.table_and_sample(0)
    table = table.assign(y=table["y"].where(sample.is_labelled), chance=sample.probabilities)
    keywords |= {"labels": {"y": "llm"}, "probability": "chance"}
    keywords |= {"confidence": {"llm": "confidence"}} if "confidence" in table else {}
    if one.setup.model:
        printed = debiasbench.estimate(table, "y ~ x + g", model=one.setup.model, hypotheses=one.hypotheses, **keywords)
    else:
        printed = debiasbench.shares(table, **keywords)
    by_class = one.find(table, sample, one.hypotheses, one.methods, "guarded")
    for name in "stacked", "dsl", "ppi++":
        fits = [fit for found in by_class.values() for fit in [*found.fits, *found.tested] if fit.method.name == name]
        ends = printed.to_frame().query("method == @name")[["ci_low", "ci_high"]].dropna()
        assert_allclose(np.hstack([fit.estimate.interval() for fit in fits]).T, ends, atol=1e-7)


def test_only_a_method_near_the_target_gets_more_draws():
    misses_in_fifty = {"good": 0, "near": 4, "bad": 20}

    def draw(number, methods):
        return [(method, "x", number % 50 >= misses_in_fifty[method]) for method in methods]

    found = measure(draw, list(misses_in_fifty), [100, 400]).set_index("method")
    assert found["draws"].to_dict() == {"good": 100, "near": 400, "bad": 100}
    assert found["coverage"].to_dict() == {"good": 1, "near": TARGET, "bad": 0.6}


def test_it_finds_the_faults_of_published_intervals():
    found = run([{"shape": "predictable", "quantity": "predictions"}], intervals="published", repetitions=60)
    assert set(found.misses["method"]) == {"stacked", "dsl", "ppi++"}
    assert "The worst figures under 92%" in str(found)


def test_the_command_writes_every_figure_and_keeps_an_earlier_run():
    Path("few.yaml").write_text("validity: {pairs: false, setups: [{shape: lognormal, terms: 1}, {shape: floor}]}")
    first = cli("run", "few.yaml", "--repetitions", "3", "--method", "dsl", "--jobs", "2")
    assert first.returncode == 0, first.stderr
    assert "heavy tail" in first.stdout
    debiasbench.run("few.yaml", repetitions=2, jobs=1)
    assert set(pd.read_csv("results/few/earlier/1/validity.csv")["method"]) == {"expert-only", "dsl"}
    assert set(pd.read_csv("results/few/validity.csv")["draws"]) == {2}


def test_an_error_in_one_setup_ends_the_command_at_once():
    Path("mine.py").write_text(
        "import time\n"
        "from debiasbench import Sampler\n"
        "class Broken(Sampler):\n"
        "    name = 'broken'\n"
        "    def weights(self, sample):\n"
        "        raise RuntimeError('no weights')\n"
        "class Endless(Sampler):\n"
        "    name = 'endless'\n"
        "    def weights(self, sample):\n"
        "        time.sleep(1000)\n"
    )
    setups = [{"shape": "floor", "sampler": name} for name in ["endless", "broken", *["endless"] * 8]]
    Path("few.yaml").write_text(json.dumps({"plugins": ["mine.py"], "validity": {"pairs": False, "setups": setups}}))
    result = cli("run", "few.yaml", "--jobs", "2")
    assert result.returncode == 2
    assert "RuntimeError: no weights" in " ".join(result.stderr.split())
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("setup", "message"),
    [({"shape": "flor"}, "Did you mean 'floor'"), ({"shape": "floor", "model": "logit"}, "cannot take this shape")],
)
def test_a_wrong_setup_is_refused(setup, message):
    with pytest.raises(InputError, match=message):
        run([setup])


@pytest.mark.slow
@pytest.mark.parametrize("half", [0, 1])
def test_every_setup_answers_and_together_they_cover(mirror, half):
    config, frames = ValidityConfig.configure(*read_settings("validity")), []
    for setup in config.setups(registry())[half::2]:
        frames.append(SetupSimulation(setup, find_methods(config.methods, registry()), seed=2).to_frame(8))
        assert frames[-1]["answered"].any(), setup.title
    figures = pd.concat(frames).dropna(subset="coverage")
    for kind in "model", "role", "sampler", "design", "quantity":
        for choice, chosen in figures.groupby(kind):
            assert np.average(chosen["coverage"], weights=chosen["answered"]) > 0.9, choice


@pytest.mark.slow
@pytest.mark.parametrize(
    "setup",
    [
        {"shape": "lognormal", "model": "quantile:q=0.1", "terms": "g", "experts": 200},
        {"shape": "skewed", "model": "quantile:q=0.75", "terms": "g"},
        {"shape": "predictable", "sampler": "stratified:by=stratum", "experts": 100},
        {"shape": "predictable", "quantity": "predictions"},
        {"shape": "predictable", "design": "two-way"},
        {"shape": "floor", "terms": "0 + g", "experts": 135},
        {"shape": "floor", "design": "few-clusters"},
    ],
    ids=str,
)
def test_no_figure_of_a_hard_setup_is_clearly_under_the_target(mirror, setup):
    figures = run([setup], methods=["stacked"], repetitions=250).to_frame()
    assert figures["answered"].min() > 240
    assert figures["coverage"].min() > TARGET - 2 * np.sqrt(TARGET * (1 - TARGET) / 250)


def test_a_run_resumes_from_its_finished_setups_unless_a_setting_changed(monkeypatch):
    first = run([{"shape": "floor"}], repetitions=2).to_frame()
    monkeypatch.setattr(SetupSimulation, "to_frame", None)
    pd.testing.assert_frame_equal(run([{"shape": "floor"}], repetitions=2).to_frame(), first)
    with pytest.raises(TypeError, match="not callable"):
        run([{"shape": "floor"}], repetitions=2, seed=5)
