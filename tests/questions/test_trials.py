"""Randomised experiments: `loop`, re-randomisation, and the trials' data sets."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import debiasbench
from debiasbench import Dataset, InputError, encode
from debiasbench.questions.trials.loop import forest_imputer, least_squares_imputer, score_test
from debiasbench.questions.trials.units import outcomes, reassigned
from support import estimates, fit, registry, run

TRIAL = {"treatment": "z", "treatment_probability": 0.5}
QUIET = {"jobs": 1, "tracking": False}


def trial(units=1000, p=0.5, seed=0):
    rng = np.random.default_rng(seed)
    x, hidden, noise = rng.normal(size=(3, units))
    z = (rng.random(units) < p).astype(int)
    y = x + hidden + 0.3 * z + rng.normal(size=units)
    return pd.DataFrame({"y": y, "z": z, "x": x, "score": hidden + 0.3 * rng.normal(size=units), "noise": noise})


def effects(table, formula="y ~ x", **options):
    return debiasbench.estimate(table, formula, **TRIAL | options).to_frame().set_index("method")


@pytest.mark.parametrize(
    ("name", "covariates", "expected"),
    [
        ("loop-baseline", (), (0.195188401, 0.075032892)),
        ("loop-baseline", ("AGE", "GENDER", "EDUC5"), (0.179386279, 0.074583714)),
        ("loop", ("AGE", "GENDER", "EDUC5"), (0.147297662, 0.070675233)),
    ],
)
def test_loop_matches_r_drct(real, name, covariates, expected):
    whole = encode(real("survey-experiment", covariates=covariates))
    estimate = fit(name, whole.with_annotations(whole.annotations[: name == "loop"]))
    assert estimate.terms == ("T",)
    assert_allclose([estimate.coefficients[0], estimate.std_errors[0]], expected, atol=1e-9)


def awkward_units(seed):
    """With a duplicated column, and a dummy that gives one unit leverage 1."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2, 30))
    return np.vstack([x, x[0], np.arange(30) == 0]), rng.normal(size=30), np.arange(30) % 2 == 0


@given(st.integers(0, 10_000), st.sampled_from([0, 8, 40]))
def test_the_closed_form_equals_refitting_without_each_unit(seed, more_covariates):
    x, y, treated = awkward_units(seed)
    x = np.vstack([x, np.random.default_rng(seed + 1).normal(size=(more_covariates, 30))])
    for imputed, arm in zip(least_squares_imputer(x, y, treated), (treated, ~treated), strict=True):
        for unit in range(30):
            others = arm & (np.arange(30) != unit)
            centre = x[:, others].mean(axis=1)
            slopes = np.linalg.lstsq(x[:, others].T - centre, y[others], rcond=1e-8)[0]
            assert imputed[unit] == pytest.approx(y[others].mean() + (x[:, unit] - centre) @ slopes)


@given(st.integers(0, 10_000), st.integers(0, 29), st.sampled_from(["least-squares", "forest"]))
def test_an_imputation_ignores_the_units_own_treatment_and_outcome(seed, unit, kind):
    x, y, treated = awkward_units(seed)
    own = np.arange(30) == unit

    def impute(y, treated):
        imputer = forest_imputer(10, np.random.default_rng(0)) if kind == "forest" else least_squares_imputer
        return np.array(imputer(x, y, treated))[:, unit]

    assert_allclose(impute(y + 100 * own, treated), impute(y, treated), atol=1e-8)
    assert_allclose(impute(y, treated ^ own), impute(y, treated), atol=1e-8)


@pytest.mark.parametrize("p", [0.5, 0.13])
@pytest.mark.parametrize("score", ["score", "noise"])
@pytest.mark.slow
def test_loop_is_unbiased_and_covers(p, score):
    table = {"path": trial(p=p), "formula": "y ~ x", "treatment": "z", "treatment_probability": p, "scores": score}
    config = {"datasets": [{"table": table}], "methods": ["loop"], "repetitions": 2000}
    fits = estimates(run(config | {"experiments": [{"expert-share": {"shares": [1]}}]})).query("method == 'loop'")
    errors = fits["estimate"] - fits["reference"]
    assert abs(errors.mean()) < 3 * errors.sem()
    assert fits["reference"].between(fits["ci_low"], fits["ci_high"]).mean() >= 0.93


def test_scores_and_covariates_shrink_the_standard_error():
    errors = effects(trial(), scores=["score"], methods=["loop-baseline", "loop", "loop:imputation=forest"])[
        "std_error"
    ]
    assert errors["loop"] < 0.8 * errors["loop-baseline"] < 0.8 * 0.9 * errors["expert-only"]
    assert errors["loop:imputation=forest"] < 0.85 * errors["loop-baseline"]


def test_the_treatment_in_the_formula_is_no_baseline_covariate():
    pd.testing.assert_frame_equal(effects(trial(), "y ~ z + x"), effects(trial()))
    with pytest.raises(InputError, match="'z:x' cannot be honoured"):
        effects(trial(), "y ~ z * x")


def test_expert_only_is_the_difference_in_means_and_randomised_clusters_are_the_units():
    schools = trial(80)
    students = schools.loc[schools.index.repeat(np.arange(80) % 5 + 2)].rename_axis("school").reset_index()
    by_arm = schools.groupby("z")["y"].mean()
    assert effects(schools).loc["expert-only", "estimate"] == pytest.approx(by_arm[1] - by_arm[0])
    pd.testing.assert_frame_equal(effects(students, cluster="school", scores="score"), effects(schools, scores="score"))


