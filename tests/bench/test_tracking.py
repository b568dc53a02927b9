"""Logging, against a real MLflow store."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import debiasbench
from debiasbench import InputError
from debiasbench.bench.board import figures
from debiasbench.bench.board.explorer import charting_library
from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.store.reading import read_results
from debiasbench.bench.tracking import child_runs
from debiasbench.bench.tracking import runs as tracked_runs
from debiasbench.bench.tracking.contents import legal_names
from debiasbench.bench.tracking.parent_run import description
from debiasbench.bench.tracking.redaction import without_literals
from debiasbench.bench.tracking.runs import log_once
from debiasbench.bench.tracking.tracker import Tracker
from support import RELEASED, ROOT, run, simulate, small_config

GRID = [{"expert-share": {"experts": [150, 300, 600]}}, {"llm-size": {"experts": [150], "points": 2}}]


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    """Making a store takes seconds, so tests copy this one."""
    database = tmp_path_factory.mktemp("store") / "mlflow.db"
    Tracker(f"sqlite:///{database}").open()
    return database


@pytest.fixture
def client(empty_store):
    shutil.copy(empty_store, "mlflow.db")
    return Tracker().open()


def test_a_run_is_one_parent_with_one_child_per_curve(client):
    table = {"path": simulate(600), "formula": "logit ~ x + group", "labels": {"logit": "logit_llm"}}
    board = run(small_config(datasets=[{"table": table}], experiments=GRID), tracking=True)
    experiment = client.get_experiment_by_name("small").experiment_id
    runs = client.search_runs([experiment])
    [parent] = [r for r in runs if "mlflow.parentRunId" not in r.data.tags]
    assert len(runs) == 1 + 4 * 2
    assert {r.info.status for r in runs} == {"FINISHED"}
    artifacts = {artifact.path for artifact in client.list_artifacts(parent.info.run_id)}
    assert artifacts == {
        "run.json",
        "ranking.csv",
        "summary.csv",
        "coefficients.csv",
        "leaderboard.html",
        "leaderboard.md",
        "figures",
    }

    [curve] = client.search_runs([experiment], "params.method = 'ppi++' and params.experiment = 'expert-share'")
    history = {point.step: point.value for point in client.get_metric_history(curve.info.run_id, "srmse")}
    stored = board.summary.query("method == 'ppi++' and experiment == 'expert-share' and n_expert < 600")
    assert history == pytest.approx(dict(zip(stored["n_expert"], stored["srmse"], strict=True)))
    assert curve.data.metrics["mean_efficiency"] == pytest.approx(stored["efficiency"].prod() ** 0.5)
    assert {r.data.params["intervals"] for r in runs if r is not parent} == {"guarded"}
    for name in ("interval_efficiency", "worst_coverage"):
        history = {point.step: point.value for point in client.get_metric_history(curve.info.run_id, name)}
        assert history == pytest.approx(dict(zip(stored["n_expert"], stored[name], strict=True)))

    for standing in board.to_frame().itertuples():
        method = {"ppi++": "ppi_plus_plus", "dsl:splits=2": "dsl_splits_2"}.get(standing.method, standing.method)
        for name in ("rank", "interval_efficiency", "interval_efficiency_se", "coverage", "srmse"):
            assert parent.data.metrics[f"own-binary/{name}/{method}"] == pytest.approx(getattr(standing, name))
    assert "| ppi++ |" in parent.data.tags["mlflow.note.content"]

    # MLflow shows the page in a frame, from which no link to a file or a site opens.
    page = Path(client.download_artifacts(parent.info.run_id, "leaderboard.html", ".")).read_text("utf-8")
    assert set(re.findall('<a href="(.)', page)) == {"#"}
    assert set(re.findall('<a href="(.)', (board.folder / "leaderboard.html").read_text("utf-8"))) == set("#cfhs")

    # Logging again adds nothing.
    assert debiasbench.log(board.folder) == experiment
    assert {r.info.run_id for r in client.search_runs([experiment])} == {r.info.run_id for r in runs}

    client.delete_experiment(experiment)
    assert client.get_experiment(debiasbench.log(board.folder)).name == "small (2)"


class Killed(BaseException):
    pass


class Dying:
    """A real client whose process is killed just after its nth call of one method."""

    def __init__(self, client, method, n):
        self.client = client
        self.method = method
        self.left = n

    def __getattr__(self, name):
        if not self.left:
            raise Killed
        self.left -= name == self.method
        return getattr(self.client, name)


def held(client, experiment):
    """Every run's name, state, params and values, with those of deleted runs."""
    runs = []
    for r in client.search_runs([experiment], run_view_type=3):
        points = [point for name in r.data.metrics for point in client.get_metric_history(r.info.run_id, name)]
        values = sorted((point.key, point.step, point.value) for point in points)
        runs.append((r.info.run_name, r.info.status, r.info.lifecycle_stage, r.data.params, values))
    return sorted(runs, key=lambda entry: entry[0])


