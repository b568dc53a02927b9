"""From sheets to ratings. A coder's label for a row counts once, in however many copies of a sheet it stands."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note, series
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.core.records.ratings import FINAL, UNNAMED, Ratings
from debiasbench.inputs.cells import Cells, joint_codes
from debiasbench.questions.labelling.filled_sheets import Sheet


def merge_sheets(sheets: Sequence[Sheet], label: str) -> tuple[Ratings, Ints]:
    """Return a label's ratings without their copies, and for each the place of its sheet among `sheets`."""
    parts = [sheet.ratings[label] for sheet in sheets]
    ratings = Ratings.joined(parts)
    sizes = np.array([len(part.rows) for part in parts])
    cells = pd.DataFrame({"row": ratings.rows, "coder": ratings.coders, "code": Cells.read(ratings.cells).codes})
    cells["sheet"] = np.repeat(np.arange(len(parts)), sizes)
    cells["is_unnamed"] = cells["coder"] == UNNAMED
    cells["lacks"] = -sizes[cells["sheet"]]

    # Of several copies, the fullest is kept. One without a name may be a copy of any coder's.
    kept = cells.sort_values(["is_unnamed", "lacks", "sheet"]).drop_duplicates(["row", "coder", "code"])
    named = kept[~kept["coder"].isin([UNNAMED, FINAL])]
    for _, unnamed in cells[cells["is_unnamed"]].groupby("sheet"):
        pairs = unnamed.reset_index().merge(named.reset_index(), on="row", suffixes=("", "_named"))
        differing = pairs[pairs["code"] != pairs["code_named"]]
        is_a_copy = pairs[~pairs["coder_named"].isin(differing["coder_named"])].groupby("coder_named").size()
        if len(differing) and pairs["row"].nunique() not in is_a_copy.to_numpy():
            here, there = differing[["index", "index_named"]].iloc[0]
            raise _conflict(ratings, here, there, differing["row"].nunique())
    kept = kept[~(kept["is_unnamed"] & kept["row"].isin(named["row"]))]

    differing = kept[kept.duplicated(["row", "coder"], keep=False)].sort_values(["row", "coder"])
    if len(differing):
        raise _conflict(ratings, differing.index[0], differing.index[1], differing["row"].nunique())
    is_kept = cells.index.isin(kept.index)
    return ratings.where(is_kept), cells["sheet"].to_numpy()[is_kept]


def _conflict(ratings: Ratings, here: int, there: int, n_rows: int) -> InputError:
    coder = ratings.coders[here]
    if coder == UNNAMED:
        remedy = (
            "If they are different coders' work, give each a file or tab that holds their name, and name each with "
            "--coder NAME."
        )
    elif coder == FINAL:
        remedy = "Both are final labels."
    else:
        remedy = f"Both are by the coder {coder!r}, to judge by their names and --coder."
    return InputError(
        f"Row {ratings.cells.index[here]} and row {ratings.cells.index[there]} give one document different labels "
        f"in {ratings.cells.name!r}. In all, {n_rows:,} documents differ so. {remedy} If one is an older version, "
        "leave it out, or move it out of the labelling folder."
    )


def with_joined_file(earlier: Ratings, joined: Ratings, file: str) -> Ratings:
    """Add a joined file's ratings. A coder's labels for a row count once, so two files must agree on them."""
    both = Ratings.joined([earlier, joined])
    cells = pd.DataFrame({"row": both.rows, "coder": both.coders, "code": Cells.read(both.cells).codes})
    cells["is_joined"] = np.arange(len(cells)) >= len(earlier.rows)
    is_in_both = cells.groupby(["row", "coder"])["is_joined"].transform("nunique") > 1
    is_matched = cells.groupby(["row", "coder", "code"])["is_joined"].transform("nunique") > 1
    differing = cells[is_in_both & ~is_matched]
    if len(differing):
        row, coder = differing[["row", "coder"]].iloc[0]
        same = cells[(cells["row"] == row) & (cells["coder"] == coder)]
        raise _conflict(both, same.index[0], same.index[-1], differing["row"].nunique())
    is_copy = (is_in_both & cells["is_joined"]).to_numpy()
    if is_copy.any():
        note(f"{is_copy.sum():,} labels of {file} in {both.cells.name!r} are in an earlier file too, and count once.")
    return both.where(~is_copy)


def with_table_labels(sheets: Ratings, in_table: Ratings) -> Ratings:
    """A label that was copied from a sheet into the table is not one more coder's."""
    sheet_codes, table_codes = joint_codes(sheets.cells, in_table.cells)
    known = pd.MultiIndex.from_arrays([sheets.rows, sheet_codes])
    is_known = pd.MultiIndex.from_arrays([in_table.rows, table_codes]).isin(known)
    is_new: Bools = ~np.isin(in_table.rows, sheets.rows[~sheets.is_final])
    is_new |= in_table.is_final & ~np.isin(in_table.rows, sheets.rows[sheets.is_final])
    Cells.read(in_table.cells).refuse(
        ~is_new & ~is_known, "The sheets give that row another label. Make them agree, or rename the table's column."
    )
    return Ratings.joined([sheets, in_table.where(is_new)])


def note_sheets(sheets: Sequence[Sheet], n_counted: Ints, coders: Sequence[str]) -> None:
    """Say which sheets were read and whose they are, and name those that add nothing."""
    read = []
    silent = list(coders)
    for sheet, n_labels in zip(sheets, n_counted, strict=True):
        names = list(dict.fromkeys(np.concatenate([ratings.coders for ratings in sheet.ratings.values()])))
        silent = [name for name in silent if name not in names]
        if not names:
            note(f"{sheet.title} adds nothing to this question: it has no label in {listing(sheet.ratings)}.")
        elif not n_labels:
            note(f"{sheet.title} adds nothing: each of its labels is in another sheet too, and counts once.")
        elif names == [FINAL]:
            read.append(f"{sheet.title} ({n_labels:,} final labels)")
        else:
            by = series([repr(name) for name in names if name != UNNAMED])
            read.append(f"{sheet.title} ({n_labels:,} labels by {by or 'an unnamed coder'})")
    if read:
        note(f"Sheets read: {'; '.join(read)}.")
    if silent:
        note(f"No sheet has a label by {series(list(map(repr, silent)))}.")
