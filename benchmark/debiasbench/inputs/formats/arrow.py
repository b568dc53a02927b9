"""Arrow tables: Parquet files and Hugging Face data sets."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.inputs.formats import nested
from debiasbench.inputs.formats.request import TableRequest, pick
from debiasbench.inputs.formats.values import numbered
from debiasbench.inputs.value_labels import name_classes

# These integers keep every digit beside a missing value.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.int32(): pd.Int32Dtype()}


def read_parquet(path: Path, request: TableRequest) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return _read(file.schema_arrow, file.read, request, first_row=1)


def read_folder(path: Path, request: TableRequest) -> pd.DataFrame:
    """Read a data set that `save_to_disk` wrote, or else a folder of Parquet files."""
    if any((path / name).exists() for name in ("state.json", "dataset_dict.json")):
        import datasets

        return read_dataset(datasets.load_from_disk(str(path)), request)
    request.allow((), "a folder of Parquet files")
    return _read_shards(path, request)


def _read_shards(folder: Path, request: TableRequest) -> pd.DataFrame:
    """Read the Parquet files in a folder and below it as one table. A subfolder such as year=2020 gives a column."""
    from pyarrow import dataset

    shards = _shards(folder)
    if not shards:
        raise InputError("This folder holds no Parquet files, and no data set saved by save_to_disk(). Name one file.")
    open_shards = partial(dataset.dataset, shards, partitioning="hive", partition_base_dir=str(folder))
    whole = open_shards()
    schemas = [fragment.physical_schema for fragment in whole.get_fragments()]
    for shard, schema in zip(shards, schemas, strict=True):
        differing = set(schema.names) ^ set(schemas[0].names)
        if differing:
            raise InputError(
                f"{shards[0].name} and {shard.name} are no shards of one table: only one has "
                f"{listing(sorted(differing))}. Name one file, and give others that share its ids to --join."
            )

    schema = pa.unify_schemas([whole.schema, *schemas], promote_options="permissive")
    note(f"Reading {len(shards):,} Parquet files as one table: {listing((shard.name for shard in shards), most=3)}.")
    return _read(schema, open_shards(schema).to_table, request, first_row=1)


def _shards(folder: Path) -> list[Path]:
    """Return the Parquet files that are not hidden, with part-2 before part-10."""
    shards = []
    for path in folder.rglob("*"):
        is_hidden = any(part[0] in "._" for part in path.relative_to(folder).parts)
        if path.suffix.lower() in (".parquet", ".pq") and path.is_file() and not is_hidden:
            shards.append(path)
    return sorted(shards, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def read_hub(name: str, request: TableRequest) -> pd.DataFrame:
    request.allow(["sheet", "split"], "a Hugging Face data set")
    try:
        splits = _load(name, request.sheet)
    except Exception as error:  # The hub's client, its HTTP library and `datasets` each raise their own.
        raise InputError(
            f"no such file, and the Hugging Face hub did not supply it ({' '.join(str(error).split())[:400]}). "
            "Check the name and the connection. Choose a subset with --sheet, and set HF_TOKEN for private data."
        ) from error
    return _read_splits(splits, request)


def read_dataset(source: object, request: TableRequest) -> pd.DataFrame:
    import datasets

    if isinstance(source, datasets.DatasetDict):
        request.allow(["split"], "a Hugging Face data set")
        return _read_splits(source, request)
    if not isinstance(source, datasets.Dataset):
        raise InputError(f"A {type(source).__name__} is no table. Pass a path, a DataFrame or a datasets.Dataset.")
    request.allow((), "a single split of a Hugging Face data set")
    return _read_split(source, request)


def _load(name: str, subset: str | None) -> Any:
    import datasets

    if datasets.load_dataset_builder(name, subset).name == "csv":  # By default it loses every cell that says None.
        return datasets.load_dataset(name, subset, keep_default_na=False, na_values=[""])
    return datasets.load_dataset(name, subset)


def _read_splits(splits: Mapping[str, Any], request: TableRequest) -> pd.DataFrame:
    return _read_split(splits[pick("split", list(splits), request.split, "--split")], request)


def _read_split(dataset: Any, request: TableRequest) -> pd.DataFrame:
    schema = dataset.features.arrow_schema
    return _read(schema, lambda keys: dataset.with_format("arrow", columns=keys)[:], request, first_row=0)


def _read(schema: Any, load: Callable[[list[str]], Any], request: TableRequest, first_row: int) -> pd.DataFrame:
    """Read the chosen columns. `load` gives an Arrow table with some of the schema's columns."""
    fields = {position: list(_paths(kind, ())) for position, kind in enumerate(schema.types)}
    chosen = nested.choose_fields(request, schema.names, fields)
    keys = {field.position: schema.names[field.position] for field in chosen}
    stored = load(list(keys.values()))
    columns = {position: _series(stored[key]) for position, key in keys.items()}
    table = nested.table_of(chosen, columns, numbered(len(stored), first_row), request)

    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = metadata.get("info", {}).get("features", {})
    for field in chosen:
        match features.get(keys[field.position]):
            case {"_type": "ClassLabel", "names": names} if pd.api.types.is_numeric_dtype(table[field.name]):
                name_classes(table, field.name, dict(enumerate(names)))
    return table


def _series(column: Any) -> pd.Series:
    if pa.types.is_nested(column.type):  # pandas would turn a long id beside a missing one into a float.
        return pd.Series(column.to_pylist(), dtype=object)
    return column.to_pandas(types_mapper=_NULLABLE.get, date_as_object=False)


def _paths(kind: Any, above: nested.KeyPath) -> Iterator[nested.KeyPath]:
    """Yield the fields that an Arrow type has."""
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _paths(field.type, (*above, field.name))
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        yield from _paths(kind.value_type, above)
    elif above:
        yield above
