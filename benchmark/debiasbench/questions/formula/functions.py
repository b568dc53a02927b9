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
    """Wrap a function of one number, so that it takes no other argument."""
    return lambda x: function(as_number(x))


def _of_two(function: Function) -> Function:
    return lambda x, y: function(as_number(x), as_number(y))


def _equal(x: FormulaValue, y: FormulaValue) -> Bools:
    """Compare categories by their levels, and anything else as numbers. A number in quotes is that number."""
    if isinstance(y, Categories) or isinstance(x, str):  # Categories go on the left, and a word on the right.
        x, y = y, x
    if isinstance(x, Categories):
        if isinstance(y, Categories):
            keys, _ = pd.factorize(np.array([category_key(level) for level in x.levels + y.levels]))
            return keys[x.codes] == keys[len(x.levels) + y.codes]
        names_a_level = isinstance(y, str) or not (has_rows(y) or x.is_number)
        if names_a_level:  # Otherwise the levels are read as numbers below.
            return x.codes == x.find(y)
    if isinstance(y, str):
        if not isinstance(meaning(y), float):
            raise InputError(f"it compares numbers with the word {y!r}")
        y = meaning(y)
    return as_number(x) == as_number(y)


def _is_in(x: FormulaValue, values: FormulaValue) -> Bools:
    return reduce(np.logical_or, (_equal(x, value) for value in _constants(values)))


def _between(x: FormulaValue, left: FormulaValue, right: FormulaValue) -> Bools:
    return (as_number(left) <= as_number(x)) & (as_number(x) <= as_number(right))


def _constants(values: FormulaValue) -> list[FormulaValue]:
    if not isinstance(values, list):
        values = [values]
    if not values or any(map(has_rows, values)):
        raise InputError("it needs a list of words or numbers, as in ['a', 'b']")
    return values


def _mapping(*items: FormulaValue) -> dict[FormulaValue, FormulaValue]:
    """Pair keys and values that are given in turn."""
    keys = _constants(list(items[::2]))
    values = _constants(list(items[1::2]))
    return dict(zip(keys, values, strict=True))


def _where(condition: FormulaValue, yes: FormulaValue, no: FormulaValue) -> FormulaValue:
    if _holds_words(yes) or _holds_words(no):
        return Categories.of(np.where(as_truth(condition), _as_words(yes), _as_words(no)))
    return np.where(as_truth(condition), as_number(yes), as_number(no))


def _holds_words(value: FormulaValue) -> bool:
    return isinstance(value, str) or (isinstance(value, Categories) and not value.is_number)


def _as_words(value: FormulaValue) -> Any:
    if not has_rows(value):
        return spell(value)
    categories = Categories.of(value)
    return np.array(categories.levels, dtype=object)[categories.codes]


def _clip(x: FormulaValue, lower: FormulaValue = None, upper: FormulaValue = None) -> FormulaValue:
    lower = -np.inf if lower is None else lower
    upper = np.inf if upper is None else upper
    return np.clip(as_number(x), as_number(lower), as_number(upper))


def _mapped(x: FormulaValue, mapping: FormulaValue, keeps_others: bool) -> FormulaValue:
    """Give the levels new names. The result is a number if every name is one."""
    if not isinstance(mapping, dict):
        raise InputError("it needs pairs, as in {'a': 1, 'b': 0}")
    categories = Categories.of(x)
    new_names = {categories.find(old): spell(new) for old, new in mapping.items()}
    others = [level for i, level in enumerate(categories.levels) if i not in new_names]
    if others and not keeps_others:
        raise InputError(f"it does not list {listing(others)}")
    result = _relabelled(categories, [new_names.get(i, level) for i, level in enumerate(categories.levels)])
    if all(isinstance(meaning(level), float) for level in result.levels):
        return as_number(result)
    return result


def _relabelled(categories: Categories, names: Any) -> Categories:
    """Name each level anew, and merge those that then share a name."""
    levels, codes = np.unique(np.array(names, dtype=object), return_inverse=True)
    return Categories(codes[categories.codes], tuple(levels))


def _text_method(name: str) -> Function:
    """Wrap one of pandas' string methods, so that it is computed once for each level."""

    def compute(x: FormulaValue, *arguments: FormulaValue, **keywords: FormulaValue) -> FormulaValue:
        categories = Categories.of(x)
        levels = pd.Series(categories.levels, dtype="string[pyarrow]")
        result = getattr(levels.str, name)(*arguments, **keywords)
        if name in ("lower", "upper", "strip"):
            return _relabelled(categories, result)
        return result.to_numpy(float if name in ("len", "count") else bool)[categories.codes]

    return compute