@pytest.fixture
def released():
    """Stored results, and a figure that spares drawing."""
    results = read_results(RELEASED / "results")
    return results, dict.fromkeys(Leaderboard(results, Path())._pictures, b"")


def test_an_interrupted_log_goes_on_where_it_stopped(client, released, monkeypatch, capsys):
    results, figures = released
    monkeypatch.setattr(tracked_runs, "_PAGE", 2)
    whole, interrupted = (client.create_experiment(name) for name in ("whole", "interrupted"))
    log_once(client, whole, results, True, figures, 1)
    stops = [("create_run", 1), ("create_run", 1), ("log_batch", 2), ("set_terminated", 1), ("log_artifacts", 1)]
    for stop in stops:
        with pytest.raises(Killed):
            log_once(Dying(client, *stop), interrupted, results, True, figures, 1)
    assert "MLflow has 1 of the" in capsys.readouterr().err
    log_once(client, interrupted, results, True, figures, 1)
    assert held(client, interrupted) == held(client, whole)

    # A log that is killed while it marks the runs that it supersedes is not made twice either.
    results.metrics["coverage"] = 0.5
    with pytest.raises(Killed):
        log_once(Dying(client, "set_tag", 2), interrupted, results, True, figures, 1)
    log_once(client, interrupted, results, True, figures, 1)
    is_superseded = ["debiasbench.superseded_by" in r.data.tags for r in client.search_runs([interrupted])]
    assert is_superseded.count(True) == is_superseded.count(False) == len(client.search_runs([whole]))


@pytest.mark.parametrize("status", ["FINISHED", "FAILED"])
def test_runs_of_an_earlier_release_are_completed_or_replaced(client, released, status):
    results, figures = released
    experiment = client.create_experiment("old")
    # Release 0.2.0 gave these results these tags.
    tags = {"debiasbench.results": "d63c8de12e39be48e5ba", "debiasbench.numbers": "97684009ff775e3532e4"}
    parent = client.create_run(experiment, tags=tags | {"mlflow.note.content": "My notes."}).info.run_id
    child = client.create_run(experiment, tags=tags | {"mlflow.parentRunId": parent}).info.run_id
    client.set_terminated(child)
    client.set_terminated(parent, status)

    log_once(client, experiment, results, True, figures, 1)
    runs = {r.info.run_id: r for r in client.search_runs([experiment])}
    assert {r.info.status for r in runs.values()} == {"FINISHED"}
    if status == "FINISHED":
        assert runs.keys() == {parent, child}
        assert runs[parent].data.metrics["fits"] == results.summary()["repetitions"].sum()
        assert runs[parent].data.tags["mlflow.note.content"] == "My notes."
    else:
        assert not runs.keys() & {parent, child}


