"""The fits of one data set over a range of repetitions, as arrays and as rows of estimates.parquet."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from debiasbench.bench.runner.cases import Case
from debiasbench.bench.store.records import FAULTS
from debiasbench.core.records.arrays import Bools, Floats, Ints

VALUES = "estimate", "std_error", "ci_low", "ci_high"


@dataclass(frozen=True)
class Fits:
    """Arrays are indexed by arm, cell and repetition."""

    repetitions: range
    values: Floats  # (VALUES, arm, cell, repetition, term); NaN for a failure
    seconds: Floats  # NaN where the fit has not been made
    failures: NDArray[np.object_]

    @classmethod
    def empty(cls, case: Case, repetitions: range) -> "Fits":
        shape = len(case.arms), len(case.cells), len(repetitions)
        values = np.full((len(VALUES), *shape, len(case.reference.terms)), np.nan)
        return cls(repetitions, values, np.full(shape, np.nan), np.full(shape, None))

    @property
    def made(self) -> Bools:
        return ~np.isnan(self.seconds)

    @property
    def settled(self) -> Bools:
        """Made, and not worth another try."""
        settled, failed = self.made, self.failures.astype(bool)
        settled[failed] = [not failure.startswith(FAULTS) for failure in self.failures[failed]]
        return settled

    def to_table(self, case: Case) -> pa.Table:
        """One row per fit and term."""
        made, terms = self.made & case.planned[..., None], case.reference.terms
        arm, cell, repetition = (index.repeat(len(terms)) for index in np.nonzero(made))
        term = np.tile(np.arange(len(terms)), made.sum())
        sizes = np.array(case.cells)[cell]
        return pa.table(
            {
                "dataset": pa.repeat(case.dataset, len(arm)),
                "variant": pa.repeat(case.variant, len(arm)),
                "design": pa.array([a.design for a in case.arms]).take(arm),
                "annotator": pa.array([a.annotator for a in case.arms]).take(arm),
                "method": pa.array([a.method.title for a in case.arms]).take(arm),
                "n_expert": sizes[:, 0],
                "n_total": sizes[:, 1],
                "repetition": repetition + self.repetitions.start,
                "term": pa.array(terms).take(term),
                **{name: values[made].ravel() for name, values in zip(VALUES, self.values, strict=True)},
                "reference": case.reference.values[term],
                "reference_se": case.reference.std_errors[term],
                "failure": pa.array(self.failures[made].repeat(len(terms)), pa.string()),
                "seconds": self.seconds[made].repeat(len(terms)),
                "key": pa.array([a.key for a in case.arms]).take(arm),
                "intervals": pa.array([a.intervals for a in case.arms]).take(arm),
            }
        )

    def fill(self, case: Case, table: pa.Table) -> None:
        """Take in the stored rows that belong here. A later row replaces an earlier, but a fault replaces no result."""

        def position(column: pa.ChunkedArray, among: object) -> Ints:
            return pc.index_in(column, pa.array(among)).fill_null(-1).to_numpy()

        is_fault = pc.match_substring_regex(table["failure"], f"^({'|'.join(FAULTS)})").fill_null(False)
        table = pa.concat_tables([table.filter(is_fault), table.filter(pc.invert(is_fault))])
        sizes = pc.add(pc.shift_left(table["n_expert"], 32), table["n_total"])
        index = np.array(
            [
                position(table["key"], [arm.key for arm in case.arms]),
                position(sizes, [(n << 32) + total for n, total in case.cells]),
                position(table["repetition"], list(self.repetitions)),
                position(table["term"], case.reference.terms),
            ]
        )
        belongs = (index >= 0).all(axis=0)
        arm, cell, repetition, term = index[:, belongs]
        for name, values in zip(VALUES, self.values, strict=True):
            values[arm, cell, repetition, term] = table[name].to_numpy()[belongs]
        self.seconds[arm, cell, repetition] = table["seconds"].to_numpy()[belongs]
        self.failures[arm, cell, repetition] = table["failure"].to_numpy()[belongs]
