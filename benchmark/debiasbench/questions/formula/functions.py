"""All that a formula may compute. A method is listed with its leading dot, and takes its column first."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.cast import as_columns

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Bools
from debiasbench.inputs.cells import category_key, meaning
from debiasbench.questions.formula.values import Basis, Categories, FormulaValue, as_number, as_truth, has_rows

Function = Callable[..., FormulaValue]

MAX_BASIS_SIZE = 100


def _of_one(function: Function) -> Function:
    return lambda x: function(as_number(x))


def _of_two(function: Function) -> Function:
    return lambda x, y: function(as_number(x), as_number(y))


def _equal(x: FormulaValue, y: FormulaValue) -> Bools:
    x, y = (y, x) if isinstance(y, Categories) or isinstance(x, str) else (x, y)
    if isinstance(x, Categories) and isinstance(y, Categories):
        keys = pd.factorize(np.array([category_key(level) for level in (*x.levels, *y.levels)]))[0]
        return keys[x.codes] == keys[len(x.levels) + y.codes]
    if isinstance(x, Categories) and not has_rows(y) and (isinstance(y, str) or not x.is_number):
        return x.codes == x.find(y)
    if isinstance(y, str) and not isinstance(meaning(y), float):
        raise InputError(f"it compares numbers with the word {y!r}")
    return as_number(x) == as_number(meaning(y) if isinstance(y, str) else y)


def _is_in(x: FormulaValue, values: FormulaValue) -> Bools:
    return reduce(np.logical_or, (_equal(x, value) for value in _constants(values)))


def _between(x: FormulaValue, left: FormulaValue, right: FormulaValue) -> Bools:
    return (as_number(left) <= as_number(x)) & (as_number(x) <= as_number(right))


def _constants(values: FormulaValue) -> list[FormulaValue]:
    values = values if isinstance(values, list) else [values]
    if not values or any(map(has_rows, values)):
        raise InputError("it needs a list of words or numbers, as in ['a', 'b']")
    return values


def _where(condition: FormulaValue, yes: FormulaValue, no: FormulaValue) -> FormulaValue:
    if not any(isinstance(v, str) or (isinstance(v, Categories) and not v.is_number) for v in (yes, no)):
        return np.where(as_truth(condition), as_number(yes), as_number(no))

    def words(value: FormulaValue) -> Any:
        if not has_rows(value):
            return spell(value)
        categories = Categories.of(value)
        return np.array(categories.levels, dtype=object)[categories.codes]

    return Categories.of(np.where(as_truth(condition), words(yes), words(no)))


def _mapped(x: FormulaValue, mapping: FormulaValue, keeps_others: bool) -> FormulaValue:
    if not isinstance(mapping, dict):
        raise InputError("it needs pairs, as in {'a': 1, 'b': 0}")
    categories = Categories.of(x)
    new = {categories.find(old): spell(value) for old, value in mapping.items()}
    if not keeps_others and (left := [level for i, level in enumerate(categories.levels) if i not in new]):
        raise InputError(f"it does not list {listing(left)}")
    result = _relabelled(categories, [new.get(i, level) for i, level in enumerate(categories.levels)])
    return as_number(result) if all(isinstance(meaning(level), float) for level in result.levels) else result


def _relabelled(categories: Categories, names: Any) -> Categories:
    levels, codes = np.unique(np.array(names, dtype=object), return_inverse=True)
    return Categories(codes[categories.codes], tuple(levels))


def _of_text(method: str) -> Function:
    """A pandas string method, computed once for each level."""

    def compute(x: FormulaValue, *arguments: FormulaValue, **options: FormulaValue) -> FormulaValue:
        categories = Categories.of(x)
        result = getattr(pd.Series(categories.levels, dtype="string[pyarrow]").str, method)(*arguments, **options)
        if method in ("lower", "upper", "strip"):
            return _relabelled(categories, result)
        return result.to_numpy(float if method in ("len", "count") else bool)[categories.codes]

    return compute


def _factor(x: FormulaValue, contrasts: FormulaValue = None, *, levels: FormulaValue = None) -> Categories:
    categories = Categories.of(x)
    if levels is not None:
        order = [categories.find(level) for level in _constants(levels)]
        if unlisted := [level for i, level in enumerate(categories.levels) if i not in order]:
            raise InputError(f"its levels leave out {listing(unlisted)}. List every level, or drop those rows")
        if len(order) > len(categories.levels):
            raise InputError("it lists a level twice")
        categories = categories.reordered(order)
    for name in ("base", "omit"):  # formulaic's names for the reference level
        if isinstance(reference := getattr(contrasts, name, None), str | float | bool):
            contrasts = replace(contrasts, **{name: categories.levels[categories.find(reference)]})
    return categories if contrasts is None else replace(categories, contrasts=contrasts)


def _relevel(x: FormulaValue, ref: FormulaValue) -> Categories:
    categories = Categories.of(x)
    first = categories.find(ref)
    return categories.reordered(sorted(range(len(categories.levels)), key=lambda i: i != first))


def _as_type(x: FormulaValue, kind: FormulaValue) -> FormulaValue:
    conversions: dict[str, Function] = {
        "float": as_number,
        "int": _of_one(np.trunc),
        "bool": lambda x: as_number(x) != 0,
        "str": _factor,
        "category": _factor,
    }
    if (name := str(kind).rstrip("0123456789")) not in conversions:
        raise InputError(f"its type must be one of {listing(conversions)}")
    return conversions[name](x)


def _spread(measure: Function, x: FormulaValue, ddof: float) -> FormulaValue:
    return measure(as_number(x), ddof=ddof)


def _rank(x: FormulaValue, *, pct: bool = False) -> FormulaValue:
    return pd.Series(as_number(x)).rank(pct=bool(pct)).to_numpy()


def _formulaic(name: str) -> Function:
    """One of formulaic's transforms of a whole column."""

    def option(value: FormulaValue) -> FormulaValue:
        if has_rows(value):
            raise InputError("it takes one column")
        return int(value) if isinstance(value, float) and value.is_integer() else value

    def compute(x: FormulaValue, *arguments: FormulaValue, **keywords: FormulaValue) -> FormulaValue:
        is_basis = name not in ("center", "scale", "standardize")
        sizes = [*arguments[:3], *(keywords.get(key) for key in ("degree", "df", "knots"))] * is_basis
        if any((len(n) if isinstance(n, list) else isinstance(n, float) and n) > MAX_BASIS_SIZE for n in sizes):
            raise InputError(f"it has over {MAX_BASIS_SIZE} columns, the limit")
        result = TRANSFORMS[name](as_number(x), *map(option, arguments), **{k: option(v) for k, v in keywords.items()})
        if not is_basis:
            return np.asarray(result, dtype=float)
        columns = as_columns(result)
        return Basis(dict(columns), getattr(columns, "__formulaic_metadata__", None))

    return compute


