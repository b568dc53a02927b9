"""Benchmarks with guarded and published intervals, and the metrics that judge an interval."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.integrate import quad
from scipy.stats import norm

import debiasbench
from debiasbench import Estimate, InputError
from debiasbench.bench.board import figures
from debiasbench.bench.runner.config import read_config
from debiasbench.bench.runner.interval_scores import interval_score
from debiasbench.bench.store.reading import read_results
from debiasbench.core.fitting import attempt
from debiasbench.core.records.estimate import Failure
from support import RELEASED, cli, estimates, run, simulate, small_config

BOTH = ["guarded", "published"]
TABLE = {"table": {"path": simulate(500), "formula": "logit ~ x + d", "labels": {"logit": "logit_llm"}}}


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    """Quick figures, and a guard whose intervals are lopsided, sometimes open, and sometimes missing."""

    def guarded(method, sample, rng, intervals, _):
        fit = attempt(method, sample, rng, "published")
        if intervals == "published" or isinstance(fit, Failure):
            return fit
        if method.name == "ppi" and rng.random() < 0.2:
            return Failure("separation", "a stand-in")
        (low, high), is_open = fit.interval(), rng.random(len(fit.terms)) < 0.2 * (method.name == "ppi")
        low, high = np.where(is_open, -np.inf, low), high + fit.std_errors
        return Estimate(fit.terms, fit.coefficients, ends=lambda alpha: (low, high))

    monkeypatch.setattr("debiasbench.bench.runner.worker.attempt", guarded)
    for name in ("draw_coefficients", "draw_curves", "draw_sweep"):
        monkeypatch.setattr(figures, name, lambda *_: b"figure")


def plain_score(low, high, truth):
    return high - low + 40 * max(low - truth, 0, truth - high)


def expected_score(low, high):
    pieces = (-np.inf, low), (low, high), (high, np.inf)
    return sum(quad(lambda t: plain_score(low, high, t) * np.exp(-t * t / 2), *p)[0] for p in pieces) * norm.pdf(0)


@pytest.mark.parametrize(("low", "high"), [(-2.0, 2.0), (0.5, 0.7), (-6.0, -1.0), (-0.3, 9.0), (1.0, 1.0)])
def test_the_expected_interval_score_is_the_integral_of_the_plain_one(low, high):
    assert interval_score(np.array(low), np.array(high), False) == pytest.approx(expected_score(low, high))
    assert interval_score(np.array(low), np.array(high), True) == pytest.approx(plain_score(low, high, 0))


@pytest.mark.parametrize("is_truth", [False, True], ids=["real", "simulated"])
def test_interval_metrics_follow_from_the_stored_fits(is_truth, monkeypatch):
    monkeypatch.setattr("debiasbench.bench.runner.runner._VALUES_PER_BATCH", 100)  # several batches
    config = small_config(methods=["ppi"], repetitions=50, experiments=[{"expert-share": {"experts": [14]}}])
    board = run(config if is_truth else config | {"datasets": [TABLE]})
    fits = estimates(board)
    ours, yardstick = fits.query("method == 'ppi'"), fits.query("intervals == 'published'")
    assert np.isinf(ours[["ci_low", "std_error"]]).any().all()
    assert yardstick["failure"].notna().any()

    def judged(fit):
        low, high = (fit.ci_low - fit.reference) / fit.reference_se, (fit.ci_high - fit.reference) / fit.reference_se
        if np.isnan(low):
            return 0, None
        covered = low <= 0 <= high if is_truth else norm.cdf(high) - norm.cdf(low)
        return covered, None if np.isinf(low) else plain_score(low, high, 0) if is_truth else expected_score(low, high)

    records = []
    for own, expert in zip(ours.itertuples(), yardstick.itertuples(), strict=True):
        (covered, score), (_, expert_score) = judged(own), judged(expert)
        record = {"term": own.term}
        if pd.isna(own.failure) or expert_score:
            record["coverage"] = float(covered)
        if expert_score:
            record |= {"interval_score": score or expert_score, "expert_score": expert_score}
        if expert_score and score:
            record |= {"width": own.ci_high - own.ci_low, "expert_width": expert.ci_high - expert.ci_low}
        ends = {"ci_low": own.ci_low, "ci_high": own.ci_high, "std_error": own.std_error}
        records.append(record | {name: value for name, value in ends.items() if np.isfinite(value)})
    terms = pd.DataFrame(records).groupby("term", sort=False).mean()
    expected = {
        "interval_efficiency": (terms["expert_score"].mean() / terms["interval_score"].mean()) ** 2,
        "worst_coverage": terms["coverage"].min(),
        "coverage": terms["coverage"].mean(),
        "width": (terms["width"] / terms["expert_width"]).mean(),
    }
    assert board.summary.set_index("method").loc["ppi", list(expected)].to_dict() == pytest.approx(expected)
    written = pd.read_csv(board.folder / "coefficients.csv").query("method == 'ppi'")
    for column in ("interval_score", "coverage", "ci_low", "ci_high", "std_error"):
        assert list(written[column]) == pytest.approx(list(terms[column]), rel=1e-4), column


def test_a_term_that_is_always_open_is_charged_the_yardsticks_score_and_spoils_no_mean(monkeypatch):
    def open_first_term(method, sample, rng, intervals, _):
        fit = attempt(method, sample, rng, "published")
        low, high = fit.interval()
        if intervals == "guarded":
            low[0], high[0] = -np.inf, np.inf
        return replace(fit, ends=lambda alpha: (low, high))

    monkeypatch.setattr("debiasbench.bench.runner.worker.attempt", open_first_term)
    board = run(small_config(methods=[]))
    assert board.summary[["interval_efficiency", "width"]].to_numpy().tolist() == [[1, 1]]
    assert board.stored.coefficients()["coverage"][0] == 1


def test_by_default_only_guarded_rows_are_shown_but_the_yardstick_is_published():
    board = run(small_config(methods=["ppi++"]))
    for table in (board.summary, board.to_frame()):
        assert sorted(table["method"]) == ["expert-only", "ppi++"]
    for name in ("summary.csv", "coefficients.csv"):
        assert set(pd.read_csv(board.folder / name)["intervals"]) == {"guarded"}
    assert set(estimates(board).query("intervals == 'published'")["method"]) == {"expert-only"}
    experts = board.summary.set_index("method").loc["expert-only"]
    assert (experts["efficiency"], experts["width"]) == pytest.approx((1, 1 + 1 / (2 * norm.ppf(0.975))))
    page = (board.folder / "leaderboard.md").read_text("utf-8")
    assert all(words in page for words in ("Methods with guarded intervals", "Interval efficiency", "Worst coverage"))
    assert debiasbench.verify(board.folder, cells=2) == []


def test_both_kinds_see_the_same_draws_and_are_ranked_apart(capsys):
    dataset = {"simulated": {"rows": 600, "accuracy": 0.8, "sweep": {"dependence": [0, 0.8]}}}
    config = small_config(datasets=[dataset], methods=["dsl:splits=2"], designs=["stratified"])
    apart = [run(config, intervals=kind, out=kind) for kind in BOTH]
    shutil.copytree("guarded", "both")
    both = run(config, intervals=BOTH, out="both")
    assert "72 fits, of which 48 are stored already" in capsys.readouterr().err
    guarded, published = (fits for _, fits in estimates(both).groupby("intervals"))
    assert list(guarded["estimate"]) == list(published["estimate"])
    assert (guarded["ci_high"].to_numpy() > published["ci_high"].to_numpy()).all()
    assert_frame_equal(both.to_frame(), pd.concat([own.to_frame() for own in apart], ignore_index=True))
    assert_frame_equal(debiasbench.leaderboard(*BOTH, out="merged").to_frame(), both.to_frame())
    page = (both.folder / "leaderboard.md").read_text("utf-8")
    for kind in BOTH:
        assert f"with stratified labelling, {kind} intervals" in page
        assert f"by dependence, {kind} intervals" in page
    assert debiasbench.verify("merged", cells=8) == []


@pytest.mark.parametrize("column", ["interval_efficiency", "worst_coverage"])
def test_a_typed_in_interval_metric_does_not_verify(column):
    folder = run(small_config(methods=["ppi++"])).folder
    forged = read_results(folder)
    forged.metrics.loc[forged.metrics["method"] == "ppi++", column] = 0.123
    forged.write(folder)
    debiasbench.leaderboard(folder)
    assert f"has other values for {column} when" in debiasbench.verify(folder)[-1]


def test_released_results_have_published_intervals_and_merge_with_guarded_ones():
    old = Path(shutil.copytree(RELEASED / "results", "old"))
    checksum = read_results(old).checksum[:8]
    assert checksum in (old / "leaderboard.md").read_text("utf-8")
    debiasbench.leaderboard(old)
    summary, coefficients = (pd.read_csv(old / name) for name in ("summary.csv", "coefficients.csv"))
    assert {*summary["intervals"], *coefficients["intervals"]} == {"published"}
    assert summary[["interval_efficiency", "worst_coverage"]].isna().all(axis=None)
    assert coefficients["interval_score"].isna().all()
    assert debiasbench.verify(old, data=RELEASED / "simulated.csv") == []
    merged = debiasbench.leaderboard(old, run(small_config()).folder)
    assert [(board.data, board.intervals) for board in merged.boards] == [
        ("own", "published"),
        ("simulated", "guarded"),
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [("", ["guarded"]), ("intervals: published", ["published"]), ("intervals: [published, guarded, guarded]", BOTH)],
)
def test_a_config_gives_a_word_or_a_list(line, expected):
    Path("study.yaml").write_text(f"datasets: [simulated]\n{line}")
    assert list(read_config("study.yaml").intervals) == expected
    assert read_config("study.yaml", intervals="guarded").intervals == ("guarded",)


@pytest.mark.parametrize("intervals", ["wide", [], ["guarded", 3], True])
def test_any_other_kind_is_refused(intervals):
    with pytest.raises(InputError, match="Invalid 'intervals'"):
        run(small_config(), intervals=intervals)


@pytest.mark.slow
def test_the_flag_is_repeatable():
    simulate(400).to_csv("posts.csv")
    question = "posts.csv", "--formula", "logit ~ x", "--label", "logit=logit_llm", "--method", "ppi", "--expert", 100
    quick = "--repetitions", 2, "--jobs", 1, "--no-tracking"
    result = cli("compare", *question, *quick, "--intervals", "published", "--intervals", "guarded")
    assert result.returncode == 0, result.stderr
    assert sorted(pd.read_csv("results/posts/summary.csv")["intervals"]) == sorted(BOTH * 2)