def _factor(x: FormulaValue, contrasts: FormulaValue = None, *, levels: FormulaValue = None) -> Categories:
    """C(x): categories, with any order of their levels and any contrasts."""
    categories = Categories.of(x)
    if levels is not None:
        order = [categories.find(level) for level in _constants(levels)]
        left_out = [level for i, level in enumerate(categories.levels) if i not in order]
        if left_out:
            raise InputError(f"its levels leave out {listing(left_out)}. List every level, or drop those rows")
        if len(order) > len(categories.levels):
            raise InputError("it lists a level twice")
        categories = categories.reordered(order)
    if contrasts is None:
        return categories

    for option in ("base", "omit"):  # These are formulaic's names for the reference level.
        reference = getattr(contrasts, option, None)
        if isinstance(reference, str | float | bool):
            level = categories.levels[categories.find(reference)]
            contrasts = replace(contrasts, **{option: level})
    return replace(categories, contrasts=contrasts)


def _relevel(x: FormulaValue, ref: FormulaValue) -> Categories:
    categories = Categories.of(x)
    order = list(range(len(categories.levels)))
    order.insert(0, order.pop(categories.find(ref)))
    return categories.reordered(order)


def _as_type(x: FormulaValue, kind: FormulaValue) -> FormulaValue:
    conversions: dict[str, Function] = {
        "float": as_number,
        "int": _of_one(np.trunc),
        "bool": lambda x: as_number(x) != 0,
        "str": _factor,
        "category": _factor,
    }
    name = str(kind).rstrip("0123456789")  # int64 is int.
    if name not in conversions:
        raise InputError(f"its type must be one of {listing(conversions)}")
    return conversions[name](x)


def _spread(measure: Function, x: FormulaValue, ddof: float) -> FormulaValue:
    return measure(as_number(x), ddof=ddof)


def _rank(x: FormulaValue, *, pct: bool = False) -> FormulaValue:
    return pd.Series(as_number(x)).rank(pct=bool(pct)).to_numpy()


def _transform(name: str, /, x: FormulaValue, *arguments: FormulaValue, **keywords: FormulaValue) -> FormulaValue:
    """Apply one of formulaic's transforms to a whole column."""
    options = {key: _option(value) for key, value in keywords.items()}
    return TRANSFORMS[name](as_number(x), *map(_option, arguments), **options)


def _option(value: FormulaValue) -> FormulaValue:
    """A formula's numbers are floats, but formulaic needs a degree as an integer."""
    if has_rows(value):
        raise InputError("it takes one column")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _scaled(name: str, /, x: FormulaValue, *arguments: FormulaValue, **keywords: FormulaValue) -> FormulaValue:
    return np.asarray(_transform(name, x, *arguments, **keywords), dtype=float)


def _basis(name: str, /, x: FormulaValue, *arguments: FormulaValue, **keywords: FormulaValue) -> Basis:
    """Compute a polynomial or a spline, unless its degree, its df or its knots would give it too many columns."""
    for option in (*arguments[:3], *map(keywords.get, ("degree", "df", "knots"))):
        size = len(option) if isinstance(option, list) else option
        if isinstance(size, int | float) and size > MAX_BASIS_SIZE:
            raise InputError(f"it has over {MAX_BASIS_SIZE} columns, the limit")
    columns = as_columns(_transform(name, x, *arguments, **keywords))
    return Basis(dict(columns), getattr(columns, "__formulaic_metadata__", None))


def _spelt(functions: dict[str, Function]) -> dict[str, Function]:
    """Give each function under all of its spellings, which its key lists with spaces between them."""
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
        **{name: partial(_scaled, name) for name in ("center", "scale", "standardize")},
        **{name: partial(_basis, name) for name in ("poly", "bs", "cr", "cs", "cc")},
    }
)
TEXT_METHODS = {
    f".str.{name}": _text_method(name)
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
            "{}": _mapping,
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
            "np.clip .clip": _clip,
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
    "s ns te": "For a spline, write bs(x, df=4), or cr(x, df=4, constraints='center') for a natural one.",
    "i ordered Categorical": "For one dummy for each value, write C(x).",
    "interaction": "For an interaction, write a:b.",
    "cbind": "The outcome is one column, with one row for each text.",
}


def unlisted(name: str) -> InputError:
    """Return the error for a function or method that formulas do not have, with what to write instead."""
    refusal = f"A formula cannot use {name[:60]}()."
    last_word = name.rpartition(".")[2]
    for names, remedy in _REMEDIES.items():
        if last_word in names.split():
            return InputError(f"{refusal} {remedy}")
    return InputError(
        f"{refusal} It may hold columns, arithmetic, comparisons and functions such as C, I, log, sqrt, scale and poly "
        "(docs/formulas.md lists them). Add anything else to your table as a column."
    )
