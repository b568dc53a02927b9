"""A study as one table, with its gold and its probabilities, and the options that put the same question to it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.core.adapters.registry import Registry
from debiasbench.core.notes import spell
from debiasbench.core.records.labels import NOT_CODABLE
from debiasbench.core.records.ratings import UNNAMED, Ratings
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells, meaning
from debiasbench.inputs.ids import ids_of
from debiasbench.inputs.reader import read_table
from debiasbench.inputs.value_labels import coded_as, match_codings
from debiasbench.questions.columns import Resolution
from debiasbench.questions.documents import TIE, counted, differing_rows, labels_by_row, level_of_measurement
from debiasbench.questions.expert_labels import Documents
from debiasbench.questions.labelling.record import NEVER
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.scheme import Scheme
from debiasbench.questions.table import UserTable

# These options say where a study's parts are, which are all in an archive.
_SOURCES = dict.fromkeys(["labelling", "coder_names", "join", "sheet", "split", "encoding"])


@dataclass
class Archive:
    table: pd.DataFrame  # One row for each document.
    options: dict[str, Any]  # Those that differ from the study's own. None leaves one out.
    n_left_out: int = 0  # The rows that had no chance of a label, if the question would not drop them by itself.

    def add(self, name: str, values: Any, replacing: Collection[str | None] = ()) -> str:
        """Add a column, and return its name. That has a number if it is taken, unless it is one of `replacing`."""
        taken = {str(column).casefold() for column in self.table if column not in replacing}
        names = (name if number == 1 else f"{name}_{number}" for number in count(1))
        free = next(candidate for candidate in names if candidate.casefold() not in taken)
        self.table[free] = values
        return free


class TableToArchive(UserTable):
    def archive(self, population: TablePopulation, sample: Sample, registry: Registry, keep: list[str]) -> Archive:
        """`population` and `sample` are what an analysis made of this table, with the further columns `keep`."""
        resolution, documents = self._read_documents(registry, keep)
        whole = read_table(self.path, sheet=self.sheet, split=self.split, encoding=self._encoding)
        read = documents.table.copy(deep=False)
        match_codings(read, resolution.options.labels, resolution.quantities)
        options = _SOURCES | {"id": resolution.options.id, "cluster": resolution.options.cluster}
        archive = Archive(_by_document(whole, read, resolution), options)
        if documents.ratings:
            archive.options |= {"coders": {}, "classes": {}, "scale": {}}
        for name, ratings in documents.ratings.items():
            cells = coded_as(read, ratings.cells, resolution.options.labels.get(name, ()))
            is_mean = level_of_measurement(name, population, sample) == "interval"
            _add_label(archive, replace(ratings, cells=cells), is_mean, resolution)
        if self.reference is None:
            archive.options["reference"] = ",".join(_references(documents, sample)) or None
        self._add_draw(archive, population, sample, documents)
        return archive

    def _add_draw(self, archive: Archive, population: TablePopulation, sample: Sample, documents: Documents) -> None:
        """Add the probabilities that the analysis used, each label's round, and any strata that a folder drew."""
        probabilities = np.full(len(archive.table), np.nan)
        is_labelled = Cells.read(documents.table[population.question.labels[0]]).filled
        rounds = np.where(is_labelled, 1, NEVER)
        recorded = None
        if self._record:
            assert documents.places is not None
            recorded = self._record.at(documents.places)
            probabilities = recorded["probability"].to_numpy(copy=True)
            rounds = recorded["round"].to_numpy()
        elif self.probability and population.probability:
            probabilities = Cells.read(documents.table[population.probability]).numbers
        if population.probability:
            probabilities[population.kept] = Cells.read(population.table[population.probability]).numbers
        else:
            probabilities[population.kept] = sample.n_expert / sample.n_total
        column = archive.add("probability", probabilities, [None if self._record else population.probability])
        archive.add("round", pd.Series(rounds, dtype="Int64").mask(rounds == NEVER))
        if recorded is None:
            return

        # The folder's record has shown how the rows were drawn, so no test of that is left to fail by chance.
        archive.options |= {"probability": population.probability and column, "strata": None, "assume_random": True}
        if population.strata:
            stratum = archive.add("stratum", recorded["stratum"].to_numpy())
            archive.options |= {"probability": None, "strata": [stratum]}
        if any(cause.endswith("at the first draw") for cause in population.dropped):
            archive.n_left_out = int(np.isnan(probabilities).sum())
            archive.table = archive.table[~np.isnan(probabilities)]


