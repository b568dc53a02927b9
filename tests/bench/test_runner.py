from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import debiasbench
from debiasbench import InputError
from support import estimates, run, simulate, small_config

PLUGIN = '''
import numpy as np
from debiasbench import Method, solve


class Flaky(Method):
    """Raises on about half of the draws."""

    name = "flaky"

    def fit(self, sample, rng):
        if rng.random() < 0.5:
            raise ZeroDivisionError("bad luck")
        return solve(sample.labelled.gold.mean())
'''


@pytest.mark.slow
def test_numbers_do_not_depend_on_workers_or_on_other_methods(monkeypatch):
    monkeypatch.setattr("debiasbench.bench.runner.runner._ROWS_PER_TASK", 1)
    Path("flaky.py").write_text(PLUGIN)
    config = small_config(experiments=[{"llm-size": {"experts": [150], "points": 2}}], plugins=["flaky.py"])
    alone = estimates(run(config, out="alone", methods=["dsl"]))
    one, two = (estimates(run(config, out=f"{n}", jobs=n, methods=["flaky", "ppi", "dsl"])) for n in (1, 2))
    assert_frame_equal(one, two, check_exact=True)
    assert_frame_equal(alone, two[two["method"].isin(["expert-only", "dsl"])].reset_index(drop=True), check_exact=True)
    assert not alone["estimate"].equals(estimates(run(config, out="seeded", methods=["dsl"], seed=1))["estimate"])


def test_failures_are_recorded_with_their_reason_and_the_run_goes_on():
    Path("flaky.py").write_text(PLUGIN)
    table = simulate(400).assign(rare=lambda t: (t.index % 10 == 0).astype(int))
    options = {"labels": {"logit": "logit_llm"}, "jobs": 1, "tracking": False, "repetitions": 60}
    board = debiasbench.compare(
        table, "logit ~ x + rare", experts=[4, 15, 300], methods=["flaky"], plugins=["flaky.py"], **options
    )
    fits = estimates(board)
    kinds = fits["failure"].dropna().str.partition(":")[0].groupby(fits["method"]).agg(set)
    assert kinds["expert-only"] == {"separation", "singular design", "missing class"}
    assert "error: ZeroDivisionError: bad luck" in set(fits["failure"])
    assert fits["failure"].isna().equals(fits["estimate"].notna())
    largest = board.summary.query("n_expert == 300").set_index("method")
    assert largest.loc["expert-only", "failure_rate"] == 0
    assert 0.3 < largest.loc["flaky", "failure_rate"] < 0.7
    assert largest.loc["flaky", "efficiency"] == pytest.approx(1)  # failing neither pays nor costs


def test_a_method_is_not_run_on_what_it_does_not_support():
    Path("flaky.py").write_text(PLUGIN)
    table = {"path": simulate(), "formula": "logit ~ x", "labels": {"logit": "logit_llm"}, "cluster": "site"}
    board = run(small_config(datasets=[{"table": table}], methods=["flaky"], plugins=["flaky.py"]))
    assert set(board.summary["method"]) == {"expert-only"}
    assert "flaky is not applicable here: it does not support clusters" in repr(board)


def test_the_output_folder_has_its_files_and_columns():
    board = run(small_config(experiments=[{"expert-share": {"experts": [150, 300]}}]))
    assert {path.name for path in Path("results/small").glob("[!.]*")} == {
        *("estimates.parquet", "metrics.parquet", "ranking.csv", "summary.csv", "coefficients.csv", "run.json"),
        *("leaderboard.html", "leaderboard.md", "figures"),
    }
    assert ",".join(pd.read_csv(board.folder / "summary.csv")) == (
        "experiment,track,dataset,variant,design,annotator,method,n_expert,n_total,expert_share,repetitions,"
        "srmse,srmse_se,bias,efficiency,coverage,width,failure_rate,seconds,intervals,interval_efficiency,worst_coverage"
    )
    assert len(estimates(board)) == 5 * 2 * 6 * 4  # methods and the yardstick × sizes × repetitions × terms


def test_a_simulated_table_is_fresh_in_each_repetition():
    fits = estimates(run(small_config())).query("method == 'llm-only' and term == 'x1'")
    assert fits["estimate"].nunique() == 6


def test_runs_merge_into_the_leaderboard_of_one_run():
    whole = run(small_config(), out="whole")
    run(small_config(), out="a", methods=["llm-only", "ppi++"])
    run(small_config(), out="b", methods=["dsl:splits=2"])
    assert_frame_equal(debiasbench.leaderboard("a", "b", out="merged").to_frame(), whole.to_frame())
    assert_frame_equal(debiasbench.leaderboard("merged").to_frame(), whole.to_frame())
    with pytest.raises(InputError, match="run of its own"):
        debiasbench.leaderboard("a", "b", out="whole")


def test_a_merge_does_not_replace_an_earlier_one_that_it_lacks():
    for folder, name in {"a": "llm-only", "b": "ppi", "c": "ppi++"}.items():
        run(small_config(), out=folder, methods=[name])
    debiasbench.leaderboard("a", "b")
    with pytest.raises(InputError, match="holds other results"):
        debiasbench.leaderboard("a", "c")
    assert {"ppi", "ppi++"} <= set(debiasbench.leaderboard("a", "b", "c").stored.metrics["method"])


@pytest.mark.parametrize(("change", "message"), [({"seed": 1}, "seed"), ({"repetitions": 7}, "--repetitions 7")])
def test_runs_on_different_draws_do_not_merge(change, message):
    run(small_config(), out="a")
    run(small_config(**change), out="b")
    with pytest.raises(InputError, match=message):
        debiasbench.leaderboard("a", "b")


def test_a_sweep_makes_one_variant_per_value_and_a_figure():
    dataset = {"simulated": {"rows": 600, "accuracy": 0.8, "sweep": {"dependence": [0, 0.8]}}}
    board = run(small_config(datasets=[dataset], methods=["llm-only", {"dsl": {"sweep": {"splits": [1, 2]}}}]))
    assert list(board.summary["variant"].unique()) == [f"rows=600,accuracy=0.8,dependence={d}" for d in (0, 0.8)]
    assert {"dsl:splits=1", "dsl:splits=2"} < set(board.summary["method"])
    page = (board.folder / "leaderboard.md").read_text("utf-8")
    assert "by dependence" in page
    assert "by splits" in page
    assert np.isfinite(board.to_frame()["efficiency"]).all()


def test_a_sweep_over_a_table_runs_every_value():
    own = {"path": simulate(), "formula": "logit ~ x", "labels": {"logit": "logit_llm"}}
    board = run(small_config(datasets=[{"table": own | {"sweep": {"model": ["linear", "logit"]}}}], methods=[]))
    assert list(board.summary["variant"]) == ["model=linear", "model=logit"]
