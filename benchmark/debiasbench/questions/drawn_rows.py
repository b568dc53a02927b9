"""What a table shows of how its expert rows were drawn: rows that coders skipped, and rows that came in groups."""

import re
from collections.abc import Mapping, Sequence
from shlex import quote

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.ids import ids_in_file
from debiasbench.questions.options import TableOptions

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(u?u?id|item|doc|document|url|post|tweet)([\W_]?(id|no|number))?)|.*[a-z]I[dD]")
_MARKS_NAME = re.compile(r"to_label(_\d+)?")  # `plan --select --out` marks each round's rows so.
_FEWEST_GROUPS = 5
_FIRST_ROWS = 100_000  # With the expert rows, these rule out most columns of a long table.


def telling_columns(header: Sequence[str], options: TableOptions) -> list[str]:
    """Return the columns that these checks need even of a table that is not read whole."""
    if options.assume_random or options.labelling:
        return []
    patterns = [_MARKS_NAME] if options.id else [_MARKS_NAME, _ID_NAME]
    return [name for name in header if header.count(name) == 1 and any(each.fullmatch(name) for each in patterns)]


def check_marked_rows(table: pd.DataFrame, label: str) -> None:
    """Refuse a round that `plan` marked in the table, if only some of its rows have a label."""
    for name in filter(_MARKS_NAME.fullmatch, table.columns):
        is_drawn = Cells.read(table[name]).numbers == 1
        is_blank = is_drawn & ~Cells.read(table[label]).filled
        if 0 < is_blank.sum() < is_drawn.sum() < len(table):
            places = f"{table.index.name or 'row'}s {listing(table.index[is_blank], most=5)}"
            raise _blank_error(int(is_blank.sum()), label, f"They have {name} = 1: {places}.")


def check_joined_rows(table: pd.DataFrame, ids: pd.Series, label: str, files: Mapping[str, pd.DataFrame]) -> None:
    """A coder's file that lists few of the documents lists the drawn ones. The coder may stop, but not skip."""
    for name, file in files.items():
        if len(file) > len(table) / 2:
            continue
        listed = ids_in_file(file[ids.name], name)
        listed = listed[listed.isin(ids)]
        is_blank = listed.isin(ids[~Cells.read(table[label]).filled])
        if not is_blank.is_monotonic_increasing:
            blank = listed[is_blank].drop_duplicates()
            raise _blank_error(len(blank), label, f"{name} lists them: {listing(blank, most=5)}.")


def _blank_error(count: int, label: str, where: str) -> InputError:
    return InputError(
        f"{count:,} drawn rows are blank in {label!r}. {where} Leaving them out would bias the result, since coders "
        "skip the hard ones. Have them labelled. If they were passed over at random, add --assume-random."
    )


def check_groups(table: pd.DataFrame, gold: Cells, known: Sequence[str], options: TableOptions) -> None:
    """Refuse expert rows that came in whole groups that are copies, or whose labels are alike and not clustered.

    A group has the same value in one of the table's columns, or in all of those that are `known` on every row.
    """
    is_labelled = gold.filled
    if is_labelled.all() or not is_labelled.any():
        return
    probabilities = _probabilities(table, is_labelled, options)
    clusterings = [name for name in (*options.cluster, options.unit) if name]
    first_look = np.flatnonzero(is_labelled | (np.arange(len(table)) < _FIRST_ROWS))
    names = sorted(table.columns, key=lambda name: name in known)  # An id makes a better message than a covariate.
    for columns in [*([name] for name in names), list(known)]:
        if not _may_be_whole(table[columns].iloc[first_look], is_labelled[first_look]):
            continue
        rows, groups = _groups_with_labels(table[columns], is_labelled)
        is_expert = is_labelled[rows]
        if not _came_whole(groups, is_expert, probabilities[rows]):
            continue
        # Whole clusters make every column that is constant within them look whole, unless each cluster counts once.
        firsts = [
            ~pd.DataFrame({0: groups, 1: table[name].to_numpy()[rows]}).duplicated().to_numpy() for name in clusterings
        ]
        is_by_cluster = any(
            not _came_whole(groups[each], is_expert[each], probabilities[rows[each]]) for each in firsts
        )
        rows = rows[is_expert]
        groups = groups[is_expert]
        n_groups = groups.max() + 1
        others = table.loc[~is_labelled, columns]
        n_others = len(others.drop_duplicates())
        clusters = [table[name].iloc[rows] for name in clusterings]
        covering = [each.nunique() for each in clusters if each.groupby(groups).nunique().max() <= 1]
        if n_groups in covering or n_others < _FEWEST_GROUPS:  # The latter is about the coding, as coders' names are.
            continue
        same = f"their {columns[0]!r}" if len(columns) == 1 else "all of their values"
        if n_others > 0.9 * len(others):
            raise InputError(
                f"{1 - n_groups / len(rows):.0%} of the expert rows share {same} with an earlier one, which the other "
                "rows hardly do. If each is one coder's label for the same document, name the documents' ids with "
                "--id. If they are different documents, add --cluster for their groups, or --assume-random."
            )
        if not (covering or is_by_cluster) and _are_alike(gold, rows, groups):
            raise InputError(
                f"The {len(rows):,} expert rows came in {n_groups:,} whole groups that share {same}, and whose labels "
                "are alike. Counting each row as a label of its own would make the intervals too narrow. Add "
                f"--cluster {quote(columns[0]) if len(columns) == 1 else 'for those groups'}. If each row was drawn "
                "on its own, add --assume-random."
            )