def _spelt(functions: dict[str, Function]) -> dict[str, Function]:
    """Each key lists the spellings of one function."""
    return {name: function for names, function in functions.items() for name in names.split()}


_ELEMENTARY = "abs sqrt exp exp2 expm1 log2 log10 log1p sign floor ceil trunc square cbrt sin cos tan tanh arcsinh"

CONDITIONS = _spelt(
    {
        "== .eq": _equal,
        "!= .ne": lambda x, y: ~_equal(x, y),
        "< .lt": _of_two(operator.lt),
        "<= .le": _of_two(operator.le),
        "> .gt": _of_two(operator.gt),
        ">= .ge": _of_two(operator.ge),
        "in %in% .isin np.isin": _is_in,
        ".between": _between,
    }
)
CONNECTIVES = _spelt(
    {
        "& && and np.logical_and": lambda x, y: as_truth(x) & as_truth(y),
        "| || or np.logical_or": lambda x, y: as_truth(x) | as_truth(y),
        "! ~ not np.logical_not": lambda x: ~as_truth(x),
    }
)
FACTORS = _spelt(
    {
        "C": _factor,
        "factor as.factor as.character": lambda x, levels=None: _factor(x, levels=levels),
        "relevel": _relevel,
    }
)
CONTRASTS = {
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{f"contr.{n}": getattr(TRANSFORMS["contr"], n) for n in ("treatment", "SAS", "sum", "helmert", "diff", "poly")},
}
# These read a whole column, so they can take a covariate but no label.
STATISTICS = _spelt(
    {
        **{f"{name} np.{name} .{name}": _of_one(getattr(np, name)) for name in ("mean", "median", "min", "max", "sum")},
        "sd .std": partial(_spread, np.std, ddof=1),
        "var .var": partial(_spread, np.var, ddof=1),
        "np.std": partial(_spread, np.std, ddof=0),
        "np.var": partial(_spread, np.var, ddof=0),
        "quantile np.quantile .quantile": lambda x, q: np.quantile(as_number(x), float(q)),
        "rank .rank": _rank,
        **{name: _formulaic(name) for name in ("center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc")},
    }
)
TEXT_METHODS = {
    f".str.{name}": _of_text(name)
    for name in ("contains", "startswith", "endswith", "len", "count", "lower", "upper", "strip")
}
FUNCTIONS: dict[str, Function] = {
    **CONDITIONS,
    **CONNECTIVES,
    **FACTORS,
    **CONTRASTS,
    **STATISTICS,
    **TEXT_METHODS,
    **_spelt(
        {
            "I": lambda x: x,
            "c": lambda *values: list(values),
            "{}": lambda *items: dict(zip(_constants(list(items[::2])), _constants(list(items[1::2])), strict=True)),
            "+ .add": _of_two(operator.add),
            "- .sub": _of_two(operator.sub),
            "* .mul": _of_two(operator.mul),
            "/ .div": _of_two(operator.truediv),
            "// %/%": _of_two(operator.floordiv),
            "% %% np.mod": _of_two(operator.mod),
            "** ^ .pow np.power": _of_two(operator.pow),
            "negative": _of_one(operator.neg),
            **{f"{name} np.{name}": _of_one(getattr(np, name)) for name in _ELEMENTARY.split()},
            ".abs": _of_one(np.abs),
            "ceiling": _of_one(np.ceil),
            "asinh": _of_one(np.arcsinh),
            "exp10": _of_one(partial(np.power, 10)),
            "log np.log": lambda x, base=np.e: np.log(as_number(x)) / np.log(as_number(base)),
            "round np.round .round": lambda x, digits=0: np.round(as_number(x), int(digits)),
            "pmin np.minimum": _of_two(np.minimum),
            "pmax np.maximum": _of_two(np.maximum),
            "np.clip .clip": lambda x, lower=None, upper=None: np.clip(
                as_number(x), *(None if end is None else as_number(end) for end in (lower, upper))
            ),
            "np.digitize": lambda x, bins: np.digitize(as_number(x), _constants(bins)).astype(float),
            "ifelse np.where": _where,
            "as.numeric": as_number,
            "as.integer": _of_one(np.trunc),
            ".astype": _as_type,
            ".map": partial(_mapped, keeps_others=False),
            ".replace": partial(_mapped, keeps_others=True),
        }
    ),
}
CONSTANTS: dict[str, FormulaValue] = {
    "True": True,
    "TRUE": True,
    "False": False,
    "FALSE": False,
    "None": None,
    "pi": np.pi,
    "np.pi": np.pi,
    "np.e": np.e,
    "np.inf": np.inf,
    **{name: name for name in ("int", "float", "bool", "str")},
}

