"""`--save-table`: one table for a replication archive, and the command that gives the same numbers from it."""

import csv
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.analysis.corrected import Corrected
from debiasbench.analysis.options import EstimateOptions, SharesOptions
from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.errors import InputError
from debiasbench.core.flag_texts import read_lists
from debiasbench.core.notes import note, spell
from debiasbench.core.options import Option
from debiasbench.core.records.arrays import Floats
from debiasbench.questions.archive import TableToArchive
from debiasbench.questions.population import TablePopulation
from debiasbench.questions.quantities.breakdown import columns_of
from debiasbench.render.table_files import check_destination, write_table


def check_save_table(options: EstimateOptions | SharesOptions) -> None:
    """Refuse a file that could not or must not be written, before any work is spent."""
    if not options.save_table:
        return
    path = options.save_table.expanduser()
    with _naming_the_flag():
        for source in (options.data, *options.join):
            check_destination(path, source)
    if options.labelling and path.resolve().is_relative_to(Path(options.labelling).expanduser().resolve()):
        raise InputError(f"In {options.labelling}, {path.name} would be read as a sheet. Name another --save-table.")


def save_table(
    result: Corrected, options: EstimateOptions | SharesOptions, command: Callable[..., Corrected], registry: Registry
) -> None:
    """Write the archive, once the `command` that gave the result has given the same numbers from it."""
    if not options.save_table:
        return
    path = options.save_table.expanduser()
    assert isinstance(result.population, TablePopulation)
    question = options.model_copy(update={"formula": result.sample.question.formula})
    given = {name: getattr(options, name) for name in options.declared() if name in options.model_fields_set}
    with redirect_stderr(StringIO()), TemporaryDirectory() as scratch, _naming_the_flag():  # All has been said once.
        table = TableToArchive.of(options.data, question)
        archive = table.archive(result.population, result.sample, registry, list(columns_of(options.by)))
        given |= archive.options | {"data": path, "save_table": None}
        given["methods"] = tuple(registry.resolve(Method, spec) for spec in options.methods)
        # The model is named, since the coders' means may suggest another than their labels did.
        if isinstance(options, EstimateOptions) and (options.model or result.population.ratings):
            given["model"] = options.model if options.treatment else result.sample.design.model

        trial = Path(scratch, path.name)
        write_table(archive.table, archive.table[[]], trial, overwrite=None, as_text=True)
        problem = _difference(result, command, given | {"data": trial})
        if problem:
            remedy = "Keep the study's own files for the archive."
            if path.suffix.lower() != ".parquet":
                remedy = "Name a .parquet file, which keeps every cell as it is, and the order of a factor's levels."
            raise InputError(f"{path} is not written, since it would not reproduce the result. {problem} {remedy}")
        write_table(archive.table, archive.table[[]], path, overwrite=None, as_text=True)

    words = ["debiasbench", command.__name__, str(given.pop("data"))]
    for name, option in options.declared().items():
        if name in given and given[name] != type(options).model_fields[name].default:
            words += _flags(option, given[name])
    left_out = f", without the {archive.n_left_out:,} rows that had no chance of a label" if archive.n_left_out else ""
    note(f"Wrote {path}{left_out}. This gives the same numbers:\n{shlex.join(words)}")


def _difference(result: Corrected, command: Callable[..., Corrected], given: Mapping[str, Any]) -> str:
    """Say how the command's result on these options differs, if it does."""
    try:
        repeated = command(**given).records
    except InputError as error:
        return f"It would be refused: {error}"
    first, second = _numbers(result.records), _numbers(repeated)
    is_same = first.shape == second.shape and np.allclose(first, second, rtol=1e-5, atol=1e-9, equal_nan=True)
    return "" if is_same else "Its estimates would differ."


def _numbers(records: pd.DataFrame) -> Floats:
    """The estimates and standard errors, in an order that does not depend on that of the classes."""
    keys = records.columns.intersection(["method", "annotator", "class", "group", "term"])
    return records.sort_values(list(keys))[["estimate", "std_error"]].to_numpy(float)


def _flags(option: Option, value: Any) -> list[str]:
    """Return the words that give an option this value in a shell."""
    if value is None or isinstance(value, bool):
        return [option.flag] if value else []
    if isinstance(value, Mapping) and (option.read or not value):
        texts = [f"{key}={_listed(items, option)}".removeprefix("=") for key, items in value.items()]
    else:
        texts = list(map(_text, value if isinstance(value, list | tuple) else [value]))
    return [word for text in texts for word in (option.flag, text)]


def _listed(items: Any, option: Option) -> str:
    texts = list(map(_text, items if isinstance(items, list | tuple) else [items]))
    if option.read is not read_lists:
        return ",".join(texts)
    line = StringIO()
    csv.writer(line, lineterminator="").writerow(texts)
    return line.getvalue()


def _text(value: Any) -> str:
    return value.title if isinstance(value, Adapter) else spell(value)


@contextmanager
def _naming_the_flag() -> Iterator[None]:
    """The messages of the tables' writer speak of --out."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("--out", "--save-table")) from error
