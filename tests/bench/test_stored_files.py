"""Only our own files are replaced, damage never reaches a number, and folders of released versions still open."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import debiasbench
from debiasbench import InputError
from debiasbench.bench.board import figures
from debiasbench.bench.store.reading import read_results
from debiasbench.bench.store.records import GridPoint
from debiasbench.bench.store.sealing import is_intact
from support import RELEASED, estimates, hide, run, simulate, small_config

QUESTION = {"formula": "gold ~ x + C(author)", "labels": {"gold": "llm"}, "experts": [100], "repetitions": 4}
QUICK = {"jobs": 1, "tracking": False}


@pytest.fixture(autouse=True)
def quick_figures(monkeypatch):
    monkeypatch.setattr(figures, "draw_coefficients", lambda records, *_: records.to_csv().encode())
    monkeypatch.setattr(figures, "draw_curves", lambda *_: b"curves")


@pytest.fixture
def old():
    return Path(shutil.copytree(RELEASED / "results", "old"))


@pytest.fixture
def format_2():
    return Path(shutil.copytree(RELEASED / "results-format-2", "format-2"))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def zeroed(content, start, size):
    return content[:start] + bytes(len(content[start : start + size])) + content[start + size :]


def test_a_users_files_are_never_deleted_or_moved():
    mine = {"figures/coefficients-2024.png": b"1", "tasks/todo/list.parquet": b"2", "earlier/1/notes.txt": b"3"}
    for name, content in mine.items():
        Path("out", name).parent.mkdir(parents=True)
        Path("out", name).write_bytes(content)
    run(small_config(experiments=[{"expert-share": {"experts": [150, 300]}}]), out="out")
    run(small_config(seed=1), out="out")
    debiasbench.leaderboard("out")
    assert mine.items() <= contents(Path("out")).items()
    assert (len(list(Path("out/figures").iterdir())), len(list(Path("out/earlier/2/figures").iterdir()))) == (2, 2)


@pytest.mark.parametrize("marked", [False, True], ids=["new", "marked by version 0.1.0"])
def test_a_foreign_metrics_file_does_not_make_the_folder_ours(marked):
    (folder := Path("mine")).mkdir()
    pd.DataFrame({"accuracy": [0.9]}).to_parquet(folder / "metrics.parquet")
    (folder / "summary.csv").write_text("my own work")
    if marked:
        (folder / ".debiasbench").touch()
    before = sorted(folder.iterdir())
    with pytest.raises(InputError, match=r"already holds 'metrics\.parquet', 'summary\.csv'"):
        run(small_config(), out=folder)
    assert sorted(folder.iterdir()) == before
    (folder / "metrics.parquet").unlink()
    with pytest.raises(InputError, match=r"already holds 'summary\.csv'"):
        run(small_config(), out=folder)


def test_an_edited_page_is_kept_and_an_outdated_figure_of_ours_is_deleted():
    folder = run(small_config(experiments=[{"expert-share": {"experts": [150, 300]}}])).folder
    (folder / "summary.csv").write_text("my own work")
    results = read_results(folder)
    results.cases[0] = replace(
        results.cases[0], experiments={"expert-share": [GridPoint(150, 600)]}
    )  # which has no curve to draw
    results.write(folder)
    debiasbench.leaderboard(folder)
    assert contents(folder / "earlier" / "1") == {"summary.csv": b"my own work"}
    assert len(list((folder / "figures").iterdir())) == 1


def test_a_record_cannot_point_outside_its_folder():
    folder = run(small_config()).folder
    record = json.loads((folder / ".debiasbench").read_text())
    shutil.copy(folder / "summary.csv", "mine.csv")
    record["files"]["../../mine.csv"] = record["files"]["summary.csv"]
    (folder / ".debiasbench").write_text(json.dumps(record))
    debiasbench.leaderboard(folder)
    assert Path("mine.csv").exists()


def test_the_checksum_covers_every_byte():
    path = run(small_config(methods=[], repetitions=1)).folder / "estimates.parquet"
    content = path.read_bytes()
    assert is_intact(path)
    for place in [*range(0, len(content), 31), *range(len(content) - 8, len(content))]:
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        assert not is_intact(path)


@pytest.mark.parametrize("name", ["estimates.parquet", "metrics.parquet"])
def test_a_damaged_file_is_noticed_kept_and_made_again(name):
    sound = run(small_config())
    fits, path = estimates(sound), sound.folder / name
    path.write_bytes(damaged := zeroed(path.read_bytes(), 1500, 512))
    [problem] = debiasbench.verify(sound.folder, cells=0)
    assert f"{name} is damaged" in problem
    again = run(small_config())
    assert_frame_equal(estimates(again), fits)
    assert_frame_equal(again.to_frame(), sound.to_frame())
    assert (sound.folder / "earlier" / "1" / name).read_bytes() == damaged
    assert debiasbench.verify(sound.folder, cells=0) == []


def test_a_damaged_task_file_is_computed_again(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr("debiasbench.bench.runner.runner._ROWS_PER_TASK", 1)
        patch.setattr("debiasbench.bench.runner.runner._collect", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(small_config())
    path = min(Path("results/small/tasks").glob("*/*"))
    path.write_bytes(zeroed(path.read_bytes(), 500, 8))
    resumed = run(small_config())
    assert "30 fits, of which 25 are stored already" in capsys.readouterr().err
    assert_frame_equal(estimates(resumed), estimates(run(small_config(), out="fresh")))
    assert not Path("results/small/tasks").exists()


def test_a_released_folder_renders_verifies_and_merges(old):
    (old / "summary.csv").write_text("my own work")
    summary = debiasbench.leaderboard(old).summary
    assert summary["efficiency"].tolist() == pytest.approx(pd.read_csv(RELEASED / "results/summary.csv")["efficiency"])
    assert (old / "earlier/1/summary.csv").read_text() == "my own work"
    assert debiasbench.verify(old, cells=0) == []
    run(small_config(), out="new")
    merged = debiasbench.leaderboard(old, "new").summary
    assert len(merged) == 2 + 4
    assert debiasbench.verify("results/merged", cells=0) == []


def test_a_run_into_a_released_folder_loses_nothing_and_trusts_nothing(old, capsys):
    before = contents(old)
    (old / "figures" / "coefficients-2024.png").write_text("mine")
    debiasbench.compare(RELEASED / "simulated.csv", methods=["ppi"], out=old, **QUESTION, **QUICK)
    assert "estimates.parquet has no checksum, so its fits are not used" in capsys.readouterr().err
    assert contents(old / "earlier" / "1") == before
    assert (old / "figures" / "coefficients-2024.png").read_text() == "mine"
    assert read_results(old / "earlier" / "1").name == "simulated"


def test_damage_to_released_metrics_is_refused_or_changes_no_number(old):
    path, sound, refused = old / "metrics.parquet", read_results(old), 0
    content = path.read_bytes()
    for start in range(0, 4000, 97):  # the numbers, which come before the footer
        path.write_bytes(zeroed(content, start, 8))
        try:
            read = read_results(old)
        except InputError:
            refused += 1
        else:
            assert_frame_equal(read.summary(), sound.summary(), rtol=1e-4)
            assert_frame_equal(read.coefficients(), sound.coefficients(), rtol=1e-4)
    assert refused > 10


def test_a_folder_of_format_2_renders_the_same_tables_and_merges_with_a_new_run_on_its_draws(format_2):
    before = contents(format_2)
    debiasbench.leaderboard(format_2)
    for name in "summary.csv", "coefficients.csv", "run.json":
        assert (format_2 / name).read_bytes() == before[name]
    assert not (format_2 / "earlier").exists()

    table = pd.read_csv(RELEASED / "simulated.csv")
    debiasbench.compare(table, methods=["ppi++"], intervals="published", out="new", **QUESTION, **QUICK)
    merged = debiasbench.leaderboard(format_2, "new").summary
    assert merged.groupby("intervals")["method"].agg(list).to_dict() == {
        "guarded": ["expert-only", "ppi"],
        "published": ["expert-only", "ppi", "ppi++"],
    }
    assert debiasbench.verify("results/merged", cells=0) == []


def test_a_merge_says_that_earlier_guarded_intervals_are_not_like_for_like(format_2, capsys):
    debiasbench.compare(pd.read_csv(RELEASED / "simulated.csv"), methods=["ppi++"], out="new", **QUESTION, **QUICK)
    debiasbench.leaderboard("new", "new", out="same")
    assert "not ranked like for like" not in capsys.readouterr().err
    debiasbench.leaderboard(format_2, "new")
    assert "not ranked like for like" in capsys.readouterr().err


def test_a_folder_of_format_2_verifies_but_for_its_guarded_intervals(format_2, capsys):
    debiasbench.leaderboard(format_2)
    problems = debiasbench.verify(format_2, cells=2, data=RELEASED / "simulated.csv")
    assert "Computed 4 cell(s) again" in capsys.readouterr().err
    assert len(problems) == 2
    assert all("guarded intervals" in problem and "other values for coverage, width" in problem for problem in problems)


def test_a_compare_folder_verifies_from_anywhere(monkeypatch, tmp_path, capsys):
    (table := hide(simulate(), ["logit"], 300)).to_csv("posts.csv")
    question = {"labels": {"logit": "logit_llm"}, "methods": ["ppi"], "repetitions": 3}
    folder = debiasbench.compare("posts.csv", "logit ~ x + group", **question, **QUICK).folder.resolve()
    monkeypatch.chdir(folder)
    assert debiasbench.verify(folder) == []
    assert "Computed 2 cell(s) again" in capsys.readouterr().err
    (tmp_path / "posts.csv").rename("moved.csv")
    assert debiasbench.verify(folder) == []
    assert "Give it with --data" in capsys.readouterr().err
    assert debiasbench.verify(folder, data="moved.csv") == []
    assert len(debiasbench.verify(folder, data=table.assign(x=-table["x"]))) == 2


def test_results_of_several_data_sets_verify_after_rendering_again():
    folder = run(small_config(datasets=[{"simulated": {"sweep": {"rows": [500]}}}, "simulated"], repetitions=2)).folder
    debiasbench.leaderboard(folder)
    assert debiasbench.verify(folder, cells=0) == []