_REMEDIES = {
    "shift lag lead diff rolling expanding ewm cumsum cummax cummin cumprod pct_change groupby transform ave roll": (
        "It reads other rows, but a formula works row by row. For a covariate, add the result to your table as a "
        "column. A label may only be transformed row by row, since experts know it on some rows only."
    ),
    "offset": (
        "For a rate, put the exposure on the left, as in 'I(count / exposure) ~ x' with --model poisson, or add "
        "log(exposure) as a term. For a linear model, subtract it, as in 'I(y - before) ~ x'."
    ),
    "fillna isna isnull notna notnull na isnan": "Rows that lack a covariate are dropped. Fill them in your table.",
    "cut qcut": "For bands, write C(np.digitize(x, [30, 60])).",
    "s ns te": "For a spline, write cr(x, df=4) or bs(x, df=4).",
    "i ordered Categorical": "For one dummy for each value, write C(x).",
    "interaction": "For an interaction, write a:b.",
    "cbind": "The outcome is one column, with one row for each text.",
}


def unlisted(name: str) -> InputError:
    """The error for a function or method that formulas do not have, with what to write instead."""
    remedy = next((text for names, text in _REMEDIES.items() if name.rpartition(".")[2] in names.split()), None)
    remedy = remedy or (
        "It may hold columns, arithmetic, comparisons and functions such as C, I, log, sqrt, scale and poly "
        "(docs/formulas.md lists them). Add anything else to your table as a column."
    )
    return InputError(f"A formula cannot use {name[:60]}(). {remedy}")
