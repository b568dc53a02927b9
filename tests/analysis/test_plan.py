from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.power import NormalIndPower

import debiasbench
from debiasbench import InputError
from debiasbench.analysis.plan.projection import Projection
from support import fit, hide, sample_of, simulate


def plan(table=None, **options):
    table = hide(simulate(6000), ["logit"], 500) if table is None else table
    return debiasbench.plan(table, "logit ~ x + d", labels={"logit": "logit_llm"}, **options)


def test_the_median_projection_is_within_15_percent_of_the_real_spread():
    whole, rng = sample_of(simulate(400_000), "logit ~ x + d", "logit", ["logit"]), np.random.default_rng(0)

    def fresh(n, total):
        return whole.draw(rng.integers(whole.n_total, size=total), np.arange(n))

    projections = [Projection.from_pilot(pilot := fresh(500, 3000), fit("dsl", pilot, seed)) for seed in range(200)]
    for sizes in (250, 3000), (1500, 3000), (500, 1000), (1000, 10_000):
        real = np.std([fit("dsl:splits=1", fresh(*sizes), seed).coefficients for seed in range(400)], axis=0)
        assert_allclose(np.median([p.std_errors(*sizes) for p in projections], axis=0), real, rtol=0.15)


@pytest.mark.parametrize("cluster", [None, "site"])
def test_the_projection_passes_through_the_pilot_and_the_fully_labelled_table(cluster):
    full = simulate(6000)
    partly, question = hide(full, ["logit"], 1000), {"labels": {"logit": "logit_llm"}, "cluster": cluster}
    projected = plan(partly, cluster=cluster)
    for table, n, tolerance in (partly, 1000, 1e-9), (full, 6000, 0.5 if cluster else 0.1):
        fitted = debiasbench.estimate(table, "logit ~ x + d", **question).to_frame().query("method == 'stacked'")
        assert_allclose(projected.at(n, 6000)["std_error"], fitted["std_error"], rtol=tolerance)


def test_the_labels_needed_just_reach_the_target():
    projected = plan(terms=["d"], effects={"d": 0.25}, power=0.9)
    needed = int(projected.needed["d"])
    before, after = (projected.at(n, 6000).iloc[0] for n in (needed - 1, needed))
    assert before["power"] < 0.9 <= after["power"]
    assert after["power"] == pytest.approx(NormalIndPower().power(0.25 / after["std_error"], 1, 0.05, ratio=0))
    by_error = plan(target_se=0.05).needed
    assert by_error["d"] == np.inf
    assert plan().at(int(by_error["x"]), 6000)["std_error"][1] == pytest.approx(0.05, rel=1e-3)


def test_the_budget_split_is_the_optimum():
    projected = plan(terms=["x"], budget=5000, expert_price=2, llm_price=0.02)
    bought, [sampling], [labelling] = projected.purchase, projected.projection.sampling, projected.projection.labelling
    assert 4990 < bought.expert_cost + bought.llm_cost <= 5000
    assert bought.n_total / bought.n_expert == pytest.approx(
        np.sqrt((sampling - labelling) / labelling * 100), rel=0.05
    )
    assert plan(budget=5000, expert_price=2, llm_price=0.02, max_rows=7000).purchase.n_total == 7000


def test_a_fully_labelled_pilot_and_the_plot():
    plan(simulate(1000)).plot("plan.pdf")
    assert Path("plan.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 100}, "--expert-price"),
        ({"terms": ["xx"]}, "Did you mean 'x'"),
        ({"power": 80}, "--power"),
        ({"method": "ppi"}, "cannot project"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        plan(**options)


def test_nothing_is_called_out_of_reach_unless_it_is():
    table, question = hide(simulate(), ["logit"], 300), {"labels": {"logit": "logit_llm"}}
    assert "reach:" not in repr(debiasbench.plan(table, "logit ~ x", target_se=0.09, **question))
    assert "Out of reach" in " ".join(repr(debiasbench.plan(table, "logit ~ x", target_se=0.001, **question)).split())


def test_a_method_from_a_plug_in_can_be_planned_for():
    Path("own.py").write_text(
        "from debiasbench import Method, solve\n"
        "class Own(Method):\n"
        "    name, annotators = 'own', 'none'\n"
        "    def fit(self, sample, rng): return solve(sample.labelled.gold.mean())\n"
    )
    assert plan(method="own", plugins=["own.py"]).to_frame().equals(plan(method="expert-only").to_frame())


@pytest.mark.parametrize("size", [0, -3, 1301])
def test_a_round_has_between_one_row_and_all_that_are_left(size):
    table = hide(simulate(), ["logit"], 200)
    with pytest.raises(InputError, match=f"between 1 and the 1,300 unlabelled rows, not {size:,}"):
        debiasbench.plan(table, "logit ~ x", labels={"logit": "logit_llm"}, select=size)


def test_the_projection_is_of_the_method_that_estimate_reports():
    table, question = hide(simulate(), ["logit"], 200), {"labels": {"logit": "logit_llm"}}
    reported = debiasbench.estimate(table, "logit ~ x", **question).reported
    projected = debiasbench.plan(table, "logit ~ x", **question)
    assert projected.method == reported.title
    assert projected.at(200, len(table))["std_error"].tolist() == pytest.approx(reported.estimate.std_errors)


def test_power_is_called_reached_only_at_an_effect_that_was_given():
    table, question = hide(simulate(), ["logit"], 500), {"labels": {"logit": "logit_llm"}, "terms": ["x"]}
    at_pilot = debiasbench.plan(table, "logit ~ x", **question)
    assert at_pilot.needed["x"] < 500
    assert "reached" not in str(at_pilot)
    assert "--effect" in str(at_pilot)
    assert "reached" in str(debiasbench.plan(table, "logit ~ x", effects={"x": 0.7}, **question))


def test_a_rows_chance_falls_with_the_root_of_its_cost():
    table = simulate().drop(columns="logit").assign(words=lambda table: 1 + table["site"] ** 2)
    question = {"labels": {"logit": "logit_llm"}, "select": 100}
    plain, by_cost = (debiasbench.plan(table, "logit ~ x", **question, **cost) for cost in ({}, {"cost": "words"}))
    ratios = by_cost.selection["probability"] / plain.selection["probability"] * np.sqrt(table["words"])
    assert ratios[by_cost.selection["probability"] < 1].std() < 0.05 * ratios.mean()
    assert by_cost.cost == table["words"] @ by_cost.selection["to_label"]
    assert by_cost.cost < 0.7 * (table["words"] @ plain.selection["to_label"])

    with pytest.raises(InputError, match="takes no account of --cost"):
        debiasbench.plan(table, "logit ~ x", **question, cost="words", design="uniform")
    with pytest.raises(InputError, match="every row needs a number"):
        debiasbench.plan(table.assign(words=table["words"].mask(table["x"] > 2)), "logit ~ x", **question, cost="words")