def _probabilities(table: pd.DataFrame, is_labelled: Bools, options: TableOptions) -> Floats:
    if options.probability:
        return np.nan_to_num(Cells.read(table[options.probability]).numbers).clip(0, 1)
    if not options.strata:
        return np.full(len(table), is_labelled.mean())
    strata = [Cells.read(table[name]).codes for name in options.strata]
    return pd.Series(is_labelled).groupby(strata).transform("mean").to_numpy()


def _groups_with_labels(columns: pd.DataFrame, is_labelled: Bools) -> tuple[Ints, Ints]:
    """Return the rows that share all of their values with an expert row, and their groups, numbered from zero."""
    rows = np.arange(len(columns) if columns.shape[1] else 0)
    groups = np.zeros(len(rows), dtype=np.intp)
    for _, column in columns.items():
        try:
            seen = pd.Index(column[is_labelled].dropna().unique())
            codes = seen.get_indexer(column.iloc[rows])
        except (TypeError, NotImplementedError):  # It holds lists or records.
            return rows[:0], groups[:0]
        groups = pd.factorize(groups * (len(seen) + 1) + codes + 1)[0]
        is_kept = (codes >= 0) & (np.bincount(groups, is_labelled[rows])[groups] > 0)
        rows = rows[is_kept]
        groups = pd.factorize(groups[is_kept])[0]
    return rows, groups


def _may_be_whole(columns: pd.DataFrame, is_labelled: Bools) -> bool:
    """Whether several groups have several expert rows, and the groups' other rows are fewer than those."""
    rows, groups = _groups_with_labels(columns, is_labelled)
    is_expert = is_labelled[rows]
    return bool((np.bincount(groups[is_expert]) > 1).sum() >= _FEWEST_GROUPS and is_expert.mean() > 0.5)


def _came_whole(groups: Ints, is_labelled: Bools, probabilities: Floats) -> bool:
    """Whether, beside each group's first expert row, under half as many rows lack a label as would by chance."""
    experts = np.flatnonzero(is_labelled)
    firsts = experts[np.unique(groups[experts], return_index=True)[1]]
    pi = np.delete(probabilities, firsts)
    expected = (1 - pi).sum()
    shortfall = expected - (~is_labelled).sum()
    return bool(shortfall > max(expected / 2, 5 * np.sqrt(pi @ (1 - pi)), 9))


def _are_alike(gold: Cells, rows: Ints, groups: Ints) -> bool:
    """Whether the correlation of labels in one group, Σ e_i e_j / (σ² · pairs), is three standard errors over zero."""
    codes = gold.codes[rows]
    values = (codes == np.bincount(codes).argmax()) * 1.0 if gold.words.any() else codes
    errors = values - values.mean()
    products = (np.square(np.bincount(groups, errors)).sum() - errors @ errors) / 2
    sizes = np.bincount(groups)
    n_pairs = sizes @ (sizes - 1) / 2
    return bool(products > 3 * errors.var() * np.sqrt(n_pairs))
