"""The fits of one case over a range of repetitions, as arrays and as rows of estimates.parquet."""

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
    repetitions: range
    values: Floats  # (VALUES, contender, grid point, repetition, term); NaN for a failure
    seconds: Floats  # (contender, grid point, repetition); NaN where the fit has not been made
    failures: NDArray[np.object_]  # (contender, grid point, repetition); the reason, or None

    @classmethod
    def empty(cls, case: Case, repetitions: range) -> "Fits":
        shape = len(case.contenders), len(case.grid), len(repetitions)
        values = np.full((len(VALUES), *shape, len(case.reference.terms)), np.nan)
        return cls(repetitions, values, np.full(shape, np.nan), np.full(shape, None))

    @property
    def is_made(self) -> Bools:
        return ~np.isnan(self.seconds)

    @property
    def is_final(self) -> Bools:
        """Which fits are made and not worth another try, as one that ended in a fault is."""
        is_final = self.is_made
        has_failed = self.failures.astype(bool)
        is_final[has_failed] = [not failure.startswith(FAULTS) for failure in self.failures[has_failed]]
        return is_final

    def to_table(self, case: Case) -> pa.Table:
        """Return one row for each fit and term."""
        reference = case.reference
        is_stored = self.is_made & case.planned[..., None]
        index = np.nonzero(np.broadcast_to(is_stored[..., None], self.values.shape[1:]))
        contender, point, repetition, term = index
        sizes = np.array(case.grid)[point]
        of_contender = pa.Table.from_pylist([each.columns for each in case.contenders]).take(contender)
        return pa.table(
            {
                "dataset": pa.repeat(case.about.dataset, len(contender)),
                "variant": pa.repeat(case.about.variant, len(contender)),
                "design": of_contender["design"],
                "annotator": of_contender["annotator"],
                "method": of_contender["method"],
                "n_expert": sizes[:, 0],
                "n_total": sizes[:, 1],
                "repetition": repetition + self.repetitions.start,
                "term": pa.array(reference.terms).take(term),
                **{name: values[index] for name, values in zip(VALUES, self.values, strict=True)},
                "reference": reference.values[term],
                "reference_se": reference.std_errors[term],
                "failure": pa.array(self.failures[contender, point, repetition], pa.string()),
                "seconds": self.seconds[contender, point, repetition],
                "key": of_contender["key"],
                "intervals": of_contender["intervals"],
            }
        )

    def fill(self, case: Case, table: pa.Table) -> None:
        """Take in the stored rows that belong here. A later row replaces an earlier, but a fault replaces no result."""
        is_fault = pc.match_substring_regex(table["failure"], f"^({'|'.join(FAULTS)})").fill_null(False)
        table = pa.concat_tables([table.filter(is_fault), table.filter(pc.invert(is_fault))])
        sizes = pc.add(pc.shift_left(table["n_expert"], 32), table["n_total"])  # one number for each grid point
        index = np.array(
            [
                _positions(table["key"], [contender.key for contender in case.contenders]),
                _positions(sizes, [(n_expert << 32) + n_total for n_expert, n_total in case.grid]),
                _positions(table["repetition"], list(self.repetitions)),
                _positions(table["term"], case.reference.terms),
            ]
        )
        belongs = (index >= 0).all(axis=0)
        contender, point, repetition, term = index[:, belongs]
        for name, values in zip(VALUES, self.values, strict=True):
            values[contender, point, repetition, term] = table[name].to_numpy()[belongs]
        self.seconds[contender, point, repetition] = table["seconds"].to_numpy()[belongs]
        self.failures[contender, point, repetition] = table["failure"].to_numpy()[belongs]


def _positions(column: pa.ChunkedArray, among: object) -> Ints:
    """Return each value's position among others, or −1."""
    return pc.index_in(column, pa.array(among)).fill_null(-1).to_numpy()
