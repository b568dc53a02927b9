"""The values that people pass to a command from Python."""

import numpy as np
import pandas as pd
import pytest

import debiasbench
from debiasbench import InputError
from support import hide, simulate

TABLE = hide(simulate(500), ["logit"], 200)


def estimate(formula="logit ~ x", **keywords):
    keywords = {"labels": {"logit": "logit_llm"}, "methods": "ppi"} | keywords
    return debiasbench.estimate(TABLE, formula, **keywords).to_frame()


@pytest.mark.parametrize("values", [np.array([-1.0, 1.0]), pd.Series([-1, 1]), pd.Index([-1, 1]), {1, -1}])
def test_arrays_and_sets_stand_for_lists(values):
    expected = estimate(quantity="predictions", at={"x": [-1, 1]})
    pd.testing.assert_frame_equal(estimate(quantity="predictions", at={"x": values}, seed=np.int64(0)), expected)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"weights": ""}, "--weights needs the name of a column"),
        ({"probability": " "}, "--probability needs the name of a column"),
        ({"probability": 0.25}, r"--probability: .* \(got 0.25\)"),
        ({"labels": "logit=logit_llm"}, "In Python, write labels={"),
        ({"quantity": "predictions", "at": {"x": []}}, "--at needs a value"),
    ],
)
def test_a_wrong_value_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        estimate(**keywords)


def test_the_spline_that_a_refusal_recommends_can_be_fitted():
    spline = "cr(x, df=4, constraints='center')"
    with pytest.raises(InputError) as refusal:
        estimate("logit ~ ns(x, 4)")
    assert spline in str(refusal.value)
    assert estimate(f"logit ~ {spline}")["term"].nunique() == 5


def test_checking_nothing_does_not_pass():
    with pytest.raises(InputError, match="Name an adapter"):
        debiasbench.check()
