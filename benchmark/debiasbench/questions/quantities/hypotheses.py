"""Linear hypotheses such as "a - b = 0"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from debiasbench.core.errors import InputError, unknown
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import Estimate, Quantities
from debiasbench.inputs.cells import meaning
from debiasbench.questions.formula.reader import Reader

_REMEDY = 'Write sums of terms, each with any factor, as in "a - 2*b = 0"; put a name that is a number in backticks.'


@dataclass(frozen=True)
class Contrasts:
    """Each is a row of `matrix` times the terms, less its constant."""

    names: tuple[str, ...]
    terms: tuple[str, ...]
    matrix: Floats
    constants: Floats

    @classmethod
    def read(cls, hypotheses: Sequence[str], terms: Sequence[str]) -> "Contrasts":
        names = tuple(dict.fromkeys(" ".join(text.split()) for text in hypotheses))
        rows = np.array([_equation(text, terms) for text in names])
        titles = tuple(f"{name} = 0" if name in terms else name for name in names)
        return cls(titles, tuple(terms), matrix=rows[:, :-1], constants=rows[:, -1])

    def resting_on(self, terms: Sequence[str]) -> list[str]:
        """The names of those that involve any of these terms."""
        return np.compress(self.matrix[:, np.isin(self.terms, terms)].any(axis=1), self.names).tolist()

    def of(self, estimate: Estimate) -> Estimate | None:
        """Those for which the estimate has every term. None if there is none, or its covariance is unknown."""
        is_known = np.isin(self.terms, estimate.terms)
        kept = np.flatnonzero(~self.matrix[:, ~is_known].any(axis=1))
        if not len(kept) or not estimate.has_covariances:
            return None
        places = [estimate.terms.index(term) for term in np.compress(is_known, self.terms)]
        jacobian = np.zeros((len(kept), len(estimate.terms)))
        jacobian[:, places] = self.matrix[np.ix_(kept, np.flatnonzero(is_known))]
        values = jacobian @ estimate.coefficients - self.constants[kept]
        return estimate.derived(Quantities(tuple(self.names[i] for i in kept), values, jacobian))


def _equation(text: str, terms: Sequence[str]) -> Floats:
    """The terms' weights, and then the constant on the right side.

    The difference of the two sides is computed with all terms at zero, and with each in turn at one. One more point
    shows whether it is linear.
    """
    plain, used = _with_plain_names(text, terms)
    left, _, right = plain.replace("==", "=").partition("=")
    probe = np.sqrt(np.arange(len(used)) + 2)
    points = np.column_stack([np.zeros(len(used)), np.eye(len(used)), probe])
    columns = {f"t{place}": values for place, values in zip(used, points, strict=True)}
    try:
        reader = Reader(f"I(({left}) - ({right or 0}))", columns)
        _, difference = reader.factor()
        at_zero, *at_ones, at_probe = difference.compute(columns)
    except (InputError, RecursionError) as error:
        raise InputError(f"Cannot read the hypothesis {text[:200]!r}. {_REMEDY}") from error
    weights = np.array(at_ones) - at_zero
    is_linear = np.isclose(at_zero + weights @ probe, at_probe, atol=0)
    if reader.next.text or not weights.any() or not is_linear:
        raise InputError(f"The hypothesis {text[:200]!r} must be one linear equation in the terms. {_REMEDY}")
    row = np.zeros(len(terms) + 1)
    row[used] = weights
    row[-1] = -at_zero
    return row


def _with_plain_names(text: str, terms: Sequence[str]) -> tuple[str, list[int]]:
    """The text with t0, t1 and so on in place of the terms, which may hold any character, and the numbers used."""
    places = {f"`{term}`": place for place, term in enumerate(terms)}
    places |= {term: place for place, term in enumerate(terms) if not isinstance(meaning(term), float)}
    any_term = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    pieces = re.split(rf"(?<![\w.])({any_term})(?![\w.\[])", text)
    for arithmetic in pieces[::2]:
        without_exponents = re.sub(r"(?<=\d)[eE][-+]?\d+", "", arithmetic)
        stray = re.search(r"[^-+*/()=\s\d.][^-+*/=]*", without_exponents)
        if stray:
            raise unknown("term in --hypothesis:", stray[0].strip(" `"), terms)
    used = [places[spelling] for spelling in pieces[1::2]]
    pieces[1::2] = [f" t{place} " for place in used]
    return "".join(pieces), sorted(set(used))
