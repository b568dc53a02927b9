"""The labels' probabilities under a made-up language model, which needs no torch."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from debiasbench import InputError
from debiasbench.annotation.local.spellings import LabelSpellings

WORDS = ["<unk>", "yes", "Yes", "no", "way", "**"]
TOKENIZER = SimpleNamespace(
    unk_token_id=0,
    encode=lambda text, **_: [WORDS.index(word) if word in WORDS else 0 for word in re.findall(r"\w+|\*\*", text)],
)
NEXT = np.random.default_rng(0).dirichlet(np.full(len(WORDS), 5), len(WORDS))  # Each token's successors.


def predict(prompts, reply):
    return NEXT[[[prompt[-1], *reply] for prompt in prompts]]


def chance(prompt, *replies):
    """The probability that the reply to a one-token prompt begins with any of these, in bold or not."""
    total = 0
    for reply in [*replies, *(f"** {reply}" for reply in replies)]:
        tokens = [*prompt, *TOKENIZER.encode(reply)]
        total += NEXT[tokens[:-1], tokens[1:]].prod()
    return total


def test_a_label_has_the_probability_of_its_spellings_less_that_of_longer_labels():
    prompts = [(1,), (4,)]
    found = LabelSpellings(["yes", "no", "no way"], TOKENIZER).label_probabilities(prompts, predict)
    expected = [[chance(p, "yes", "Yes"), chance(p, "no") - chance(p, "no way"), chance(p, "no way")] for p in prompts]
    np.testing.assert_allclose(found, expected)


def test_a_spelling_whose_start_is_negligible_gets_no_pass():
    passes = []

    def sure_of_yes(prompts, reply):
        passes.append(reply)
        return np.tile([0, 1, 0, 1e-5, 0, 1e-5], (len(prompts), len(reply) + 1, 1))

    found = LabelSpellings(["yes", "no way"], TOKENIZER).label_probabilities([(1,)], sure_of_yes)
    assert (passes, found.tolist()) == ([()], [[1, 0]])


@pytest.mark.parametrize("labels", [["yes", "perhaps"], ["no way", "no-way"]])
def test_labels_that_the_vocabulary_lacks_or_confuses_are_refused(labels):
    with pytest.raises(InputError, match="cannot spell"):
        LabelSpellings(labels, TOKENIZER)
