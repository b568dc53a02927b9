"""The adapter for a data set, and the population that it loads."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.records.labels import Label
from debiasbench.core.records.question import Annotator, Question
from debiasbench.core.records.ratings import Ratings
from debiasbench.core.records.sample import Sample


@dataclass(frozen=True)
class Provenance:
    gold: str  # who labelled it
    annotators: str  # whose predictions these are
    licence: str = "none stated"
    simulated: bool = False


@dataclass(frozen=True)
class Population:
    """A table with gold on every row. A method is right when it recovers the fit on all of them.

    Where the truth is known, `truth` holds the terms to score, and `regenerate` makes a fresh table
    for each repetition.
    """

    table: pd.DataFrame
    question: Question
    annotators: Sequence[Annotator]
    provenance: Provenance
    truth: Mapping[str, float] | None = None
    regenerate: Callable[[np.random.Generator], pd.DataFrame] | None = None
    probability: str | None = None  # the column with each row's probability of being labelled
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows left out for a missing value, by column
    strata: str | None = None  # the column with each row's stratum, if a fixed number of rows was labelled in each
    drawn: str = ""  # how the expert rows were drawn, in words, if not uniformly
    checks: Sequence[str] = ()  # in words, those that a user's table has passed
    ratings: Mapping[str, Ratings] = field(default_factory=dict)  # if coders may be several; they replace the column
    schemes: Mapping[str, Label] = field(default_factory=dict)  # for the labels with classes that no expert gave


class Dataset(Adapter):
    kind = "data set"

    @abstractmethod
    def load(self) -> Population: ...

    def check(self, sample: Sample) -> None:
        """Refuse what shows to be wrong only once the table is encoded."""

    @property
    def title(self) -> str:
        return self.name
