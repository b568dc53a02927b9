"""The experts' scheme: what they may write for a label, as far as the options or a labelling folder declare it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.notes import note, series, spell
from debiasbench.core.records.arrays import Bools, Floats
from debiasbench.core.records.labels import NOT_CODABLE, UNCLASSIFIED, Meaning
from debiasbench.inputs.cells import MAY_BE_ANSWERS, Cells, as_value, keeping, meaning, value_of
from debiasbench.questions.formula.conditions import blank_words
from debiasbench.questions.options import EVERY_LABEL, TableOptions

NEGLIGIBLE = 0.01  # So small a share of the labels does not move the answer.
_MOST_LISTED = 200  # cells of one label


@dataclass(frozen=True)
class Scheme:
    classes: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None
    missing: tuple[str, ...] = ()
    recode: Mapping[str, str] = field(default_factory=dict)
    named: tuple[Meaning, ...] = ()  # The words such as N/A that --subset names, which makes them answers.

    @classmethod
    def of(cls, options: TableOptions, label: str) -> Self:
        """What is declared for this very label comes before what is declared for every label."""
        classes = {name.casefold(): tuple(map(spell, given)) for name, given in options.classes.items()}
        scales = {name.casefold(): ends for name, ends in options.scale.items()}
        key = label.casefold() if label.casefold() in classes | scales else EVERY_LABEL
        named = tuple(map(value_of, blank_words(options.subset or "")))
        return cls(classes.get(key, ()), scales.get(key), options.missing, options.recode, named)

    @property
    def is_declared(self) -> bool:
        return bool(self.classes or self.scale)

    @property
    def text(self) -> str:
        """The declared scheme in words."""
        parts = [f"the scale from {self.scale[0]:g} to {self.scale[1]:g}"] if self.scale else []
        if self.classes:
            parts.append(f"the classes {', '.join(map(repr, self.classes))}")
        return " and ".join(parts)

    @property
    def numbers(self) -> Floats:
        """The ends of the scale, and the classes that are numbers."""
        values = map(meaning, self.recoded_classes)
        return np.array([*(self.scale or ()), *(value for value in values if isinstance(value, float))])

    @property
    def recoded_classes(self) -> list[str]:
        """The declared classes, in their order, once --recode has merged or renamed them."""
        declared = pd.Series(list(map(as_value, self.classes)), dtype=object)
        return [name for name in self._recoded(declared, is_quiet=True).unique() if meaning(name) != NOT_CODABLE]

    def read(self, cells: pd.Series) -> pd.Series:
        """Return an expert's column, in which a cell is filled only if it holds a label.

        Nothing is refused here, so that one message can name the bad cells of every file.
        """
        kept = {*map(value_of, (*self.classes, *self.recode)), *self.named, *_possible_answers(cells, self.is_declared)}
        cells = keeping(cells, kept)
        if self.missing:
            is_missing = Cells.read(cells).positions_in(list(map(value_of, self.missing))) >= 0
            cells = cells.mask(is_missing)
            if isinstance(cells.dtype, pd.CategoricalDtype):
                levels = [level for level in cells.cat.categories if value_of(level) in map(value_of, self.missing)]
                cells = cells.cat.remove_categories(levels)
        return self._recoded(cells)

    def _recoded(self, column: pd.Series, is_quiet: bool = False) -> pd.Series:
        """Apply --recode, which may be meant for the annotators alone. It never takes a label away."""
        targets: dict[Meaning | None, str] = {
            value_of(source): as_value(target)
            for source, target in self.recode.items()
            if target and meaning(target) not in (UNCLASSIFIED, meaning(source))
        }
        if not targets:
            return column
        cells = Cells.read(column)
        present = set(cells.meanings) - {NOT_CODABLE}
        results = set(map(meaning, targets.values()))

        # Under 1=0,2=1, a 1 may be in either coding. So numbers are mapped only where all are in the former.
        is_in_former = present <= set(map(value_of, self.recode)) and not present <= results
        if not (is_in_former or results.isdisjoint(targets)):
            targets = {
                source: target
                for source, target in targets.items()
                if isinstance(source, str) and source not in results
            }
        changed = cells.positions_in(list(targets)) >= 0
        if not changed.any():
            return column
        if not is_quiet:
            note(f"--recode changes {changed.sum():,} of the experts' cells in {column.name!r}.")
        return cells.rewritten(list(map(targets.get, cells.meanings, cells.texts)))

    def holds(self, cells: Cells) -> Bools:
        """Mark the cells that are empty or on the declared scheme."""
        allowed = [*map(meaning, self.recoded_classes), *map(value_of, self.classes), NOT_CODABLE]
        is_held = ~cells.filled | (cells.positions_in(allowed) >= 0)
        if self.scale:
            is_held |= (self.scale[0] <= cells.numbers) & (cells.numbers <= self.scale[1])
        return is_held

    def ordered(self, column: pd.Series) -> pd.Series:
        """Return the column as a factor whose levels are in the declared order."""
        levels = Cells.read(pd.Series(list(map(as_value, (*self.recoded_classes, NOT_CODABLE))), dtype=object))
        in_order = [levels.texts[code] for code in pd.unique(levels.codes)]
        codes = Cells.read(column).positions_in(list(map(meaning, in_order)))
        factor = pd.Categorical.from_codes(codes, in_order).remove_unused_categories()
        return pd.Series(factor, column.index, name=column.name)


def check_schemes(given: Mapping[str, pd.Series], options: TableOptions) -> None:
    """Refuse, in one message, every cell that is not on its label's declared scheme."""
    problems = []
    for name, column in given.items():
        scheme = Scheme.of(options, name)
        if not scheme.is_declared:
            continue
        cells = Cells.read(column)
        is_off = ~scheme.holds(cells)
        if is_off.any():
            places = whereabouts(cells, is_off, _MOST_LISTED)
            problems.append(f"{name!r} has {scheme.text}, but experts wrote {places}.")
    if problems:
        recorded = " The labelling folder's scheme holds unless you give one." if options.labelling else ""
        raise InputError(
            f"{' '.join(problems)} Correct a slip, or map it with --recode CELL=CLASS. Give --missing CELL if it means "
            f"'unlabelled'. If it is a label, give the whole scheme with --classes or --scale.{recorded}"
        )


