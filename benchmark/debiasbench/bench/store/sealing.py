"""Parquet files that carry their format version, and a checksum of every one of their bytes."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

FORMAT_VERSION = 2
# Parquet's own checksums leave out the footer and the page headers. Ours is a value in the footer: this mark,
# followed by the SHA-256 of all the bytes before and after that digest.
_MARK, _DIGITS = b"debiasbench-sha256:", 64
_CHUNK = 2**20
UNREADABLE = pa.ArrowException, OSError, ValueError, KeyError, TypeError


@contextmanager
def sealed_writer(path: Path, schema: pa.Schema, compression: str = "snappy", **stamp: object) -> Iterator[Any]:
    text = json.dumps({"format": FORMAT_VERSION, "sealed": True, **stamp}, default=str)
    lists = [f"{field.name}.list.element" for field in schema if pa.types.is_list(field.type)]
    packing = {"compression": compression, "use_dictionary": not lists, "use_byte_stream_split": lists}
    with pq.ParquetWriter(path, schema.with_metadata({"debiasbench": text}), **packing) as writer:
        yield writer
        writer.add_key_value_metadata({"checksum": _MARK + b"0" * _DIGITS})
    with path.open("r+b") as file:
        place, digest = _digest(file)
        file.seek(place)
        file.write(digest)


def write_sealed(path: Path, table: pa.Table, compression: str = "snappy", **stamp: object) -> None:
    with sealed_writer(path, table.schema, compression, **stamp) as writer:
        writer.write_table(table)


def is_intact(path: Path) -> bool:
    """Whether the file has a checksum, and matches it."""
    try:
        with path.open("rb") as file:
            place, digest = _digest(file)
            file.seek(place)
            return file.read(_DIGITS) == digest
    except (OSError, ValueError):
        return False


def read_stamp(path: Path) -> dict[str, Any] | None:
    """What we wrote about a file; None if it is not ours or its footer is damaged. Version 0.1.0 sealed none."""
    try:
        with pq.ParquetFile(path) as file:
            text = file.metadata.metadata[b"debiasbench"]
            # The footer holds the stamp twice.
            return json.loads(text) if text == file.schema_arrow.metadata[b"debiasbench"] else None
    except UNREADABLE:
        return None


def predates_checksums(path: Path) -> bool:
    stamp = read_stamp(path)
    return stamp is not None and "sealed" not in stamp


def _digest(file: BinaryIO) -> tuple[int, bytes]:
    """Where the digest belongs, and what it should be."""
    end = file.seek(-8, os.SEEK_END)  # a Parquet file ends with its footer's length and four letters
    body = file.seek(end - int.from_bytes(file.read(4), "little"))
    footer = file.read()
    start = footer.rindex(_MARK) + len(_MARK)
    digest = hashlib.sha256()
    file.seek(0)
    for position in range(0, body, _CHUNK):
        digest.update(file.read(min(_CHUNK, body - position)))
    digest.update(footer[:start] + footer[start + _DIGITS :])
    return body + start, digest.hexdigest().encode()
