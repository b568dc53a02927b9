"""Simple counts that serve as covariates for short texts."""

from collections.abc import Iterable
from math import log

import pandas as pd

COUNT_TERMS = "words + capitals + mentions + hashtags"


def text_counts(texts: Iterable[str]) -> pd.DataFrame:
    """Return a column for each of `COUNT_TERMS`."""
    counts = [(len(text.split()), sum(map(str.isupper, text)), text.count("@"), text.count("#")) for text in texts]
    return pd.DataFrame(counts, columns=COUNT_TERMS.split(" + "))


def log_words(texts: Iterable[str]) -> list[float]:
    """Return the logarithm of each text's number of words. An empty text counts as one word."""
    return [log(max(len(text.split()), 1)) for text in texts]