def test_predicted_outcomes_help_where_few_are_measured():
    table = trial(4000).assign(llm=lambda t: t["x"] + t["score"], y=lambda t: t["y"].where(t.index % 10 == 0))
    found = effects(table, labels={"y": "llm"})
    assert list(found.index) == ["stacked", "expert-only", "llm-only", "dsl", "ppi++", "loop-baseline"]
    assert (found.loc[["dsl", "ppi++"], "std_error"] < 0.75 * found.loc["expert-only", "std_error"]).all()


def test_an_assignment_that_does_not_fit_its_probability_is_refused():
    with pytest.raises(InputError, match=r"does not fit --treatment-probability 0\.5"):
        effects(trial(p=0.13))


def test_the_score_test_is_the_f_test():
    table = trial(200)
    sample = debiasbench.estimate(table, "y ~ x", scores=["noise"], **TRIAL).sample
    short, long = (sm.OLS(table["y"], sm.add_constant(table[c])).fit() for c in (["z", "x"], ["z", "x", "noise"]))
    assert score_test(sample, table[["noise"]].to_numpy().T) == pytest.approx(long.compare_f_test(short)[1])


def test_reassignment_moves_outcomes_by_the_observed_effect_and_switches_predictions(real):
    population = real("survey-experiment")
    table, whole = population.table, encode(population)
    swapped = reassigned(whole, ~whole.trial.treated)
    assert_allclose(outcomes(swapped), table["Y"] + 0.195188401 * (1 - 2 * table["T"]), atol=1e-8)
    assert_allclose(
        swapped.annotation.values["Y"][0], table["gpt-4o control"].where(table["T"] == 1, table["gpt-4o treated"])
    )


def test_recidivism_has_its_published_design(real):
    whole = encode(real("recidivism"))
    assert (whole.n_total, whole.trial.probability, len(whole.trial.baseline)) == (1003, 4 / 9, 20)


def test_stand_ins_have_the_published_size_and_are_marked_simulated():
    tutor, access = (registry().create(Dataset, name, {}) for name in ("cognitive-tutor", "open-access"))
    assert (len(tutor.read()), len(access.read()), access.read()["journal"].nunique()) == (19_053, 1_248, 5)
    assert (tutor.read().groupby("school")["treatment"].nunique() == 1).all()
    datasets = ["cognitive-tutor", {"open-access": {"sweep": {"journal": ["Science", "FASEB"]}}}]
    grid = [{"expert-share": {"shares": [1, 0.8]}}]
    board = run({"datasets": datasets, "methods": ["loop", "loop-baseline"], "repetitions": 3, "experiments": grid})
    assert board.summary["variant"].str.contains("simulated").all()
    assert set(board.to_frame()["data"]) == {"simulated"}
    table = board.results[-1].blocks[-1]
    assert table.columns[2:] == ["No covariates", "Baseline", "+ citation", "+ qualities", "+ all-scores"]
    assert len(table.rows) == 2


@pytest.mark.parametrize(
    ("name", "options"), [("cognitive-tutor", {}), ("open-access", {"treatment_probability": 0.13})]
)
def test_a_private_trial_reads_its_owners_file(name, options):
    stand_in = registry().create(Dataset, name, options)
    stand_in.read().rename(columns={"treatment": "arm"}).to_parquet("own.parquet")
    with pytest.raises(InputError, match=r"columns: \{treatment: YOURS"):
        registry().create(Dataset, name, {"path": "own.parquet"}).load()
    own = registry().create(Dataset, name, {"path": "own.parquet", "columns": {"treatment": "arm"}, **options}).load()
    assert not own.provenance.simulated
    assert_allclose(fit("loop", encode(own)).coefficients, fit("loop", encode(stand_in.load())).coefficients)


def test_compare_on_an_experiment_runs_loop_and_recommends_it():
    board = debiasbench.compare(trial(), "y ~ x", scores=["score"], experts=[300], repetitions=100, **TRIAL | QUIET)
    assert list(board.to_frame()["method"]) == ["loop", "loop-baseline", "expert-only"]
    assert board.sections[-1].blocks[-1].lead == "Use loop with score."
    assert "not applicable" not in repr(board)


def test_compare_resamples_a_partly_measured_experiment():
    table = trial(2000).assign(llm=lambda t: t["x"] + t["score"], y=lambda t: t["y"].where(t.index % 5 == 0))
    board = debiasbench.compare(table, "y ~ 1", labels={"y": "llm"}, repetitions=60, **TRIAL | QUIET)
    assert board.stored.cases[0].terms == ["z"]
    assert board.to_frame().set_index("method").loc["dsl", "efficiency"] > 1.4


def test_loop_refuses_measured_units_that_do_not_split_as_assigned():
    table = trial().assign(y=lambda t: t["y"].where((t["z"] == 1) | (t.index % 6 == 0)))
    with pytest.raises(InputError, match=r"measured units are treated, which does not fit p = 0\.5"):
        effects(table)


def test_an_annotator_helps_within_randomised_clusters():
    table = trial(6000).assign(school=lambda t: t.index // 50, z=lambda t: t["school"] % 2, llm=lambda t: t["y"] + 1)
    errors = effects(table.assign(y=table["y"].where(table.index % 10 == 0)), labels={"y": "llm"}, cluster="school")
    assert errors.loc["dsl", "std_error"] < 0.5 * errors.loc["expert-only", "std_error"]
