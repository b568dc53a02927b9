"""Trials whose data are not public: their owners' file if there is one, else a simulated stand-in."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Dataset, Population, Provenance
from debiasbench.core.errors import InputError, unknown
from debiasbench.core.records.question import Annotator
from debiasbench.inputs.reader import read_table
from debiasbench.questions.table import UserTable


class PrivateTrial(Dataset):
    """A trial that reads its owner's file from `path`, and is simulated without one."""

    required: ClassVar[tuple[str, ...]]  # Our names for the columns that the file must have.
    score_sets: ClassVar[Mapping[str, tuple[str, ...]]]  # Each is used if the file has its columns.

    path: Path | None = None
    columns: dict[str, str] = {}  # The file's name for each of ours, where it differs.

    @abstractmethod
    def stand_in(self, rng: np.random.Generator) -> pd.DataFrame:
        """Simulated rows of the published size and design."""

    @property
    def variant(self) -> str:
        """Where the owner keeps the file, and what its columns are called, is no part of a result's name."""
        return self.model_copy(update={"path": None, "columns": {}}).variant if self.path else super().variant

    def read(self) -> pd.DataFrame:
        """The table, under our column names."""
        ours = dict.fromkeys(chain(self.required, *self.score_sets.values()))
        for name in self.columns:
            if name not in ours:
                raise unknown(f"key in the 'columns' of {self.name}:", name, ours)
        if not self.path:
            return self.stand_in(np.random.default_rng(0))
        our_names = {self.columns.get(name, name): name for name in ours}

        def choose(columns: list[str]) -> list[str]:
            for column, name in our_names.items():
                if column not in columns and (name in self.required or name in self.columns):
                    raise InputError(f"{unknown('column', column, columns)} Map it as 'columns: {{{name}: YOURS}}'.")
            return [column for column in our_names if column in columns]

        return read_table(self.path, choose).rename(columns=our_names)

    def population(self, table: pd.DataFrame, **question: Any) -> Population:
        """The trial on this table, with an annotator for each set of scores that it has."""
        sets = {name: scores for name, scores in self.score_sets.items() if set(scores) <= set(table)}
        scores = tuple(dict.fromkeys(chain(*sets.values())))
        loaded = UserTable(path=table, treatment="treatment", scores=scores, **question).load()
        origin = "the owner's file" if self.path else "a simulated stand-in for data that are not public"
        return replace(
            loaded,
            annotators=[Annotator(name, scores=scores) for name, scores in sets.items()],
            provenance=Provenance(gold=origin, annotators=origin, licence="", simulated=not self.path),
        )
