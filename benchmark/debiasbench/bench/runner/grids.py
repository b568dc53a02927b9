"""The two experiments, as grids of sample sizes."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from debiasbench.bench.store.records import GridPoint
from debiasbench.core.adapters.adapter import Validated

Count = Annotated[int, Field(ge=1, strict=False)]
Share = Annotated[float, Field(gt=0, le=1)]

MAX_POINTS = 100


class Experiment(Validated):
    name: ClassVar[str]

    experts: tuple[Count, ...] = Field((), max_length=MAX_POINTS)
    shares: tuple[Share, ...] = Field((), max_length=MAX_POINTS)  # expert sizes as shares of the data set
    points: int = Field(10, ge=2, le=MAX_POINTS)
    designs: tuple[Any, ...] = Field((), max_length=MAX_POINTS)  # its own samplers, in place of the config's
    without: tuple[str, ...] = ()  # the names of methods that sit it out
    ranked: bool = True  # False if its grid points are shown but set no rank

    @field_validator("experts", mode="before")
    @classmethod
    def _are_counts(cls, experts: Any) -> Any:
        if isinstance(experts, list | tuple) and any(isinstance(n, float) and 0 < n < 1 for n in experts):
            raise ValueError("these are counts; write proportions under 'shares'")
        return experts

    def expert_sizes(self, rows: int) -> list[int]:
        """The sizes asked for, as listed, whether or not they fit."""
        return list(dict.fromkeys([*self.experts, *(max(1, round(share * rows)) for share in self.shares)]))

    @abstractmethod
    def cells(self, rows: int) -> list[GridPoint]:
        """The grid points that fit a data set of this size."""

    def _log_spaced(self, low: float, high: int) -> list[int]:
        return sorted({max(1, round(size)) for size in np.geomspace(low, high, self.points).tolist()})


class ExpertShare(Experiment):
    """Keep every row, and vary how many of them experts label."""

    name = "expert-share"

    def cells(self, rows: int) -> list[GridPoint]:
        sizes = self.expert_sizes(rows) or self._log_spaced(min(200, rows / 4), rows)
        return [GridPoint(n, rows) for n in sorted(sizes) if n <= rows]


class LLMSize(Experiment):
    """Keep the number of expert labels, and vary how many rows the LLM labels."""

    name = "llm-size"

    totals: tuple[Count, ...] = Field((), max_length=MAX_POINTS)
    max_total: Count = 10_000

    def cells(self, rows: int) -> list[GridPoint]:
        largest = rows if self.totals else min(rows, self.max_total)
        return [
            GridPoint(n, total)
            for n in sorted(self.expert_sizes(rows)) or (200, 1_000, 5_000)
            if n < largest
            for total in sorted(set(self.totals)) or self._log_spaced(n, largest)
            if n <= total <= rows
        ]


EXPERIMENTS: dict[str, type[Experiment]] = {kind.name: kind for kind in (ExpertShare, LLMSize)}
