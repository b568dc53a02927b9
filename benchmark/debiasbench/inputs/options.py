"""The options that say which table to read, and how."""

from typing import Annotated, Any

from debiasbench.core.options import AS_TEXT, Option, Options

FILE = "File"  # Their panel in --help.

Data = Annotated[
    Any, Option("A table: a file, a Hugging Face data set or, in Python, a DataFrame.", "DATA", is_positional=True)
]


class FileOptions(Options):
    sheet: Annotated[str | None, AS_TEXT, Option("The Excel sheet, or the object in an R file.", "NAME", FILE)] = None
    split: Annotated[str | None, Option("The split of a Hugging Face data set.", "NAME", FILE)] = None
    encoding: Annotated[str | None, Option("A text file's encoding. Default: UTF-8.", "NAME", FILE)] = None
