"""A text file as UTF-8 bytes."""

import codecs
import gzip
from pathlib import Path

from debiasbench.core.errors import InputError

_REMEDY = "Name its encoding, as in --encoding cp1252 (Windows) or --encoding utf-16, or save it as UTF-8."


def read_bytes(path: Path, encoding: str | None) -> bytes:
    """Return the file's text as UTF-8, without a byte-order mark.

    UTF-8 is not checked here, so that a column which is not needed may hold anything.
    """
    content = path.read_bytes()
    if path.suffix.lower() == ".gz":
        content = gzip.decompress(content)
    if encoding:
        try:
            content = content.decode(encoding).encode()
        except LookupError as error:
            raise InputError(f"Unknown encoding {encoding!r}. {_REMEDY}") from error
        except UnicodeError as error:
            raise wrong_encoding(encoding) from error
    if b"\0" in content[:200].partition(b"\n")[0]:  # Zero bytes in the first line are a sign of UTF-16.
        raise wrong_encoding(encoding)
    return content.removeprefix(codecs.BOM_UTF8)


def wrong_encoding(encoding: str | None) -> InputError:
    return InputError(f"It is not {encoding or 'UTF-8'} text. {_REMEDY}")