def _references(documents: Documents, sample: Sample) -> Iterator[str]:
    """Name the first class of each label that was a factor, since as text its classes are in alphabetical order."""
    for name, label in sample.labels.items():
        is_factor = name in documents.table and documents.table[name].dtype == "category"
        is_rating = sample.design.model.outcome == "ordered" and name in sample.design.outcome.labels
        if is_factor and label.classes and not is_rating:
            yield f"{name}={label.class_names[0]}"


def _by_document(whole: pd.DataFrame, read: pd.DataFrame, resolution: Resolution) -> pd.DataFrame:
    """Return the table as it stands, but with the columns as they were `read` where more than it went into them."""
    options = resolution.options
    is_merged = len(whole) > len(read)
    if is_merged:  # A column that differs within a document, such as the coder's name, is about one of its labels.
        ids = ids_of(whole[options.id]).to_numpy()
        n_values = whole.astype("string").groupby(ids).nunique().max()
        whole = whole.loc[:, (n_values <= 1).to_numpy()].groupby(ids, sort=False).first()
    table = whole.reset_index(drop=True)
    if is_merged or options.join or read.attrs:  # Value labels are in `attrs`.
        table[list(read)] = read.reset_index(drop=True)
    table.attrs = {}
    return table


def _add_label(archive: Archive, ratings: Ratings, is_mean: bool, resolution: Resolution) -> None:
    """Add a label's gold, and a column for each coder if some document has several. Declare its scheme."""
    name = str(ratings.cells.name)
    gold = counted(ratings, has_classes=not is_mean)
    texts = labels_by_row(gold)
    differing = differing_rows(gold)
    if is_mean:
        means = pd.Series(Cells.read(gold.cells).numbers).groupby(gold.rows).mean()
        differing = differing[means[differing].notna()]
        texts[differing] = means[differing].map(spell)
    else:
        texts[differing] = TIE + texts[differing]
    archive.table[name] = _column(texts, len(archive.table))

    first = ratings.where(~ratings.is_final)
    if np.bincount(first.rows).max(initial=0) > 1:
        turns = pd.Series(first.rows).groupby([first.rows, first.coders]).cumcount() + 1
        coders = np.where((first.coders == UNNAMED) | (turns > 1), first.coders + turns.astype(str), first.coders)
        sources = resolution.options.coders.get(name, ())
        archive.options["coders"][name] = [
            archive.add(
                coder if coder in sources else f"{name}_{coder}",
                _column(labels_by_row(first.where(coders == coder)), len(archive.table)),
                [coder] if coder in sources else [],
            )
            for coder in dict.fromkeys(coders)
        ]

    scheme = Scheme.of(resolution.options, name)
    cells = Cells.read(ratings.cells)
    classes = list(scheme.classes)
    if not classes and ratings.cells.dtype == "category":  # A text file would lose a factor's order.
        classes = [text for text in cells.names if text.casefold() != NOT_CODABLE]
    if scheme.scale:
        archive.options["scale"][name] = scheme.scale
    if is_mean and scheme.classes:  # A mean lies between the points of its scale.
        archive.options["scale"].setdefault(name, (np.nanmin(cells.numbers), np.nanmax(cells.numbers)))
        classes = [text for text in classes if not isinstance(meaning(text), float)]
    if classes and "," not in "".join(classes):  # A shell could not give such a class.
        archive.options["classes"][name] = classes


def _column(texts: pd.Series, n_rows: int) -> pd.Series:
    """Return a column with these texts at their positions, as numbers if they all are."""
    column = texts.reindex(range(n_rows)).astype("string")
    cells = Cells.read(column)
    if (cells.words | (column.notna() & ~cells.filled)).any():
        return column
    return pd.Series(cells.numbers).convert_dtypes()