def test_in_a_large_study_a_methods_curves_share_a_run(client, monkeypatch, capsys):
    monkeypatch.setattr("debiasbench.core.progress._PATIENCE", 0.002)
    monkeypatch.setattr(child_runs, "MOST_CURVES", 10)
    config = small_config(
        datasets=[{"simulated": {"rows": 600, "accuracy": [0.9, 0.8]}}],
        methods=["ppi++"],
        experiments=[{"expert-share": {"experts": [150, 300]}}, GRID[1]],
        designs=[{"stratified": {"allocation": "equal"}}, "uniform"],
        intervals=["published", "guarded"],
        like_for_like=True,
    )
    board = run(config, tracking=True)
    assert "Logging 2 runs to MLflow" in capsys.readouterr().err
    assert len(client.search_runs(["1"])) == 1 + 2
    [child] = client.search_runs(["1"], "params.method LIKE 'ppi++%'")
    assert (child.data.params["design"], child.data.params["intervals"]) == ("uniform", "guarded")

    rows = board.summary[board.summary["method"].str.startswith("ppi++")]
    expected = {}
    for row in rows.query("n_expert < n_total").itertuples():
        curve = f"{row.annotator}/{row.intervals}/{re.sub('[:=]', '_', row.design)}"
        point = (f"{curve}/srmse", row.n_expert)
        expected[(f"{curve}/n150/by_N/srmse", row.n_total) if row.experiment == "llm-size" else point] = row.srmse
    names = [name for name in child.data.metrics if name.endswith("/srmse")]
    points = [point for name in names for point in client.get_metric_history(child.info.run_id, name)]
    assert len(expected) == 2 * 2 * 2 * 3
    assert {(point.key, point.step): point.value for point in points if (point.key, point.step) in expected} == expected

    main = rows.query("experiment == 'expert-share' and design == 'uniform' and intervals == 'guarded'")
    assert child.data.metrics["mean_coverage"] == pytest.approx(main["coverage"].mean())
    assert child.data.metrics["ranking_score"] == pytest.approx(main["interval_efficiency"].prod() ** (1 / 4))


def test_names_that_mlflow_refuses_are_spelt_apart():
    spelt = legal_names(["ppi++", "a_b", "a b", "a/b", "..", "x" * 300, "x" * 301])
    assert (spelt["ppi++"], spelt["a_b"]) == ("ppi_plus_plus", "a_b")
    assert len(set(spelt.values())) == 7
    assert all(re.fullmatch(r"\w{1,90}", name) for name in spelt.values())


def test_the_published_boards_description_ends_with_a_whole_section():
    markdown = (ROOT / "leaderboard" / "leaderboard.md").read_text("utf-8")
    kept, _, last_line = description(markdown).rpartition("\n")
    assert "## Which method to use" in kept
    assert markdown.startswith(f"{kept}## ")
    assert len(kept + last_line) < 8000


@pytest.fixture
def server(empty_store):
    """The address of a real `mlflow server` on loopback."""
    shutil.copy(empty_store, "server.db")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = "--backend-store-uri", "sqlite:///server.db", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, env=os.environ | quiet, start_new_session=True) as process:
        try:
            for _ in range(600):
                with suppress(InputError):
                    Tracker(address := f"http://127.0.0.1:{port}").check_server()
                    break
                time.sleep(0.2)
            yield address
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_on_a_server_runs_can_be_told_apart_and_sorted(server):
    config = small_config(methods=["llm-only", "ppi++"], experiments=GRID, repetitions=25)
    board, _ = (run(config, seed=seed, out=f"seed{seed}", tracking=True, tracking_uri=server) for seed in (0, 1))
    client = Tracker(server).open()
    runs = client.search_runs(["1"], order_by=["metrics.ranking_score DESC"])
    assert len({r.info.run_name for r in runs}) == len(runs) == 2 * (1 + 3 * 2)
    assert all(f"seed {r.data.params['seed']}" in r.info.run_name for r in runs)
    assert runs[0].data.params["method"] == "ppi++"
    for r in runs:
        if r.data.params.get("method") == "llm-only":
            assert r.info.run_name.startswith("llm-only (invalid)")
            assert "ranking_score" not in r.data.metrics

    own = {
        r.data.params.get("experiment"): r
        for r in runs
        if r.data.params.get("method", "ppi++") == "ppi++" and r.data.params["seed"] == "0"
    }
    curve = board.summary.query("method == 'ppi++' and experiment == 'expert-share'")
    for r, rows in (own[None], board.stored.metrics), (own["expert-share"], curve):
        assert r.info.end_time - r.info.start_time == pytest.approx(25_000 * rows["seconds"].sum(), abs=1)
    assert "srmse" not in own["llm-size"].data.metrics
    assert {point.step for point in client.get_metric_history(own["llm-size"].info.run_id, "by_N/srmse")} == {150, 600}


