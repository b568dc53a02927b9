"""`annotate`: add an annotator's labels, or pairwise scores, to a table."""

from pathlib import Path
from typing import Any

import pandas as pd

from debiasbench.annotation.assignment import make_assignment
from debiasbench.annotation.options import Options
from debiasbench.annotation.prompts import Template
from debiasbench.annotation.provenance import write_provenance
from debiasbench.core.errors import InputError, listing
from debiasbench.core.keywords import passing_on
from debiasbench.core.notes import note, printable
from debiasbench.core.progress import showing_progress
from debiasbench.inputs.reader import Source, read_table
from debiasbench.render.table_files import check_destination, joined, write_table


@passing_on(Options)
def annotate(
    data: Source,
    prompt: str,
    *,
    out: Path | str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    sheet: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A copy of the table with an annotator's columns added, also written to `out` if that is given.

    The keywords from `annotator` on are the command's flags, which docs/annotate.md explains.

    Example:
        annotate("posts.csv", "Is this polite? {text}", labels=["yes", "no"], endpoint=url, model="llama3.2")

    Args:
        data: A DataFrame, a file or a Hugging Face data set.
        prompt: A template over the row's columns.
        out, overwrite: The file to write, and whether to replace it. The run's settings are written beside it.
        dry_run: Print one prompt and the count of calls and tokens, and add nothing.
        sheet, split, encoding: Which part of the file to read, and how.
    """
    chosen = Options.read(options)
    if out is not None:
        check_destination(Path(out), data)
    with showing_progress():
        table = read_table(data, sheet=sheet, split=split, encoding=encoding)
    job, labeller, wording = make_assignment(table, Template(prompt), chosen)
    if taken := [column for column in job.columns if column in table.columns]:
        flag = "--quality" if chosen.qualities else "--name"
        raise InputError(f"The table already has {listing(taken)}. Choose another name with {flag}.")
    prompts = job.prompts
    if dry_run:
        print(printable(labeller.preview(prompts)))
        return table
    # With no call to make, the result may be the file's exact copy, which `write_table` allows.
    if out is not None and Path(out).exists() and not overwrite and (calls := labeller.calls(prompts)):
        raise InputError(
            f"{out} exists, so {calls:,} calls were not made. Name another --out, or replace it with --overwrite."
        )
    replies = labeller.replies(prompts)
    added = job.tabulate(replies)
    if out is not None:
        write_table(table, added, Path(out), overwrite)
        settings = {"columns": list(added), **wording, **chosen.in_effect}
        record = write_provenance(Path(out), settings, prompts, replies)
        note(f"Wrote {out}: {len(table):,} rows, with {listing(added.columns)} added. Its settings are in {record}.")
    return joined(table, added)
