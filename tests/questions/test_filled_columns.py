"""Expert columns that hold more, or less, than the experts' labels. All tables are simulated."""

import numpy as np
import pandas as pd
import pytest

import debiasbench
from debiasbench import InputError
from support import flip, hide

LABELS = {"gold": "llm"}


def binary(rows=3000):
    rng = np.random.default_rng(0)
    gold = 1 * (rng.random(rows) < 0.4)
    return pd.DataFrame({"id": np.arange(rows), "gold": gold, "llm": flip(gold, 0.15, rng)})


def rated(rows=3000):
    rng = np.random.default_rng(0)
    gold = rng.integers(1, 6, rows)
    return pd.DataFrame({"id": np.arange(rows), "gold": gold, "llm": (gold + rng.integers(-1, 2, rows)).clip(1, 5)})


def mean(table, **options):
    found = debiasbench.estimate(table, "gold ~ 1", labels=LABELS, model="linear", **options)
    return found.reported.estimate.coefficients[0]


def test_a_filler_is_named_although_later_rows_are_blank():
    table = hide(rated(), ["gold"], 300)
    filled = table.assign(gold=table["gold"].mask(table["gold"].isna() & (table["id"] < 1500), 0))
    with pytest.raises(InputError, match="--missing 0"):
        mean(filled)
    assert mean(filled, missing=[0]) == mean(table)


def test_several_fillers_are_named_together():
    table = hide(rated(), ["gold"], 300)
    filled = table.assign(gold=table["gold"].fillna(-99 + table["id"] % 3))
    with pytest.raises(InputError, match=r"(--missing -9[789] ?){3}"):
        mean(filled)


def test_labels_that_were_filled_down_are_refused_but_a_sorted_table_is_not():
    with pytest.raises(InputError, match="filled down"):
        mean(hide(binary(), ["gold"], 300).ffill())
    assert mean(binary().sort_values("gold")) == pytest.approx(binary()["gold"].mean())


def test_labels_on_disagreements_alone_are_refused():
    table = hide(binary(), ["gold"], 400)
    with pytest.raises(InputError, match="wrote only where they disagreed"):
        mean(table.assign(gold=table["gold"].mask(table["gold"] == table["llm"])))


def test_a_remote_code_is_named_although_the_annotator_gives_it_too():
    table = rated()
    table.loc[table["id"] % 10 == 0, ["gold", "llm"]] = 99
    with pytest.raises(InputError, match="--missing 99"):
        mean(hide(table, ["gold"], 300))


def test_declared_clusters_cover_a_column_that_some_of_them_share():
    rng = np.random.default_rng(0)
    items = binary(750).assign(length=rng.integers(20, 2000, 750))
    table = hide(items, ["gold"], 100).loc[items.index.repeat(4)].reset_index(drop=True)
    assert mean(table, cluster="id") == mean(table.drop(columns="length"), cluster="id")


def test_joined_files_are_copies_or_named_coders_and_never_averaged_unnamed(tmp_path):
    table = hide(binary(), ["gold"], 300)
    coded = table.dropna()[["id", "gold"]]
    files = {name: tmp_path / f"{name}.csv" for name in ("first", "first (1)", "second")}
    for name, path in files.items():
        coded.assign(gold=coded["gold"] * (name != "second" or coded["id"] % 5 > 0)).to_csv(path, index=False)
    first, copy, second = files.values()

    def joined(*paths, **options):
        question = {"labels": LABELS, "model": "linear", "id": "id", "join": list(paths)}
        return debiasbench.estimate(table.drop(columns="gold"), "gold ~ 1", **question, **options)

    assert joined(first, copy).reported.estimate.coefficients[0] == mean(table)
    assert joined(first, copy).reliability == {}
    with pytest.raises(InputError, match=r"first\.csv.*second\.csv.*--coder"):
        joined(first, second)
    assert 0.5 < joined(first, second, coder_names=["first", "second"]).reliability["gold"] < 1


def test_a_rating_with_na_goes_from_its_first_sheets_to_an_archive(tmp_path):
    whole = rated(1000).assign(llm=lambda table: 20 * table["llm"])
    question = {"data": whole.drop(columns="gold"), "formula": "gold ~ 1", "labels": LABELS, "id": "id"}
    question["labelling"] = tmp_path / "labels"
    drawn = debiasbench.plan(**question, scale=(1, 5), classes=["N/A"], select=150, coder_names=["a", "b"])
    assert drawn.forecast["std_error"].item() < 0.15  # It is on the experts' scale, and not on the judge's.

    given = {}
    for coder, step in ("a", 8), ("b", 16):
        path = tmp_path / "labels" / f"round-1-{coder}.xlsx"
        ids = pd.read_excel(path, engine="openpyxl")["id"].sort_values()
        given[coder] = (
            (whole["gold"][ids] - (coder == "b") * (ids % 3 == 0).to_numpy()).clip(1).where(ids.to_numpy() % step > 0)
        )
        given[coder].astype(object).fillna("N/A").rename_axis("id").reset_index().to_excel(path, index=False)
    found = debiasbench.estimate(**question, subset="gold != 'N/A'", save_table=tmp_path / "archive.csv")

    means = pd.DataFrame(given).mean(axis="columns").dropna()
    weights = 1 / drawn.selection["probability"][means.index]
    assert found.fits[0].estimate.coefficients[0] == pytest.approx(np.average(means, weights=weights))
    assert 0.8 < found.reliability["gold"] < 1
    assert f"settle the {(given['a'].isna() & given['b'].notna()).sum()} unsettled" in " ".join(str(found).split())
    assert (tmp_path / "archive.csv").exists()
