"""The data that ship with the package: `sentiment`, and the scores for `recidivism`."""

import numpy as np
import pandas as pd
import pytest

from debiasbench import Dataset, encode
from debiasbench.bench.runner.reference import fit_reference
from debiasbench.core.adapters.registry import BUILTIN
from support import registry

DATA = BUILTIN / "datasets" / "data"


@pytest.fixture
def population(monkeypatch):
    monkeypatch.setenv("DEBIASBENCH_DATA", "no-such-mirror")  # any download would now fail
    return registry().create(Dataset, "sentiment", {}).load()


def test_it_is_small_complete_and_holds_no_texts(population):
    table = population.table
    assert (DATA / "sentiment.csv.gz").stat().st_size < 300_000
    assert list(table["domain"].value_counts()) == [2_000] * 4
    assert table.notna().all(axis=None)
    assert not table.duplicated(["domain", "id"]).any()
    assert list(table.select_dtypes(exclude="number")) == ["domain", "id"]
    assert table["id"].str.fullmatch(r"[\d_]+").all()


def test_every_slope_is_well_determined(population):
    reference = fit_reference(encode(population))
    assert np.abs(reference.coefficients / reference.std_errors)[1:].min() > 3


def test_the_annotators_beat_chance_and_are_more_often_right_when_confident(population):
    table = population.table
    assert len(population.annotators) == 3
    assert "model-labelled" in population.provenance.annotators
    for annotator in population.annotators:
        is_right, confidence = table[annotator.name] == table["positive"], table[annotator.confidence]
        assert confidence.between(0.5, 1).all()
        assert 0.6 < is_right.mean() < is_right[confidence > confidence.median()].mean()


def test_recidivism_has_one_share_of_wins_for_each_defendant():
    scores = pd.read_csv(DATA / "recidivism-scores.csv")
    assert scores.shape == (1_003, 1)
    assert scores.iloc[:, 0].between(0, 1).all()
    assert scores.iloc[:, 0].mean() == pytest.approx(0.5)
