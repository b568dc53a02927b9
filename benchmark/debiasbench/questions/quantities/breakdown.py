"""The groups that `--by` names: the values of some columns, or periods of time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.limits import MAX_COEFFICIENTS
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Ints
from debiasbench.inputs.cells import Cells, meaning, row_name
from debiasbench.questions.covariates import tidy_covariate

EVERYONE, NO_VALUE = "all", "(none)"

_PERIODS = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D"}
_PERIOD_NAME = r"[12]\d{3}(Q[1-4]|-(0[1-9]|1[0-2])(-\d\d)?)"
_ISO_DATE = r"\d{4}-\d\d(?:-\d\d)?(?=$|[T ])"


@dataclass(frozen=True)
class Groups:
    codes: Ints
    names: list[str]  # such as "2020", or "left, 2020"
    titles: list[str]  # such as "party=left, year=2020"; empty for the whole table
    places: list[float] | None = None  # on a line, if the groups are numbers or dates

    @classmethod
    def of(cls, table: pd.DataFrame, by: Sequence[str]) -> "Groups":
        """Each of `by` is a column, or a column of dates with a period, as in date:month."""
        if not by:
            return cls(np.zeros(len(table), dtype=np.intp), [EVERYONE], [""])
        columns = [find_name("column", name, table.columns) for name in columns_of(by)]
        factors = [_factor(table[column], _split(name)[1]) for column, name in zip(columns, by, strict=True)]
        codes = np.zeros(len(table), dtype=np.intp)
        for factor in factors:
            combined = codes * len(factor.categories) + factor.codes
            _, firsts, codes = np.unique(combined, return_index=True, return_inverse=True)
            if len(firsts) > MAX_COEFFICIENTS:
                raise InputError(
                    f"{listing(by)} has {len(firsts):,} groups; the limit is {MAX_COEFFICIENTS:,}. "
                    "For dates, name a period, as in --by date:month."
                )
        values = list(zip(*(factor[firsts] for factor in factors), strict=True))
        titles = [", ".join(map("{}={}".format, columns, levels)) for levels in values]
        names = [", ".join(levels) for levels in values]
        return cls(codes, names, titles, _places(names, _split(by[0])[1]) if len(by) == 1 else None)


def columns_of(by: Sequence[str]) -> list[str]:
    return [_split(name)[0] for name in by]


def _split(name: str) -> tuple[str, str | None]:
    column, _, period = name.rpartition(":")
    return (column, period) if column and period in _PERIODS else (name, None)


def _factor(column: pd.Series, period: str | None) -> pd.Categorical:
    """Rows without a value are one more group."""
    if period:
        found = pd.Categorical(_dates(column).dt.to_period(_PERIODS[period]))
        found = found.rename_categories(lambda span: str(span).partition("/")[0])  # A week is named by its Monday.
    else:
        found = pd.Categorical(tidy_covariate(column, is_coded=True)).rename_categories(spell)
    return found.add_categories([NO_VALUE]).fillna(NO_VALUE) if found.isna().any() else found


def _dates(column: pd.Series) -> pd.Series:
    """Each row's day as it was written, whatever its time zone."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.tz_localize(None)
    days = column.astype("string").str.extract(f"^\\s*({_ISO_DATE})")[0]
    dates = pd.to_datetime(days, format="ISO8601", errors="coerce")
    unread = column[dates.isna()]
    is_other = Cells.read(unread).filled
    if is_other.any():
        raise InputError(
            f"Column {column.name!r} has {spell(unread[is_other].iloc[0])[:60]!r} in {row_name(unread, is_other)}. "
            "Write dates as 2024-03-31, so that days and months cannot be mixed up."
        )
    return dates


def _places(names: list[str], period: str | None) -> list[float] | None:
    """Each group's place on a line, if all are distinct numbers or periods. The rows without a value have none."""
    known = [name for name in names if name != NO_VALUE]
    if period is None and all(map(_is_season, known)):
        return None
    numbers = [number for number in map(meaning, known) if isinstance(number, float) and np.isfinite(number)]
    places = numbers or _years(known)
    if len(set(places)) < len(known):
        return None
    return places + [np.nan] * (len(names) - len(known))


def _is_season(name: str) -> bool:
    """Whether it can be two years in a row, as 2011-12 can."""
    years = re.fullmatch(r"(\d{4})-(\d\d)", name)
    return years is not None and (int(years[1]) + 1) % 100 == int(years[2])


def _years(names: list[str]) -> list[float]:
    """When each period starts, in years. Empty unless all are real quarters, all real months or all real days."""
    if not all(re.fullmatch(_PERIOD_NAME, name) for name in names):
        return []
    try:
        periods = [pd.Period(name) for name in names]
    except ValueError:
        return []
    if len({period.freqstr for period in periods}) > 1:
        return []
    days = [period.asfreq("D", how="start") for period in periods]
    return [day.year + (day.day_of_year - 1) / 366 for day in days]
