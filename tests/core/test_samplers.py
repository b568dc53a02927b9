"""Samplers as adapters, and the stratified sampler."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import debiasbench
from debiasbench import InputError, Sampler
from debiasbench.bench.runner.draws import label
from support import ROOT, coverage, fit, run, sample_of, sampler, simulate, small_config


def grouped(groups):
    return replace(sample_of(simulate(len(groups)), "linear ~ 1", "linear", ["linear"]), groups={"g": groups})


@given(
    st.lists(st.integers(1, 200), min_size=1, max_size=6),
    st.floats(0, 1),
    st.sampled_from(["proportional", "equal", "neyman"]),
)
def test_strata_get_their_numbers_and_exact_probabilities(sizes, share, allocation):
    sizes = np.array([30, *sizes])
    groups, least = np.repeat(np.arange(len(sizes)), sizes), np.minimum(sizes, 2)
    size = round(least.sum() + share * (sizes - least).sum())
    sample = label(grouped(groups), size, sampler(f"stratified:by=g,allocation={allocation}"), np.random.default_rng(0))
    counts = np.bincount(groups[sample.expert_rows], minlength=len(sizes))
    assert counts.sum() == size
    assert (counts >= least).all()
    assert_allclose(sample.probabilities, (counts / sizes)[groups])
    if allocation == "proportional" and (size * sizes / sizes.sum() >= least).all():
        assert np.abs(counts - size * sizes / sizes.sum()).max() < 1
    if allocation == "equal" and (counts < sizes).any():
        assert np.ptp(counts[counts < sizes]) <= 1


def test_a_stratified_mean_has_its_textbook_variance():
    table = simulate(6000)
    strata = np.digitize(table["linear_llm"], [-1, 1])
    sample = label(grouped(strata), 300, sampler("stratified:by=g,allocation=equal"), np.random.default_rng(0))
    rows = table.assign(h=strata).iloc[sample.expert_rows].groupby("h")["linear"]
    shares = np.bincount(strata) / 6000
    mean = shares @ rows.mean()
    estimate = fit("expert-only", sample)
    assert_allclose(estimate.coefficients, mean)
    within = shares**2 @ (rows.var() * (1 - 100 / (6000 * shares))) / 100  # Cochran's, for this very table
    of_the_table = shares @ (rows.var(ddof=0) + (rows.mean() - mean) ** 2) / 6000
    assert_allclose(estimate.covariance, within + of_the_table)


@pytest.mark.slow
def test_intervals_cover_under_stratified_labelling_without_being_too_wide():
    whole = sample_of(simulate(400_000), "logit ~ x + d", "logit", ["logit"])
    stratified = sampler("stratified:allocation=equal")
    found = coverage(
        whole,
        {"Intercept": -0.3, "x": 0.7, "d": 0.5},
        ["expert-only", "ppi++"],
        draw=lambda rng: label(whole.draw(rng.integers(400_000, size=1500), np.arange(1500)), 400, stratified, rng),
    )
    assert found["coverage"].between(0.93, 0.97).all(), found


def test_a_column_that_is_not_in_the_formula_can_stratify():
    simulate().to_csv("table.csv")
    own = {"path": "table.csv", "formula": "logit ~ x", "labels": {"logit": "logit_llm"}}
    config = small_config(datasets=[{"table": own}], methods=["ppi++"], repetitions=2)
    board = run(config | {"designs": [{"stratified": {"by": "group"}}]})
    assert set(board.summary["design"]) == {"uniform", "stratified:by=group"}
    assert debiasbench.verify(board.folder) == []
    with pytest.raises(InputError, match="Did you mean 'group'"):
        run(config, designs=["stratified:by=groups"])
    with pytest.raises(InputError, match="1,500 strata need"):
        run(config, designs=["stratified:by=x"])


def test_a_sampler_is_one_plug_in_file():
    page = (ROOT / "docs/adapters.md").read_text("utf-8")
    [code] = [code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "(Sampler)" in code]
    Path("unsure.py").write_text(code, "utf-8")
    assert debiasbench.check("unsure.py").passed
    table = simulate().assign(sure=lambda t: np.where(t["logit"] == t["logit_llm"], 0.9, 0.6))
    question = {"labels": {"logit": "logit_llm"}, "confidence": {"logit_llm": "sure"}, "methods": ["ppi++"]}
    options = {"experts": [200], "repetitions": 2, "jobs": 1, "tracking": False, "plugins": ["unsure.py"]}
    assert "unsure" in set(
        debiasbench.compare(table, "logit ~ x", designs=["unsure"], **question, **options).summary["design"]
    )


def test_a_sampler_sees_no_gold():
    class Peeks(Sampler):
        name = "peeks"

        def weights(self, sample):
            seen.append(sample.gold_values["linear"].size)
            return super().weights(sample)

    seen = []
    label(grouped(np.zeros(100, int)), 10, Peeks(), np.random.default_rng(0))
    assert seen == [0]


def test_whole_clusters_are_drawn_with_equal_chances():
    whole = sample_of(simulate(), "linear ~ 1", "linear", ["linear"], cluster="site")
    rng, chosen = np.random.default_rng(0), sampler("uniform:whole_clusters=true")
    samples = [label(whole, 300, chosen, rng) for _ in range(400)]
    assert all(sample.labels_whole_clusters for sample in samples)
    assert_allclose(np.mean([sample.is_labelled for sample in samples], axis=0), 0.2, atol=0.08)
    assert "--cluster" in chosen.unsupported(sample_of(simulate(), "linear ~ 1", "linear", ["linear"]))
