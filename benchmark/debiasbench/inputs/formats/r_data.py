"""R's .rds and .rdata files."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.inputs.formats.request import TableRequest, pick
from debiasbench.inputs.formats.values import assemble, numbered, typed, whole_as_integers
from debiasbench.inputs.value_labels import apply_value_labels

_CLASSES = ("data.frame", "factor", "Date", "POSIXct", "integer64", "haven_labelled")


@dataclass(frozen=True)
class _Classed:
    """An R object with its attributes, left unconverted until it is chosen."""

    value: Any
    attributes: Mapping[str, Any]

    def is_a(self, name: str) -> bool:
        return name in self.attributes["class"]


def read(path: Path, request: TableRequest) -> pd.DataFrame:
    frames = _data_frames(path, request.encoding)
    frame = frames[pick("data frame", frames, request.sheet, "--sheet")]
    keys = list(frame.attributes["names"])
    names = []
    vectors = []
    for position, name in request.columns(keys).items():
        if keys.count(keys[position]) > 1:
            raise InputError(f"It has several columns called {name!r}. Rename them in R, as make.unique() does.")
        names.append(name)
        vectors.append(frame.value[keys[position]])

    columns = list(map(_column, names, vectors))
    table = assemble(names, columns, numbered(max(map(len, columns), default=0)))
    for name, vector in zip(names, vectors, strict=True):
        codebook = vector.attributes.get("labels") if isinstance(vector, _Classed) else None
        if codebook is not None and pd.api.types.is_numeric_dtype(table[name]):
            labels = {code: str(word) for word, code in codebook.to_series().dropna().items()}
            apply_value_labels(table, name, labels, quiet=not request.needs_meaning(name))
    return table


def _data_frames(path: Path, encoding: str | None) -> dict[str, _Classed]:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # rdata warns of each class without a constructor, as a tibble's.
        warnings.filterwarnings("error", "Exception while decoding")
        parsed = rdata.parser.parse_file(path)
        default = encoding or parsed.extra.encoding or "utf-8"
        try:
            content = rdata.conversion.convert(parsed, dict.fromkeys(_CLASSES, _Classed), default_encoding=default)
        except UserWarning as error:
            raise InputError(f"Its text is not {default}. Name its encoding, as in --encoding cp1252.") from error
    objects = content if isinstance(content, Mapping) else {path.stem: content}  # An .rds file has one object.
    return {str(name): item for name, item in objects.items() if isinstance(item, _Classed) and item.is_a("data.frame")}


def _column(name: str, vector: Any) -> pd.Series:
    """Convert an R vector according to its class."""
    if not isinstance(vector, _Classed):
        return whole_as_integers(_plain(name, vector))
    values = _plain(name, vector.value)
    if vector.is_a("factor"):
        levels = _plain(name, vector.attributes["levels"])
        words = values.map(dict(enumerate(levels, start=1)))
        return pd.Series(pd.Categorical(words, levels.dropna()))
    if vector.is_a("integer64"):  # Each float holds the bits of an integer, and the least integer is NA.
        integers = np.asarray(vector.value, float).view(np.int64)
        return pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min))
    if vector.is_a("haven_labelled"):
        missing = values.isin(np.asarray(vector.attributes.get("na_values", [])))
        if "na_range" in vector.attributes:
            missing |= values.between(*vector.attributes["na_range"])
        return whole_as_integers(values.mask(missing))
    return pd.to_datetime(values.astype(float), unit="D" if vector.is_a("Date") else "s")


def _plain(name: str, vector: Any) -> pd.Series:
    """Convert an R vector that has no class."""
    if isinstance(vector, list):
        return pd.Series(vector, dtype=object)
    array = np.asanyarray(vector)
    if array.ndim == 0 or array.size != len(array):
        raise InputError(f"Column {name!r} holds a matrix or a table. Split it into plain columns in R.")
    return pd.Series(array.ravel()) if array.dtype.kind == "f" else typed(array.ravel().tolist())
