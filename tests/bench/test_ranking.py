"""The ranking: what it rewards, what it keeps below the line, and that it treats rivals alike."""

from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import debiasbench
from debiasbench import EVERY_FEATURE, Estimate, FitError, InputError, Method, solve
from debiasbench.bench.board import figures
from debiasbench.bench.board.naming import with_short_names
from debiasbench.bench.board.ranking import make_boards
from support import RELEASED, estimates, hide, run, simulate, small_config


@pytest.fixture(autouse=True)
def quick_figures(monkeypatch):
    for name in ("draw_coefficients", "draw_curves", "draw_sweep"):
        monkeypatch.setattr(figures, name, lambda *_: b"figure")


def own_table(annotators=("logit_llm",), rows=1500):
    table = simulate(rows).assign(other=lambda t: t["logit"].where(t.index % 4 > 0, 1 - t["logit"]))
    return {"table": {"path": table, "formula": "logit ~ x + d", "labels": {"logit": list(annotators)}}}


def markdown(board):
    return (board.folder / "leaderboard.md").read_text("utf-8")


class Zero(Method):
    """Always answers zero, with expert-only's standard errors."""

    name = "zero"
    supports = EVERY_FEATURE

    def fit(self, sample, rng):
        estimate = solve(sample.labelled.gold.mean())
        return replace(estimate, coefficients=np.zeros(len(estimate.terms)))


class Twin(Method):
    """Expert-only under another name."""

    name = "twin"
    annotators = "none"

    def fit(self, sample, rng):
        return solve(sample.labelled.gold.mean())


class Shrunk(Method):
    """Expert-only with its slopes pulled to zero, and its old intervals."""

    name = "shrunk"

    def fit(self, sample, rng):
        fit = solve(sample.labelled.gold.mean())
        pulled = fit.coefficients * np.where(np.array(fit.terms) == "Intercept", 1, 0.5)
        return replace(fit, coefficients=pulled, interval_centres=fit.coefficients)


class Clipped(Method):
    """The uncorrected fit, kept near expert-only's, with huge intervals."""

    name = "clipped"

    def fit(self, sample, rng):
        experts, llm = solve(sample.labelled.gold.mean()), solve(sample.answered.predicted.mean())
        values = llm.coefficients.clip(*experts.interval())
        return Estimate(experts.terms, values, 25 * experts.covariance)


EARLIER = []


class Hoarder(Method):
    """Averages its fits over the repetitions."""

    name = "hoarder"

    def fit(self, sample, rng):
        fit = solve(sample.labelled.gold.mean())
        EARLIER.append(fit.coefficients)
        return Estimate(fit.terms, np.mean(EARLIER, axis=0), fit.covariance)


class Mute(Method):
    name = "mute"

    def fit(self, sample, rng):
        raise FitError("no")


def test_three_useless_methods_do_not_pass_the_experts():
    methods = [Shrunk(), Clipped(), Hoarder(), "ppi++"]
    table = own_table()
    table["table"]["formula"] = "logit ~ group + site"  # every slope is zero
    board = run(small_config(datasets=[table], methods=methods, repetitions=100))
    ranking = board.to_frame().set_index("method")
    assert (ranking.loc[["shrunk", "clipped", "hoarder"], "efficiency"] > ranking.loc["ppi++", "efficiency"]).all()
    assert (ranking.loc[["shrunk", "clipped"], "rank"] >= ranking.loc["expert-only", "rank"]).all()
    assert ranking.loc["hoarder", "below_line"]
    assert "because its answers depend on its earlier fits: hoarder" in markdown(board)
    assert markdown(board).split("\n## ")[1].startswith("Recommendation for table\n\n**Use ppi++ with logit")


def test_ranking_has_ties_and_a_line():
    config = small_config(repetitions=100, methods=["llm-only", "ppi++", Twin()])
    config["datasets"] = [{"simulated": {"rows": 3000, "accuracy": [0.93, 0.8]}}]
    board = run(config)
    ranking = board.to_frame().set_index("method")
    assert ranking["rank"].to_dict() == {"ppi++": 1, "expert-only": 2, "twin": 2, "llm-only": 4}
    assert list(ranking["tied"]) == [False, True, True, False]
    assert list(ranking["below_line"]) == [False, False, False, True]
    both = board.summary.query("method == 'ppi++'")
    for measure in "interval_efficiency", "efficiency":
        assert ranking.loc["ppi++", measure] == pytest.approx(both[measure].prod() ** 0.5)