def whereabouts(cells: Cells, rows: Bools, most: int) -> str:
    """List each value that these rows hold, with the places of about `most` cells in all."""
    codes = pd.Series(cells.codes[rows], cells.column.index[rows])
    counts = codes.value_counts()
    names = cells.names
    unit = cells.column.index.name or "row"
    most_each = most if len(codes) <= most else max(most // len(counts), 3)
    parts = []
    for code, count in counts.head(most).items():
        by_file = defaultdict(list)
        for place in codes.index[codes == code][:most_each]:
            row, of, file = str(place).partition(" of ")  # as in "2 of round-1.xlsx"
            by_file[of + file].append(row)
        places = [f"{unit}{'s' if found[1:] else ''} {', '.join(found)}{file}" for file, found in by_file.items()]
        more = [f"{count - most_each:,} more"] if count > most_each else []
        parts.append(f"{names[code][:60]!r} in {series(places + more)}")
    if len(counts) > most:
        parts.append(f"and {len(counts) - most:,} other values")
    return "; ".join(parts)


def _possible_answers(column: pd.Series, is_declared: bool) -> list[Meaning]:
    """Return the words such as N/A that a column holds, unless they are how it writes "unlabelled".

    Such a word is that if it outnumbers the labels and fills a fifth of the column. So is NA where no cell is blank,
    as in a file that R wrote. Without a scheme, so is one that is too rare to move the answer.
    """
    if pd.api.types.is_numeric_dtype(column):
        return []
    typed = Cells.read(keeping(column, MAY_BE_ANSWERS))
    found = zip(typed.meanings, typed.counts, strict=True)
    counts: dict[Meaning, int] = {value: count for value, count in found if value in MAY_BE_ANSWERS}
    n_labels = typed.filled.sum() - sum(counts.values())
    if typed.filled.all():
        counts.pop(value_of("NA"), None)
    fewest = 0 if is_declared else NEGLIGIBLE * n_labels
    n_rare = sum(count for count in counts.values() if count <= fewest)
    if n_rare:
        note(f"In {column.name!r}, N/A or the like is read as 'unlabelled' in {n_rare:,} of the experts' cells.")
    return [value for value, count in counts.items() if fewest < count <= max(n_labels, len(column) / 5)]
