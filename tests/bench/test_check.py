"""The checker: everything discovered passes it, and each deliberately broken method fails its own check."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import debiasbench
from debiasbench import EVERY_FEATURE, Dataset, Estimate, Feature, InputError, Method, Model, Sampler, Selection, solve
from support import cli, registry

OFFLINE = {"simulated", "simulated-regressor", "hard-case", "cognitive-tutor", "open-access", "sentiment", "table"}


def statuses(subject):
    return debiasbench.check(subject).to_frame().set_index("check")["status"]


@pytest.mark.parametrize("name", registry().all(Method))
@pytest.mark.slow
def test_every_method_passes_or_fails_as_it_declares(name):
    found = statuses(name)
    declared = dict.fromkeys(registry().all(Method)[name].known_failures, "known failure")
    assert found[found != "passed"].to_dict() == declared
    assert len(found) == 11


@pytest.mark.parametrize("name", registry().all(Dataset))
def test_every_data_set_passes(name, request):
    if name not in OFFLINE:
        request.getfixturevalue("mirror")
    checks = debiasbench.check(name)
    assert checks.passed, checks


class Sound(Method):
    name = "sound"

    def fit(self, sample, rng):
        estimate = solve(sample.labelled.gold.mean())
        return self.spoil(estimate, sample) or estimate

    def spoil(self, estimate, sample):
        return None


class Unseeded(Sound):
    def spoil(self, estimate, sample):
        return estimate.moved(1e-9 * np.random.default_rng().random())


class Remembers(Sound):
    earlier: ClassVar[list] = []

    def spoil(self, estimate, sample):
        z = estimate.coefficients / estimate.std_errors
        if not any(np.array_equal(z, seen) for seen in self.earlier):
            self.earlier.append(z)
        return estimate.moved(0.01 * np.tanh(np.mean(self.earlier, axis=0) - z) * estimate.std_errors)


class Writes(Sound):
    def spoil(self, estimate, sample):
        sample.annotation.answers["scratch"] = None


class TrustsTheOrder(Sound):
    def spoil(self, estimate, sample):
        is_sorted = (np.diff(sample.annotation.answers["y"].levels) >= 0).all()
        return estimate.moved(estimate.std_errors * is_sorted)


class AssumesUnitScale(Sound):
    def spoil(self, estimate, sample):
        return estimate.moved(np.full(4, 1e-3))


class FavoursClassOne(Sound):
    def spoil(self, estimate, sample):
        return estimate.moved(0.25 * estimate.std_errors)


class IgnoresMoreLabels(Sound):
    def spoil(self, estimate, sample):
        return (
            solve(sample.draw(None, sample.expert_rows[:300]).labelled.gold.mean()) if sample.n_expert > 600 else None
        )


class Overconfident(Sound):
    def spoil(self, estimate, sample):
        return replace(estimate, covariance=estimate.covariance / 2)


class Always95(Estimate):
    def interval(self, alpha=0.05):
        return super().interval(0.05)


class IgnoresAlpha(Sound):
    def spoil(self, estimate, sample):
        return Always95(estimate.terms, estimate.coefficients, estimate.covariance)


class DividesBySpread(Sound):
    def spoil(self, estimate, sample):
        return estimate.with_diagnostics(precision=1 / float(sample.annotation.values["y"][1].var()))


BROKEN = {
    "independence": Remembers,
    "determinism": Unseeded,
    "input-unchanged": Writes,
    "row-order": TrustsTheOrder,
    "covariate-units": AssumesUnitScale,
    "class-coding": FavoursClassOne,
    "consistency": IgnoresMoreLabels,
    "coverage": Overconfident,
    "alpha": IgnoresAlpha,
    "useless-annotator": DividesBySpread,
}


@pytest.mark.parametrize("check", BROKEN)
def test_a_broken_method_fails_its_own_check_and_no_other(check):
    found = debiasbench.check(BROKEN[check]()).to_frame().query("status != 'passed'")
    assert list(found["check"]) == [check]
    assert "Found:" in found["detail"].item()


class Forgets(Sound):
    """It declares every feature, but fits as if one of them were not there."""

    supports = EVERY_FEATURE
    feature: Feature

    def spoil(self, estimate, sample):
        if self.feature not in sample.features:
            return None
        if self.feature in (Feature.CLUSTERS, Feature.UNEQUAL_PROBABILITIES):
            return solve(replace(sample, clusters=None, unequal_probabilities=None).labelled.gold.mean())
        return replace(estimate, covariance=estimate.covariance / 3)


@pytest.mark.parametrize("feature", Feature)
@pytest.mark.slow
def test_every_declared_feature_is_tried(feature):
    found = debiasbench.check(Forgets(feature=feature)).to_frame().set_index("check")
    assert found.loc["coverage", "status"] == "failed"
    assert feature.value in found.loc["coverage", "detail"]


@pytest.mark.parametrize(
    "name", [*registry().all(Model), *registry().all(Sampler), "stratified:by=g,allocation=neyman"]
)
@pytest.mark.slow
def test_every_model_and_sampler_passes(name):
    checks = debiasbench.check(name)
    assert checks.passed, checks


def test_a_wrong_jacobian_and_wrong_probabilities_fail():
    class Halved(registry().find(Model, "logit")):
        def jacobian(self, theta, x, y, weights):
            return 0.8 * super().jacobian(theta, x, y, weights)

    class Misstates(Sampler):
        name = "misstates"

        def weights(self, sample):
            return 1 + sample.annotation.values["y"][1]

        def select(self, sample, size, rng, experts):
            return Selection(super().select(sample, size, rng, experts).rows)

    assert statuses(Halved())["jacobian"] == statuses(Misstates())["probabilities"] == "failed"


def test_a_data_set_that_leaks_gold_or_hides_its_simulation_fails():
    class Leaky(registry().all(Dataset)["simulated"]):
        """An annotator that is gold."""

        def load(self):
            population = super().load()
            return replace(population, provenance=replace(population.provenance, simulated=False))

    found = statuses(Leaky(accuracy=(1.0,)))
    assert set(found[found == "failed"].index) == {"credit", "no-leak", "marked-simulated"}


def test_the_command_takes_a_file_and_exits_1_on_a_failure():
    Path("naive.py").write_text(
        "from debiasbench import Method, solve\n"
        "class Naive(Method):\n"
        "    name = 'naive'\n"
        "    def fit(self, sample, rng):\n"
        "        return solve(sample.all.predicted.mean())\n"
    )
    result = cli("check", "naive.py", "--format", "markdown")
    assert result.returncode == 1
    assert "| coverage | failed |" in result.stdout
    Path("empty.py").write_text("import nothing_of_that_name")
    with pytest.raises(InputError, match="defines no method"):
        debiasbench.check("empty.py")
