"""The record of a round: every row's probability so far, and what the table held when it was drawn."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.inputs.cells import Cells

FORMAT = 1
BEFORE, NEVER = 0, -1  # the round of a row that had its label before the first, and of one that was not drawn

_NAME = re.compile(r"round-(\d+)\.record\.parquet")
_KEY = b"debiasbench"

Digest = Sequence[Any]  # a checksum of a column's words and empty cells, a weighted sum of its numbers, and their norm


@dataclass(frozen=True)
class DrawSettings:
    id: str | None  # the column of ids; without one, a row's id is its number
    designs: list[str]  # one for each round
    seeds: list[int]
    kind: Literal["equal", "strata", "unequal"]  # of the probabilities over all rounds
    has_pilot: bool  # whether the table had labels before the first round
    earlier: list[str]  # the columns that gave those their probabilities or strata
    cluster: str | None  # the column whose whole clusters were drawn
    lacking: list[str]  # the columns for lack of which some rows could not be drawn
    classes: dict[str, list[str]]  # each label's choices in the sheets
    ordered: list[str]  # the labels whose classes were given in an order of their own
    digests: dict[str, Digest]  # of the columns that the draws depended on
    shown: dict[str, Digest]  # digests of the columns that coders saw, on the drawn rows


@dataclass(frozen=True)
class RoundRecord:
    settings: DrawSettings
    rows: pd.DataFrame  # id, round, probability (NaN if it could not be drawn) and stratum

    @property
    def number(self) -> int:
        return len(self.settings.designs)

    @property
    def name(self) -> str:
        return f"round-{self.number}.record.parquet"

    @classmethod
    def latest(cls, folder: Path) -> "RoundRecord | None":
        """Each record holds all rounds up to its own."""
        import pyarrow.parquet as pq

        found = {int(match[1]): path for path in folder.glob("*") if (match := _NAME.fullmatch(path.name))}
        if not found:
            return None
        path = found[max(found)]
        try:
            stored = pq.read_table(path, page_checksum_verification=True)
            settings = json.loads(stored.schema.metadata[_KEY])
            if (version := settings.pop("format")) == FORMAT:
                return cls(DrawSettings(**settings), stored.to_pandas()[["id", "round", "probability", "stratum"]])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged, and only it has the rows' probabilities. Restore it.") from error
        raise InputError(f"{path} has format {version}, but this version reads format {FORMAT}. Upgrade debiasbench.")

    def content(self) -> bytes:
        import pyarrow as pa
        import pyarrow.parquet as pq

        stamp, stream = {_KEY: json.dumps({"format": FORMAT, **asdict(self.settings)})}, pa.BufferOutputStream()
        table = pa.Table.from_pandas(self.rows, preserve_index=False).replace_schema_metadata(stamp)
        pq.write_table(table, stream, write_page_checksum=True)
        return stream.getvalue().to_pybytes()


def digest(column: pd.Series) -> Digest:
    """Of what the cells mean, so that it is the same in any file format."""
    if pd.api.types.is_numeric_dtype(column):
        numbers, words, names = column.to_numpy(float, na_value=np.nan), np.zeros(0), []
    else:
        cells = Cells.read(column)
        numbers, (words, seen) = cells.numbers, pd.factorize(cells.codes[cells.words])
        names = [str(cells.meanings[code]) for code in seen]
    is_number = np.isfinite(numbers)
    text = np.packbits(is_number).tobytes() + words.astype("<i8").tobytes() + json.dumps(names).encode()
    numbers = np.where(is_number, numbers, 0).clip(-1e150, 1e150)
    weights = 1 + np.arange(len(numbers)) * (np.sqrt(5) - 1) / 2 % 1  # no two rows have the same
    return hashlib.sha256(text).hexdigest(), float(weights @ numbers), float(np.linalg.norm(numbers))


def is_same(first: Digest, second: Digest) -> bool:
    """A format may round the numbers' last digits."""
    return bool(first[0] == second[0] and abs(first[1] - second[1]) <= 3e-7 * second[2])