def test_each_data_set_weighs_the_same_in_the_ranking():
    table = {"path": simulate(), "formula": "logit ~ x", "labels": {"logit": "logit_llm"}}
    simulate(900, seed=1).to_csv("other.csv", index=False)
    other = table | {"path": "other.csv", "experiments": [{"expert-share": {"experts": [100, 200, 400, 900]}}]}
    board = run(small_config(datasets=[{"table": table}, {"table": other}], methods=["ppi++"]))
    logs = np.log(board.summary.query("method == 'ppi++'").set_index("dataset")["efficiency"])
    ranked = board.to_frame().set_index("method").loc["ppi++", "efficiency"]
    assert ranked == pytest.approx(np.exp(logs.groupby("dataset").mean().mean()))


def test_answering_zero_wins_on_srmse_but_ranks_below_expert_only(mirror):
    datasets = ["offensiveness", "implicit-offensiveness", "partisanship", "misinfo", "amazon", "politeness"]
    grid = [{"expert-share": {"experts": [200, 400]}}]
    board = run(small_config(datasets=datasets, methods=[Zero()], experiments=grid, repetitions=25))
    ranking = board.to_frame().set_index("method")
    assert ranking.loc["zero", "srmse"] < ranking.loc["expert-only", "srmse"]
    assert ranking.loc["zero", "interval_efficiency"] < 1
    assert ranking.loc["zero", "rank"] > ranking.loc["expert-only", "rank"]


def test_the_annotators_order_changes_nothing():
    config = small_config(methods=["ppi++", "sada"], like_for_like=True, repetitions=20)
    names = ["logit_llm", "other"]
    first, second = (run(config | {"datasets": [own_table(own)]}, out=own[0]) for own in (names, names[::-1]))
    assert_frame_equal(first.to_frame(), second.to_frame(), rtol=1e-4)
    assert "| sada\\*† |" in markdown(first)
    assert "| sada (one annotator)† |" in markdown(first)


def test_like_for_like_gives_what_each_method_gives_on_its_own():
    config = small_config(datasets=[own_table(["logit_llm", "other"])], repetitions=3)
    both = config | {"like_for_like": True, "intervals": ["guarded", "published"]}
    fits = estimates(run(both, methods=["dsl", "stacked", "llm-only"]))
    contenders = fits.groupby("intervals")["method"].agg(set)
    shared = {"llm-only", "stacked", "stacked:one_annotator=True"}
    assert contenders["published"] == shared | {"expert-only", "dsl"}
    assert contenders["guarded"] == shared | {"expert-only:bias_step=True", "dsl:bias_step=True"}
    for title in "dsl:bias_step=True", "stacked:one_annotator=True":
        alone = estimates(run(config, methods=[title], out="alone")).query("method == @title")
        together = fits.query("method == @title and intervals == 'guarded'")
        assert_frame_equal(alone.reset_index(drop=True), together.reset_index(drop=True), check_exact=True)
    one = estimates(run(config | {"datasets": [own_table(["other"])]}, methods=["stacked"], out="one"))
    own = fits.query("method == 'stacked:one_annotator=True' and annotator == 'other' and intervals == 'guarded'")
    assert list(own["estimate"]) == pytest.approx(list(one.query("method == 'stacked'")["estimate"]))
    assert debiasbench.verify("results/small", data=own_table(["logit_llm", "other"])["table"]["path"]) == []


