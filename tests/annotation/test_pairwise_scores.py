"""Pairwise scores for trials."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from annotation_server import serve
from debiasbench import InputError, annotate
from debiasbench.annotation.answers import Reply
from debiasbench.annotation.pairs import draw_pairs, predicted_strata
from debiasbench.annotation.pairwise import Comparisons
from support import cli

TRIAL = {"qualities": {"old": "people is older"}, "outcome": "y", "treatment": "z", "model": "m"}


@pytest.fixture
def table():
    return pd.DataFrame(
        {"age": [30, 50, 40, 20, 60, 70, 35], "town": list("aaabbbc"), "z": [0, 1] * 3 + [0], "y": range(901, 908)}
    )


@pytest.fixture
def judge():
    def script(prompt):
        first, second = map(int, re.findall(r"\d+", prompt))
        return "A" if (first > second) == ("older" in prompt) else "B"

    with serve(script) as server:
        yield server


def test_the_score_is_the_share_of_wins_within_a_stratum(table, judge):
    table.to_csv("trial.csv", index=False)
    options = f"--endpoint {judge.url} --model m --outcome y --treatment z --strata town --all-pairs --out out.csv"
    qualities = "--quality", "old=is older, you think", "--quality", "young=is younger"
    cli("annotate", "trial.csv", "--prompt", "aged {age}", *qualities, *options.split())
    scored = pd.read_csv("out.csv")
    assert list(scored["old"]) == [0, 1, 0.5, 0, 0.5, 1, 0.5]
    assert list(scored["young"]) == list(1 - scored["old"])
    shown = Counter(tuple(re.findall(r"\d+", prompt)) for prompt in judge.prompts)
    assert len(shown) == 12
    record = json.loads(Path("out.csv.provenance.json").read_text())
    assert (record["qualities"]["young"], record["strata"], record["seed"]) == ("is younger", "town", 0)
    assert all(shown[second, first] == 2 for first, second in shown)


def test_default_prompts_do_not_depend_on_outcome_or_treatment(table, judge):
    first = annotate(table, "aged {age}", endpoint=judge.url, pairs=2, **TRIAL)
    asked = len(judge.requests)
    second = annotate(table.assign(y=-table["y"], z=1 - table["z"]), "aged {age}", endpoint=judge.url, pairs=2, **TRIAL)
    assert len(judge.requests) == asked == 7 * 2 * 2
    assert list(first["old"]) == list(second["old"])


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("{age} {y}", {}, "rest on 'y'"),
        ("{age} {z}", {}, "rest on 'z'"),
        ("{age}", {"strata": "y"}, "rest on 'y'"),
        ("{age}", {"group_size": 2, "covariates": ["z"]}, "rest on 'z'"),
        ("{age}", {"treatment": None}, "Name --outcome and --treatment"),
        ("{age}", {"outcome": "Y1"}, "Unknown column"),
        ("{age}", {"strata": "age"}, "No stratum holds two"),
        ("{age}", {"group_size": 2}, "Too few units"),
        ("{age}", {"strata": "town", "group_size": 2}, "not both"),
        ("{age}", {"qualities": {"town": "is older"}}, "already has 'town'"),
    ],
)
def test_leaks_and_bad_designs_are_refused_before_any_call(table, judge, prompt, options, message):
    with pytest.raises(InputError, match=message):
        annotate(table, prompt, endpoint=judge.url, **TRIAL | options)
    assert not judge.requests


@pytest.mark.parametrize(
    ("replies", "share"),
    [
        ([Reply("A"), Reply("B")], 1),
        ([Reply("A"), Reply("A")], 0.5),
        ([Reply("A", 0.6), Reply("A", 0.9)], 0),
        ([Reply("neither", 0.9), Reply("B", 0.6)], 1),
        ([None, None], 0.5),
    ],
)
def test_a_preference_for_one_position_wins_nothing(replies, share):
    comparisons = Comparisons({"score": "is better"}, ["x", "y"], np.array([[0, 1]]))
    assert list(comparisons.tabulate(replies)["score"]) == [share, 1 - share]


def test_sampled_pairs_are_distinct_balanced_and_within_strata():
    strata = np.repeat([0, 1, 2], [50, 8, 4])
    pairs = draw_pairs(strata, 3, np.random.default_rng(0))
    assert len(set(map(frozenset, pairs.tolist()))) == len(pairs)
    assert (strata[pairs[:, 0]] == strata[pairs[:, 1]]).all()
    assert list(np.bincount(pairs.ravel())) == [6] * 58 + [3] * 4


def test_predicted_strata_are_alike_and_no_unit_chooses_its_own():
    rng = np.random.default_rng(0)
    covariates = pd.DataFrame({"x": rng.normal(size=200), "town": rng.choice(list("abc"), 200)})
    outcome = covariates["x"].to_numpy() + rng.normal(scale=0.3, size=200)
    changed = np.r_[100, outcome[1:]]
    before, after = (predicted_strata(covariates, y, 10, np.random.default_rng(1)) for y in (outcome, changed))
    assert set(np.bincount(before)) == {10}
    assert covariates["x"].groupby(before).std().mean() < 0.6
    assert list(before == before[0]) == list(after == after[0])
    assert list(before) != list(after)
