"""The record of a round: every row's probability so far, and what the table held when it was drawn."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Ints
from debiasbench.inputs.cells import Cells

FORMAT = 2
BEFORE = 0  # The round of a row that had its label before the first round.
NEVER = -1  # The round of a row that has not been drawn.
SAME_ROWS = "same rows"  # The design of a round that asks for a further label, and draws no row.
UNCOVERED = 1e-12  # It stands for the probability of a row that is newer than every round, where zero would divide.

_KEY = b"debiasbench"  # The settings are JSON under this key of the Parquet file's metadata.

Digest = Sequence[Any]  # A checksum of a column's words and empty cells, a weighted sum of its numbers, and their norm.


@dataclass(frozen=True)
class DrawSettings:
    """How the rounds so far were drawn. The fields' names are part of the stored format."""

    id: str | None  # The column of ids. Without one, a row's id is its number.
    designs: list[str]  # One for each round.
    seeds: list[int]
    coders: list[list[str]]  # For each round, those who got a sheet. None is named if there was one sheet for all.
    overlaps: list[float]  # For each round, the share of its rows that all of its coders got.
    kind: Literal["equal", "strata", "unequal"]  # Of the probabilities over all rounds.
    has_pilot: bool  # Whether the table had labels before the first round.
    earlier: list[str]  # The columns that gave those labels their probabilities or strata.
    cluster: str | None  # The column whose whole clusters were drawn.
    lacking: list[str]  # The columns for lack of which some rows could not be drawn.
    classes: dict[str, list[str]]  # Each label's choices in the sheets.
    scales: dict[str, list[float]]  # The lowest and the highest value of each label that was given a scale.
    ordered: list[str]  # The labels whose classes were given in an order of their own.
    digests: dict[str, Digest]  # Of the columns that the draws depended on.
    shown: dict[str, Digest]  # Of the columns that coders saw, on the drawn rows.


@dataclass(frozen=True)
class RoundRecord:
    """The state of a labelling folder after one round. It covers all rounds up to its own."""

    settings: DrawSettings
    rows: pd.DataFrame  # Each row's id, round, probability (NaN if it could not be drawn) and stratum.

    @property
    def number(self) -> int:
        return len(self.settings.designs)

    @property
    def name(self) -> str:
        return f"round-{self.number}.record.parquet"

    @classmethod
    def read(cls, path: Path) -> "RoundRecord":
        import pyarrow.parquet as pq

        try:
            stored = pq.read_table(path, page_checksum_verification=True)
            settings = json.loads(stored.schema.metadata[_KEY])
            version = settings.pop("format")
            if version == 1:
                settings = _from_format_1(settings)
            if version in (1, FORMAT):
                return cls(DrawSettings(**settings), stored.to_pandas()[["id", "round", "probability", "stratum"]])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged, and only it has the rows' probabilities. Restore it.") from error
        raise InputError(f"{path} has format {version}, but this version reads format {FORMAT}. Upgrade debiasbench.")

    def at(self, places: Ints) -> pd.DataFrame:
        """Return the round, probability and stratum at these places. One beyond the record is a new row's."""
        new_row = pd.DataFrame({"round": [NEVER], "probability": [UNCOVERED], "stratum": [0]})
        rows = pd.concat([self.rows.drop(columns="id"), new_row])
        return rows.iloc[np.minimum(places, len(self.rows))]

    def with_new_rows(self, ids: pd.Series) -> pd.DataFrame:
        """Return the rows of a table whose ids start with the recorded ones. The others have no probability yet."""
        rows = self.at(np.arange(len(ids))).reset_index(drop=True)
        rows.loc[len(self.rows) :, "probability"] = np.nan
        rows.insert(0, "id", ids.array)
        return rows

    def content(self) -> bytes:
        """Return the bytes of its Parquet file."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        settings = json.dumps({"format": FORMAT, **asdict(self.settings)})
        table = pa.Table.from_pandas(self.rows, preserve_index=False).replace_schema_metadata({_KEY: settings})
        file = BytesIO()
        pq.write_table(table, file, write_page_checksum=True)
        return file.getvalue()


def _from_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one sheet in each round, and no scales."""
    designs = settings["designs"]
    return settings | {"coders": [[] for _ in designs], "overlaps": [1.0] * len(designs), "scales": {}}


def digest(column: pd.Series) -> Digest:
    """Summarise what the cells mean, so that the result is the same in any file format.

    Words are hashed exactly. Numbers are summed with a different weight on each row, since a format may round them.
    """
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(float, na_value=np.nan)
        word_codes = np.zeros(0)
        words = []
    else:
        cells = Cells.read(column)
        numbers = cells.numbers
        word_codes, distinct = pd.factorize(cells.codes[cells.words])
        words = [str(cells.meanings[code]) for code in distinct]
    is_number = np.isfinite(numbers)
    exact = np.packbits(is_number).tobytes() + word_codes.astype("<i8").tobytes() + json.dumps(words).encode()

    numbers = np.where(is_number, numbers, 0).clip(-1e150, 1e150)
    weights = 1 + np.arange(len(numbers)) * (np.sqrt(5) - 1) / 2 % 1  # Multiples of the golden ratio never repeat.
    return hashlib.sha256(exact).hexdigest(), float(weights @ numbers), float(np.linalg.norm(numbers))


def has_digest(column: pd.Series, recorded: Digest) -> bool:
    """Whether a column still holds what it held, but for the last digits of its numbers."""
    checksum, total, _ = digest(column)
    recorded_checksum, recorded_total, norm = recorded
    return bool(checksum == recorded_checksum and abs(total - recorded_total) <= 3e-7 * norm)
