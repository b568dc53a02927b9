"""The two experiments, as grids of sample sizes."""

import re
from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from debiasbench.bench.store.records import GridPoint
from debiasbench.core.adapters.adapter import Validated

RowCount = Annotated[int, Field(ge=1)]
Proportion = Annotated[float, Field(gt=0, le=1)]

MAX_SIZES = 100


class Experiment(Validated):
    """A grid of sample sizes, with the samplers and methods that run on it."""

    name: ClassVar[str]

    experts: tuple[RowCount, ...] = Field((), max_length=MAX_SIZES)
    shares: tuple[Proportion, ...] = Field((), max_length=MAX_SIZES)  # expert sizes as shares of the data set
    points: int = Field(10, ge=2, le=MAX_SIZES)
    designs: tuple[Any, ...] = Field((), max_length=MAX_SIZES)  # its samplers, in place of the config's
    without: tuple[str, ...] = ()  # the names of methods that sit it out
    ranked: bool = True  # False if its grid points are shown but set no rank

    @field_validator("experts", mode="before")
    @classmethod
    def _are_counts(cls, experts: Any) -> Any:
        if isinstance(experts, list | tuple) and any(re.fullmatch(r"0?\.\d+", str(size)) for size in experts):
            raise ValueError("these are counts; write proportions under 'shares'")
        return experts

    def expert_sizes(self, rows: int) -> list[int]:
        """Return the sizes asked for, as listed, whether or not they fit."""
        from_shares = [max(1, round(share * rows)) for share in self.shares]
        return list(dict.fromkeys([*self.experts, *from_shares]))

    @abstractmethod
    def grid(self, rows: int) -> list[GridPoint]:
        """Return the grid points that fit a data set of this size."""

    def _log_spaced(self, low: float, high: int) -> list[int]:
        return sorted({max(1, round(size)) for size in np.geomspace(low, high, self.points).tolist()})


class ExpertShare(Experiment):
    """Keep every row, and vary how many of them experts label."""

    name = "expert-share"

    def grid(self, rows: int) -> list[GridPoint]:
        sizes = self.expert_sizes(rows) or self._log_spaced(min(200, rows / 4), rows)
        return [GridPoint(n_expert, rows) for n_expert in sorted(sizes) if n_expert <= rows]


class LLMSize(Experiment):
    """Keep the number of expert labels, and vary how many rows the LLM labels."""

    name = "llm-size"

    totals: tuple[RowCount, ...] = Field((), max_length=MAX_SIZES)
    max_total: RowCount = 10_000

    def grid(self, rows: int) -> list[GridPoint]:
        largest = rows if self.totals else min(rows, self.max_total)
        points = []
        for n_expert in sorted(self.expert_sizes(rows)) or (200, 1_000, 5_000):
            if n_expert < largest:
                totals = sorted(set(self.totals)) or self._log_spaced(n_expert, largest)
                points += [GridPoint(n_expert, n_total) for n_total in totals if n_expert <= n_total <= rows]
        return points


EXPERIMENTS: dict[str, type[Experiment]] = {kind.name: kind for kind in (ExpertShare, LLMSize)}
