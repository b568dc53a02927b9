"""`plan --select`: the next rows to label, with the probabilities that `estimate` then needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.annotation.output import check_destination, joined, write_table
from debiasbench.concepts.dataset import Population
from debiasbench.concepts.sample import Sample
from debiasbench.concepts.sampler import Sampler
from debiasbench.defaults import NEXT_ROUND
from debiasbench.errors import FitError, InputError, listing
from debiasbench.experiments.draws import generator
from debiasbench.inputs.reader import Source, read_table
from debiasbench.notes import note
from debiasbench.registry import builtin_registry

TO_LABEL = "to_label"


def select_rows(
    data: Source,
    question: Mapping[str, Any],
    population: Population,
    pilot: Sample,
    size: int,
    seed: int,
    out: Path | None,
) -> pd.DataFrame:
    """The whole table with two more columns, written to `out` if that is given."""
    if not 0 < size <= (left := pilot.n_total - pilot.n_expert):
        raise InputError(f"--select must lie between 1 and the {left:,} unlabelled rows, not {size:,}.")
    if pilot.n_total != len(population.table):
        raise InputError("--select chooses rows, so it cannot be honoured where whole clusters were randomised.")
    if out:
        check_destination(out, data)
    try:
        sampler = builtin_registry().resolve(Sampler, NEXT_ROUND)
        selection = sampler.select(pilot, size, generator(seed, "select"), lambda rows: pilot.draw(None, rows))
    except FitError as failure:
        raise InputError(f"The pilot is too small to choose rows from ({failure}). Label more at random.") from failure
    rows, probabilities = np.setdiff1d(selection.rows, pilot.expert_rows), selection.probabilities

    table = read_table(
        data, sheet=question.get("sheet"), split=question.get("split"), encoding=question.get("encoding")
    )
    # A later wave gets columns of its own.
    suffix = next(
        s for s in ("", *(f"_{i}" for i in range(2, 99))) if not {TO_LABEL + s, f"probability{s}"} & set(table)
    )
    positions = np.arange(len(table))
    if len(table) != pilot.n_total:  # some rows were dropped for a missing covariate
        if not table.index.is_unique:
            raise InputError(f"Rows lacking {listing(population.dropped)} are dropped, which needs a unique index.")
        positions = table.index.get_indexer(population.table.index)
    chosen, probability = np.zeros(len(table), dtype=int), np.full(len(table), np.nan)
    chosen[positions[rows]], probability[positions] = 1, probabilities
    added = pd.DataFrame({TO_LABEL + suffix: chosen, f"probability{suffix}": probability})
    if out:
        write_table(table, added, out, overwrite=None)
        note(
            f"Wrote {out}. Have experts label all {len(rows):,} rows with {added.columns[0]} = 1, "
            f"then run estimate on it with --probability {added.columns[1]}."
        )
    return joined(table, added)