def sent():
    """Every byte that the store in this folder holds."""
    files = [Path("mlflow.db"), *(path for path in Path("mlruns").rglob("*") if path.is_file())]
    everything = b"".join(bytes(path) + path.read_bytes() for path in files)
    return everything.replace(b64encode(charting_library()), b"").lower()  # which spells any short word by chance


class Gossip(debiasbench.Method):
    name = "gossip"

    def unsupported(self, sample):
        return f"cannot take {sample.design.terms}" if len(sample.design.terms) == 3 else None

    def fit(self, sample, rng):
        raise ValueError(sample.design.terms)


def test_no_value_of_a_covariate_is_sent_unless_asked_for(client, monkeypatch):
    authors = {"a": "ann@hush.org", "b": "x]:hush's", "c": "Intercept:hush"}
    table = simulate(600).assign(author=lambda t: t["group"].map(authors), zip=lambda t: 7654321 * t["d"])
    Path("hush").mkdir()
    table.to_csv("hush/posts.csv")
    formulas = ["logit ~ C(author) + author:x + C(zip)", "logit ~ I(author == 'ann@hush.org') + I(zip == 7654321)"]
    own = {"path": "hush/posts.csv", "labels": {"logit": "logit_llm"}}
    Path("hush/other.csv").write_bytes(Path("hush/posts.csv").read_bytes())
    plain = own | {"path": "hush/other.csv", "formula": "logit ~ x + author"}
    datasets = [{"table": own | {"sweep": {"formula": formulas}}}, {"table": plain}]
    # Figures are replaced by their words, which can be searched.
    monkeypatch.setattr(
        figures, "draw_coefficients", lambda records, title, *_: f"{title} {set(records['term'])}".encode()
    )
    monkeypatch.setattr(figures, "draw_sweep", lambda rows, *_: str(set(rows["value"])).encode())
    board = run(small_config(datasets=datasets, methods=[Gossip()], repetitions=2), tracking=True)
    assert not re.search(rb"hush|7654321", sent().replace(bytes(Path.cwd()).lower(), b""))
    assert b"other,,uniform,none,expert-only,150,600,author #3," in sent()
    assert b"other,,uniform,none,expert-only,150,600,x," in sent()
    for name in ("coefficients.csv", "leaderboard.html", "run.json"):
        assert "ann@hush.org" in (board.folder / name).read_text("utf-8")
    debiasbench.log(board.folder, track_values=True)
    assert b"c(author)[t.intercept:hush]" in sent()


def test_no_literal_of_a_subset_and_no_coders_name_is_sent(client):
    table = simulate(600).assign(author=lambda t: t["group"] + "@hush.org", hush_coder=lambda t: t["logit"])
    question = {"labels": {"gold": "logit_llm", "d": "d_llm"}, "coders": {"gold": ["logit", "hush_coder"]}}
    subset = "author != 'a@hush.org' & (d == 1 | author == 'b@hush.org' | x > 7654321)"
    debiasbench.compare(
        table, "gold ~ x", subset=subset, methods=["ppi"], experts=[200], repetitions=2, jobs=1, **question
    )
    assert not re.search(rb"hush|7654321", sent())
    assert "d == … | author == …".encode() in sent()


