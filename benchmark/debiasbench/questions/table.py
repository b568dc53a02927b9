"""A user's own table as a data set: its files are read, and become a checked population."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.registry import Registry, builtin_registry
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.core.errors import InputError
from debiasbench.core.progress import step
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.reader import Chooser, Source, read_table
from debiasbench.questions.columns import Resolution, resolve
from debiasbench.questions.drawn_rows import check_groups, check_joined_rows
from debiasbench.questions.expert_labels import Documents
from debiasbench.questions.joined_tables import (
    check_join_order,
    header_of_all,
    needed_part,
    read_joined,
    those_that_add,
)
from debiasbench.questions.labelling.filled_sheets import encoding_of
from debiasbench.questions.labelling.folder import LabellingFolder
from debiasbench.questions.labelling.record import UNCOVERED, RoundRecord
from debiasbench.questions.option_rules import as_recorded, check_options
from debiasbench.questions.options import TableOptions
from debiasbench.questions.plausibility import check_header_rows, check_sums
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.preparation import checked_population
from debiasbench.questions.randomness import check_design, check_random
from debiasbench.questions.scheme import Scheme

# A table up to this size is read with the columns that the question does not name.
_MOST_ROWS = 100_000
_MOST_BYTES = 10_000_000
_MOST_COLUMNS = 100


class UserTable(TableOptions, Dataset):
    """Your own table, with its formula and labels."""

    name = "table"
    needs_every_class: ClassVar[bool] = True  # A regression has no coefficient for a class that no expert gave.
    is_to_be_labelled: ClassVar[bool] = False  # If so, neither the labels' columns nor a round need exist yet.

    path: Any  # A file, a Hugging Face data set or a DataFrame.

    @classmethod
    def of(cls, data: Source, options: TableOptions) -> Self:
        """The table with those of a command's options that are about it."""
        given = {name: value for name, value in options if name in cls.model_fields}
        return cls(path=data, **given)

    @property
    def title(self) -> str:
        return Path(self.path).stem if isinstance(self.path, str | Path) else self.name

    @property
    def variant(self) -> str:
        return ""

    @property
    def _record(self) -> RoundRecord | None:
        return self.folder.record if self.folder else None

    @property
    def _options(self) -> TableOptions:
        return as_recorded(self, self._record.settings) if self._record else self

    def scheme_of(self, label: str) -> Scheme:
        """What the options or the labelling folder declare of a label."""
        return Scheme.of(self._options, label)

    @property
    def _encoding(self) -> str | None:
        """With a labelling folder, --encoding may be meant for the sheets alone."""
        return encoding_of(self.path, self.encoding) if self.labelling else self.encoding

    @cached_property
    def folder(self) -> LabellingFolder | None:
        """The labelling folder, if one is named."""
        if not self.labelling:
            return None
        folder = LabellingFolder.open(Path(self.labelling).expanduser(), self.path)
        has_round_sheet = any(sheet.stem.startswith("round-") for sheet in folder.sheets)
        if not folder.record and (has_round_sheet or not self.is_to_be_labelled):
            raise InputError(
                f"{folder.path} has no record of a round, such as round-1.record.parquet, which holds the rows' "
                "probabilities. Check the path, or draw the rows with plan --select."
            )
        return folder

    def load(self, registry: Registry | None = None, keep: Sequence[str] = ()) -> TablePopulation:
        """`registry` knows any model from a plug-in, and `keep` names further columns to read."""
        resolution, documents = self._read_documents(registry or builtin_registry(), keep)
        return checked_population(resolution, documents, self.folder, self.needs_every_class)

    def _read_documents(self, registry: Registry, keep: Sequence[str]) -> tuple[Resolution, Documents]:
        """Resolve the question against the files' headers, and read the columns that it needs."""
        options = self._options
        recorded = []  # The columns that a labelling folder compares with its record.
        if self._record:
            settings = self._record.settings
            recorded = [*settings.digests, *settings.shown]
        check_options(options)
        if options.model:
            options = options.model_copy(update={"model": registry.resolve(Model, options.model)})

        others = read_joined(options, self.path, [*keep, *recorded])
        may_lack_labels = self.is_to_be_labelled or bool(self.labelling)
        resolutions: list[Resolution] = []  # A reader may try several rows as the header. The last one holds.

        def choose(header: list[str]) -> list[str]:
            resolutions.append(resolve(options, header_of_all(header, others), keep, recorded, may_lack_labels))
            return [name for name in resolutions[-1].to_read if name in header]

        def codes(chosen: list[str]) -> list[str]:
            return [name for name in resolutions[-1].codes if name in chosen]

        table, spare = self._read_with_spare(choose, codes)
        if table.empty:
            raise InputError("The table has no rows.")
        check_header_rows(table)
        check_sums(table)
        step("Checking the table")
        resolution = resolutions[-1]
        columns = header_of_all(list(table), others)
        others = {file: needed_part(other, columns, resolution) for file, other in others.items()}
        options = resolution.options
        check_join_order(table, others, options)
        coders = {name: options.coders.get(name, (name,)) for name in resolution.labels}
        others = those_that_add(others, resolution.labels)
        documents = Documents.gather(table.copy(deep=False), others, coders, options, self.folder)
        if not (self.assume_random or self.labelling):
            _check_drawn_rows(resolution, documents, others, spare)
        return resolution, documents

    def _read_with_spare(self, choose: Chooser, codes: Chooser) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the chosen columns and, where they cost little, the others, which may show groups of expert rows."""
        spare: list[str] = []

        def choose_all(header: list[str]) -> list[str]:
            chosen = choose(header)
            spare[:] = [name for name in header[:_MOST_COLUMNS] if name not in chosen and header.count(name) == 1]
            return chosen + spare

        if not (self.assume_random or self.labelling) and _is_small(self.path):
            try:
                table = self._read_main(choose_all, lambda chosen: codes(chosen) + spare)
            except InputError:
                if not spare:  # Otherwise the fault may be in a column that nobody asked for.
                    raise
            else:
                is_spare = table.columns.isin(spare)
                return table.loc[:, ~is_spare], table.loc[:, is_spare]
        table = self._read_main(choose, codes)
        return table, table[[]]

    def _read_main(self, choose: Chooser, codes: Chooser) -> pd.DataFrame:
        return read_table(self.path, choose, codes=codes, sheet=self.sheet, split=self.split, encoding=self._encoding)

    def check(self, sample: Sample) -> None:
        """Refuse expert rows that do not fit the declared design."""
        n_uncovered = int((sample.probabilities == UNCOVERED).sum())
        if n_uncovered:
            raise InputError(
                f"{n_uncovered:,} rows had no chance of a label, since every round in {self.labelling} was drawn "
                "within a subset. Give that --subset, or cover those rows with a round of plan --select."
            )
        if self._record and not self._record.settings.has_pilot:
            return  # Every row is known to be drawn as the record says.
        check_design(sample)
        if not self.assume_random:
            check_random(sample)

    def checks(self, sample: Sample) -> list[str]:
        """In words, the checks that a sample has passed once it is loaded, and those that were skipped."""
        checks = {}  # Each with the flag that skips it.
        if self._record:
            checks["Every drawn row has a label, no other row has one, and the table is as it was at the draw."] = ""
        if not sample.is_fully_labelled and (not self._record or self._record.settings.has_pilot):
            checks["The expert rows' answers, covariates and places in the table fit the declared design."] = "random"
        for label in self.labels:
            scheme = self.scheme_of(label)
            if scheme.is_declared:
                checks[f"Every label in {label!r} is on the declared scheme: {scheme.text}."] = ""
            else:
                text = f"{label!r} has no declared scheme. A search for marks and codes among its labels found none."
                checks[text] = "clean"
        if self.labels:
            checks["No sheet's labels fit the answers for neighbouring rows clearly better than their own."] = "clean"
            fits = [found.accuracy or found.correlation or 0 for found in agreements(sample)]
            if self.assume_perfect or max(fits, default=0) < 1 - 1e-9:  # Few rows cannot tell luck from a copy.
                checks["No annotator's column is a copy of the experts' labels."] = "perfect"
        return [
            f"Not checked, because of --assume-{flag}: {text}" if flag and getattr(self, f"assume_{flag}") else text
            for text, flag in checks.items()
        ]


def _is_small(source: object) -> bool:
    if isinstance(source, str | Path):
        file = Path(source).expanduser()
        with suppress(OSError):  # The reader says what is wrong with the path.
            return file.is_file() and file.stat().st_size <= _MOST_BYTES
    return isinstance(source, pd.DataFrame) and len(source) <= _MOST_ROWS


def _check_drawn_rows(
    resolution: Resolution, documents: Documents, others: dict[str, pd.DataFrame], spare: pd.DataFrame
) -> None:
    """Without a labelling folder's record, only the files can show how the expert rows were drawn."""
    options = resolution.options
    table = documents.table
    label = resolution.labels[0]
    if label not in table:
        return
    experts = {*resolution.labels, *options.coder_columns}
    if documents.ids is not None:
        sheets = {name: other for name, other in others.items() if experts.intersection(other)}
        check_joined_rows(table, documents.ids, label, sheets)
    groupings = table.drop(columns=list(experts), errors="ignore")
    if len(spare) == len(table):
        groupings = pd.concat([groupings, spare], axis="columns")
    check_groups(groupings, Cells.read(table[label]), resolution.covariates + options.annotator_columns, options)
