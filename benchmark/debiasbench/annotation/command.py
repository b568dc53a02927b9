"""`annotate`: add an annotator's labels, or pairwise scores, to a table."""

from typing import Any

import pandas as pd

from debiasbench.annotation.assignment import make_assignment
from debiasbench.annotation.options import AnnotateOptions
from debiasbench.annotation.prompts import Template
from debiasbench.annotation.provenance import write_provenance
from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note, printable
from debiasbench.core.options import documented
from debiasbench.core.progress import showing_progress
from debiasbench.inputs.reader import Source, read_table
from debiasbench.render.table_files import check_destination, joined, write_table


@documented(AnnotateOptions)
def annotate(data: Source, prompt: str, **keywords: Any) -> pd.DataFrame:
    """A copy of the table with an annotator's columns added, also written to `out` if that is given.

    Example:
        annotate("posts.csv", "Is this polite? {text}", labels=["yes", "no"], endpoint=url, model="llama3.2")
    """
    options = AnnotateOptions.read({"data": data, "prompt": prompt, **keywords})
    out = options.out
    if out:
        check_destination(out, data)
    with showing_progress():
        table = read_table(data, sheet=options.sheet, split=options.split, encoding=options.encoding)
    job, labeller, wording = make_assignment(table, Template(options.prompt), options)
    taken = [column for column in job.columns if column in table.columns]
    if taken:
        flag = "--quality" if options.qualities else "--name"
        raise InputError(f"The table already has {listing(taken)}. Choose another name with {flag}.")

    prompts = job.prompts
    if options.dry_run:
        print(printable(labeller.preview(prompts)))
        return table
    if out and out.exists() and not options.overwrite:
        calls = labeller.calls(prompts)
        if calls:  # With no call to make, the result may be the file's exact copy, which `write_table` allows.
            raise InputError(
                f"{out} exists, so {calls:,} calls were not made. Name another --out, or replace it with --overwrite."
            )

    replies = labeller.replies(prompts)
    added = job.tabulate(replies)
    if out:
        write_table(table, added, out, options.overwrite)
        settings = {"columns": list(added), **wording, **options.in_effect}
        record = write_provenance(out, settings, prompts, replies)
        note(f"Wrote {out}: {len(table):,} rows, with {listing(added.columns)} added. Its settings are in {record}.")
    return joined(table, added)