@pytest.mark.parametrize(
    ("formula", "shown"),
    [
        ("y ~ 0 + x2 + I(x**2) + `it's 5`", "y ~ 0 + x2 + I(x**2) + `it's 5`"),
        ("y ~ C(a, levels=['p', \"q'r\"]) + C(b, levels=[1, 20.5])", "y ~ C(a, levels=[…, …]) + C(b, levels=[…, …])"),
        (r"y ~ I(a == 'p\'q') + {b == 1}", "y ~ I(a == …) + {b == …}"),
        ("y ~ I(a == '''p'q)''') - 1", "y ~ I(a == …) - 1"),
    ],
)
def test_a_formula_is_sent_without_its_literals(formula, shown):
    assert without_literals(formula) == shown


def test_other_numbers_for_the_same_fits_supersede_the_old_and_foreign_files_stay_home(client):
    shutil.copytree(RELEASED / "results", folder := Path("old"))
    (folder / "figures" / "private-2024.png").write_text("my own picture")
    experiment = debiasbench.log(folder, tracking_experiment="/Users/me/study")
    assert client.get_experiment(experiment).name == "/Users/me/study"
    assert not re.search(rb"example\.org|private|my own picture", sent())

    results = read_results(folder)
    results.metrics["coverage"] = 0.5
    results.write(folder)
    for _ in range(2):
        debiasbench.log(folder, tracking_experiment="/Users/me/study")
    curves = client.search_runs([experiment], "params.method = 'ppi'", order_by=["metrics.mean_coverage"])
    assert [curve.data.metrics["mean_coverage"] == 0.5 for curve in curves] == [True, False]
    new, old = (curve.data.tags for curve in curves)
    assert old["debiasbench.superseded_by"] == new["mlflow.parentRunId"]
    assert "debiasbench.superseded_by" not in new


def test_a_released_folder_of_format_2_is_logged_with_its_numbers(client):
    folder = RELEASED / "results-format-2"
    curves = client.search_runs([debiasbench.log(folder)], "params.method = 'ppi'")
    logged = {curve.data.params["intervals"]: curve.data.metrics["width"] for curve in curves}
    stored = pd.read_csv(folder / "summary.csv").query("method == 'ppi'").set_index("intervals")
    assert logged == pytest.approx(stored["width"].to_dict(), rel=1e-4)


def test_logging_works_in_a_folder_whose_name_means_something_in_a_url(tmp_path, monkeypatch):
    (here := tmp_path / "why? my%20project #1").mkdir()
    monkeypatch.chdir(here)
    board = run(small_config(methods=[]), tracking=True)
    assert debiasbench.log(board.folder, tracking_uri=f"sqlite:///{here}/mlflow.db") == "1"
    assert list(tmp_path.iterdir()) == [here]
    assert len(list(here.glob("mlruns/*/*/artifacts/summary.csv"))) == 1


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "never answers"])
@pytest.mark.slow
def test_a_server_that_is_down_costs_seconds_and_no_results(listens, empty_store, monkeypatch, capsys):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:secret@127.0.0.1:{server.getsockname()[1]}")
        start = time.monotonic()
        board = run(small_config(), tracking=True)
        with pytest.raises(InputError, match="does not answer"):
            debiasbench.log(board.folder)
        assert time.monotonic() - start < 60  # MLflow's own retries take minutes
    notes = capsys.readouterr().err
    assert "debiasbench log results/small" in notes
    assert "secret" not in notes
    if not listens:
        shutil.copy(empty_store, "later.db")
        experiment = debiasbench.log(board.folder, tracking_uri="sqlite:///later.db")
        assert len(Tracker("sqlite:///later.db").open().search_runs([experiment])) == 5
