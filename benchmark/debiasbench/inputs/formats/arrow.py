"""Arrow tables: Parquet files and Hugging Face data sets."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.inputs.formats import nested
from debiasbench.inputs.formats.request import TableRequest, pick
from debiasbench.inputs.formats.values import numbered
from debiasbench.inputs.value_labels import name_classes


def read_parquet(path: Path, request: TableRequest) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return _read(file.schema_arrow, file.read, request, first_row=1)


def read_folder(path: Path, request: TableRequest) -> pd.DataFrame:
    if any((path / name).exists() for name in ("state.json", "dataset_dict.json")):
        import datasets

        return read_dataset(datasets.load_from_disk(str(path)), request)
    request.allow((), "a folder of Parquet files")
    return _read_shards(path, request)


def _read_shards(folder: Path, request: TableRequest) -> pd.DataFrame:
    """The Parquet files in a folder and below it, as one table. A subfolder such as year=2020 gives a column."""
    import pyarrow as pa
    from pyarrow import dataset

    found = [path for path in folder.rglob("*") if path.suffix.lower() in (".parquet", ".pq") and path.is_file()]
    shards = [str(path) for path in found if not any(part[0] in "._" for part in path.relative_to(folder).parts)]
    if not shards:
        raise InputError("This folder holds no Parquet files, and no data set saved by save_to_disk(). Name one file.")
    shards.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))  # part-2 before part-10
    options: dict[str, Any] = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(folder)}
    whole = dataset.dataset(shards, **options)
    schemas = [fragment.physical_schema for fragment in whole.get_fragments()]
    for shard, schema in zip(shards, schemas, strict=True):
        if differing := set(schema.names) ^ set(schemas[0].names):
            raise InputError(
                f"{Path(shards[0]).name} and {Path(shard).name} are no shards of one table: only one has "
                f"{listing(sorted(differing))}. Name one file, and give others that share its ids to --join."
            )
    schema = pa.unify_schemas([whole.schema, *schemas], promote_options="permissive")
    note(f"Reading {len(shards):,} Parquet files as one table: {listing((Path(own).name for own in shards), most=3)}.")
    return _read(schema, dataset.dataset(shards, schema, **options).to_table, request, first_row=1)


def read_hub(name: str, request: TableRequest) -> pd.DataFrame:
    request.allow(["sheet", "split"], "a Hugging Face data set")
    try:
        splits = _load(name, request.sheet)
    except Exception as error:  # the hub's client, its HTTP library and `datasets` each raise their own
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

    # By default a data set stored as CSV loses every cell that says None.
    is_csv = datasets.load_dataset_builder(name, subset).name == "csv"
    return datasets.load_dataset(name, subset, **({"keep_default_na": False, "na_values": [""]} if is_csv else {}))


def _read_splits(splits: Mapping[str, Any], request: TableRequest) -> pd.DataFrame:
    return _read_split(splits[pick("split", list(splits), request.split, "--split")], request)


def _read_split(dataset: Any, request: TableRequest) -> pd.DataFrame:
    schema = dataset.features.arrow_schema
    return _read(schema, lambda keys: dataset.with_format("arrow", columns=keys)[:], request, first_row=0)


def _read(schema: Any, load: Callable[[list[str]], Any], request: TableRequest, first_row: int) -> pd.DataFrame:
    """`load` gives an Arrow table with some of the schema's columns."""
    import pyarrow as pa

    chosen = nested.choose(request, schema.names, {i: list(_fields(kind, ())) for i, kind in enumerate(schema.types)})
    keys = {position: schema.names[position] for _, position, _ in chosen}
    table, columns = load(list(keys.values())), {}
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.int32(): pd.Int32Dtype()}
    for position, key in keys.items():
        if pa.types.is_nested(table[key].type):  # pandas would turn a long id beside a missing one into a float
            columns[position] = pd.Series(table[key].to_pylist(), dtype=object)
        else:
            columns[position] = table[key].to_pandas(types_mapper=exact.get, date_as_object=False)
    frame = nested.table_of(chosen, columns, numbered(len(table), first_row), request)
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for name, position, _ in chosen:
        feature = features.get(keys[position])
        is_class_label = isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        if is_class_label and pd.api.types.is_numeric_dtype(frame[name]):
            name_classes(frame, name, dict(enumerate(feature["names"])))
    return frame


def _fields(kind: Any, above: nested.Field) -> Iterator[nested.Field]:
    import pyarrow as pa

    if pa.types.is_struct(kind):
        for field in kind:
            yield from _fields(field.type, (*above, field.name))
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        yield from _fields(kind.value_type, above)
    elif above:
        yield above
