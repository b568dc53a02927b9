"""Adapters' options as text: `name:key=value,…`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import debiasbench
from debiasbench import InputError, Sampler
from debiasbench.core.adapters.registry import split_entry
from support import hide, sampler, simulate


@pytest.mark.parametrize(
    "term",
    [
        "C(party, Treatment('a'))[T.b]",
        "C(party, Treatment('a)'))[T.b]",
        "C(party, levels=['a', 'b'])[T.b]:x",
        "bs(x, df=3)[1]",
        "I(x + d >= 1)[T.True]",
        "age[T.(30, 50]]",
        "age[T.[30, 50)]",
        "age[T.65+]",
        "sub[T.a=b, c=d]",
        "name[T.O'Brien]",
        "[deleted]:x",
    ],
)
def test_a_term_is_written_as_results_name_it(term):
    title = f"optimal:term={term}+x+{term},whole_clusters=True"
    found = sampler(title)
    assert (found.term, found.whole_clusters, found.title) == ((term, "x", term), True, title)


class Various(Sampler):
    name = "various"

    words: tuple[str, ...]
    word: str | None = "usual"
    names: dict[str, str] = {}
    numbers: tuple[float, ...] = (1.0,)


TEXT = st.text("ax1 ,+=:()[]{}'\"`\\\n", max_size=8) | st.just("null")


@settings(max_examples=500)
@given(
    st.lists(TEXT, max_size=3), st.none() | TEXT, st.dictionaries(TEXT, TEXT, max_size=2), st.lists(st.floats(0, 1e20))
)
def test_a_title_reads_back_as_the_same_adapter(words, word, names, numbers):
    adapter = Various(words=words, word=word, names=names, numbers=numbers)
    assert Various.configure(split_entry(adapter.title)[1], "the test") == adapter


def test_a_list_with_commas_is_told_its_spelling():
    with pytest.raises(InputError, match=r"Join a list's items with \+"):
        sampler("optimal:term=x,d")
    assert sampler('optimal:term=["C++:x", "a, b:x"]').term == ("C++:x", "a, b:x")


def test_a_design_draws_for_a_term_with_a_comma():
    factor = "C(group, Treatment('b'))"
    question = {"formula": f"logit ~ x + {factor}", "labels": {"logit": "logit_llm"}, "select": 100}
    table = hide(simulate(), ["logit"], 200)
    by_design = debiasbench.plan(table, design=f"optimal:term={factor}[T.c]", **question)
    by_term = debiasbench.plan(table, design="optimal", terms=[f"{factor}[T.c]"], **question)
    assert by_design.selection.equals(by_term.selection)
