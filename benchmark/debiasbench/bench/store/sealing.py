"""Parquet files that carry their format version, and a checksum of every one of their bytes.

Parquet's own checksums leave out the footer and the page headers. Ours is a value in the footer: a mark, followed by
the SHA-256 of all the bytes before and after that digest.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from debiasbench.core.errors import InputError

FORMAT_VERSION = 2
UNREADABLE = pa.ArrowException, OSError, ValueError, KeyError, TypeError  # what reading a damaged file may raise
_MARK = b"debiasbench-sha256:"
_DIGITS = 64
_CHUNK = 2**20


class DamageError(InputError):
    """Stored results are not, or may not be, as they were written."""


@contextmanager
def sealed_writer(path: Path, schema: pa.Schema, compression: str = "snappy", **stamp: object) -> Iterator[Any]:
    """Yield a Parquet writer, and seal its file when the block ends. `read_stamp` returns the keywords."""
    text = json.dumps({"format": FORMAT_VERSION, "sealed": True, **stamp})
    lists = [f"{field.name}.list.element" for field in schema if pa.types.is_list(field.type)]
    with pq.ParquetWriter(
        path,
        schema.with_metadata({"debiasbench": text}),
        compression=compression,
        use_dictionary=not lists,
        use_byte_stream_split=lists,  # Lists of floats compress far better this way.
    ) as writer:
        yield writer
        writer.add_key_value_metadata({"checksum": _MARK + b"0" * _DIGITS})
    with path.open("r+b") as file:
        file.write(_seek_digest(file))


def write_sealed(path: Path, table: pa.Table, compression: str = "snappy", **stamp: object) -> None:
    with sealed_writer(path, table.schema, compression, **stamp) as writer:
        writer.write_table(table)


def is_intact(path: Path) -> bool:
    """Return whether the file has a checksum, and matches it."""
    try:
        with path.open("rb") as file:
            expected = _seek_digest(file)
            return file.read(_DIGITS) == expected
    except (OSError, ValueError):
        return False


def read_stamp(path: Path) -> dict[str, Any] | None:
    """Return what we wrote about a file, or None if it is not ours or its footer is damaged."""
    try:
        with pq.ParquetFile(path) as file:
            text = file.metadata.metadata[b"debiasbench"]
            second_copy = file.schema_arrow.metadata[b"debiasbench"]
            return json.loads(text) if text == second_copy else None
    except UNREADABLE:
        return None


def _seek_digest(file: BinaryIO) -> bytes:
    """Move to where the file's digest belongs, and return what it should be."""
    footer_end = file.seek(-8, os.SEEK_END)  # A Parquet file ends with its footer's length and four letters.
    footer_start = file.seek(footer_end - int.from_bytes(file.read(4), "little"))
    place = footer_start + file.read().rindex(_MARK) + len(_MARK)

    digest = hashlib.sha256()
    file.seek(0)
    for position in range(0, place, _CHUNK):
        digest.update(file.read(min(_CHUNK, place - position)))
    file.seek(place + _DIGITS)
    digest.update(file.read())
    file.seek(place)
    return digest.hexdigest().encode()
