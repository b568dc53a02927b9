"""A user's own table as a data set: its files are read, and become a checked population."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.registry import Registry, builtin_registry
from debiasbench.core.errors import InputError
from debiasbench.core.progress import step
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.reader import Chooser, Source, read_table
from debiasbench.questions.columns import Resolution, resolve
from debiasbench.questions.expert_labels import Documents
from debiasbench.questions.joined_tables import check_join_order, header_of_all, needed_part, read_joined
from debiasbench.questions.labelling.folder import LabellingFolder
from debiasbench.questions.labelling.record import RoundRecord
from debiasbench.questions.option_rules import as_recorded, check_options
from debiasbench.questions.options import TableOptions
from debiasbench.questions.plausibility import check_header_rows
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.preparation import checked_population
from debiasbench.questions.randomness import check_design, check_random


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
        options: TableOptions = self
        recorded = []  # The columns that a labelling folder compares with its record.
        if self._record:
            settings = self._record.settings
            options = as_recorded(options, settings)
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

        table = self._read_main(choose, lambda chosen: [name for name in resolutions[-1].codes if name in chosen])
        if table.empty:
            raise InputError("The table has no rows.")
        check_header_rows(table)
        step("Checking the table")
        resolution = resolutions[-1]
        columns = header_of_all(list(table), others)
        others = {file: needed_part(other, columns, resolution) for file, other in others.items()}
        options = resolution.options
        check_join_order(table, others, options)
        coders = {name: options.coders.get(name, (name,)) for name in resolution.labels}
        return resolution, Documents.gather(table.copy(deep=False), others, coders, options, self.folder)

    def _read_main(self, choose: Chooser, codes: Chooser) -> pd.DataFrame:
        return read_table(self.path, choose, codes=codes, sheet=self.sheet, split=self.split, encoding=self.encoding)

    def check(self, sample: Sample) -> None:
        """Refuse expert rows that do not fit the declared design."""
        if self._record and not self._record.settings.has_pilot:
            return  # Every row is known to be drawn as the record says.
        check_design(sample)
        if not self.assume_random:
            check_random(sample)

    def checks(self, sample: Sample) -> list[str]:
        """In words, the checks that a sample has passed once it is loaded, and those that were skipped."""
        checks = {
            "random": "The expert rows' answers, covariates and places in the table fit the declared design.",
            "clean": "No expert label looks like a typo or a placeholder, and the annotators use the experts' scale.",
            "perfect": "No annotator's column looks overwritten with the experts' labels.",
        }
        if self._record:
            checks["random"] = (
                "Every drawn row has a label, no other row has one, and the table is as it was at the draw."
            )
        if sample.is_fully_labelled:
            del checks["random"]
        return [
            f"Not checked, because of --assume-{key}: {text}" if getattr(self, f"assume_{key}") else text
            for key, text in checks.items()
        ]