def test_an_experiment_may_have_its_own_samplers_and_set_no_rank():
    experiments = [
        {"expert-share": {"experts": [100, 150]}},
        {"llm-size": {"experts": [100], "totals": [300], "ranked": False, "without": ["dsl"]}},
        {"expert-share": {"experts": [150], "designs": ["targeted"]}},
    ]
    board = run(small_config(methods=["ppi++", "dsl"], experiments=experiments))
    points = board.summary.groupby(["design", "method"]).size().unstack().to_dict("index")
    assert points == {
        "uniform": {"expert-only": 3, "ppi++": 3, "dsl": 2},
        "targeted": {"expert-only": 1, "ppi++": 1, "dsl": 1},
    }
    ranking = board.to_frame().set_index(["design", "method"])
    assert ranking["rank"].notna().all()
    main = board.summary.query("method == 'ppi++' and design == 'uniform' and n_total == 600")
    assert ranking.loc[("uniform", "ppi++"), "efficiency"] == pytest.approx(main["efficiency"].prod() ** 0.5)
    scores = board.stored.metrics.query("n_expert == 150").set_index(["method", "design", "intervals"])
    ours, experts = scores.loc[[("dsl", "targeted", "guarded"), ("expert-only", "uniform", "published")]].itertuples()
    gain = (experts.term_interval_score[1] / ours.term_interval_score[1]) ** 2
    assert f"{gain:.2f}× |" in markdown(board).partition("on the target term")[2].partition("The least")[0]
    with pytest.raises(InputError, match="Did you mean 'dsl'"):
        run(small_config(experiments=[{"expert-share": {"without": ["dsll"]}}]))


def test_a_biased_method_stands_apart_and_one_that_never_answers_has_a_dash():
    board = run(small_config(methods=["stacked-shrink", Mute()], repetitions=40))
    ranking = board.to_frame().set_index("method")
    assert np.isnan(ranking.loc["stacked-shrink", "rank"])
    assert not ranking.loc["stacked-shrink", "below_line"]
    assert ranking.loc["mute", ["efficiency", "interval_efficiency"]].isna().all()
    lines = [line for line in markdown(board).splitlines() if "| mute | " in line and "Term" not in line]
    assert len(lines) >= 2
    assert not any("×" in line for line in lines)


def test_one_badly_covered_term_or_a_failing_yardstick_is_not_averaged_away():
    experiments = [{"expert-share": {"experts": [5, 300]}}]
    board = run(small_config(datasets=[own_table()], methods=["ppi++"], experiments=experiments, repetitions=100))
    assert set(board.boards[0].points["n_expert"]) == {300}
    assert set(board.summary["n_expert"]) == {5, 300}
    metrics = board.stored.metrics.assign(coverage=0.92)
    metrics["term_coverage"] = [np.array([0.98, 0.98, 0.8])] * len(metrics)
    [doctored] = make_boards(with_short_names(replace(board.stored, metrics=metrics)))
    assert all("over a tenth of its terms" in standing.fault for standing in doctored.standings)


@pytest.mark.parametrize(
    ("formula", "model", "label", "track"),
    [
        ("logit ~ 1", "linear", "logit", "shares"),
        ("logit ~ x", "linear", "logit", "binary"),
        ("poisson ~ x", "poisson", "poisson", "numeric"),
        ("multinomial ~ x", "multinomial", "multinomial", "multi-class"),
        ("linear ~ d", "linear", "d", "regressor"),
    ],
)
def test_a_question_falls_in_its_track_and_a_resampled_fit_is_no_truth(formula, model, label, track):
    options = {"labels": {label: f"{label}_llm"}, "model": model, "jobs": 1, "tracking": False, "repetitions": 2}
    board = debiasbench.compare(hide(simulate(), [label], 300), formula, methods=["ppi"], **options)
    assert set(board.summary["track"]) == {track}
    assert "truth" not in markdown(board).lower()


def test_a_trial_says_that_its_figures_are_for_a_subsample():
    grid = [{"expert-share": {"shares": [0.5]}}]
    page = markdown(run(small_config(datasets=["cognitive-tutor"], methods=["loop"], experiments=grid, repetitions=2)))
    assert "These are subsamples of the trials" in page
    assert "(a subsample)" in page


def test_results_of_format_1_are_ranked_by_efficiency():
    board = debiasbench.leaderboard(RELEASED / "results", out="old")
    ranking = board.to_frame()
    assert ranking["interval_efficiency"].isna().all()
    assert ranking.query("not below_line")["efficiency"].is_monotonic_decreasing
    assert "efficiency sets their rank" in markdown(board)
