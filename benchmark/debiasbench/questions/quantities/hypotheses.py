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
        return cls(
            tuple(f"{name} = 0" if name in terms else name for name in names), tuple(terms), rows[:, :-1], rows[:, -1]
        )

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
    """The terms' weights, and then the constant on the right side."""
    # A term may hold any character, so each is replaced by a plain name. One that is a number needs backticks.
    spellings = {f"`{term}`": i for i, term in enumerate(terms)}
    spellings |= {term: i for i, term in enumerate(terms) if not isinstance(meaning(term), float)}
    any_term = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    pieces = re.split(rf"(?<![\w.])({any_term})(?![\w.\[])", text)
    for other in pieces[::2]:
        if stray := re.search(r"[^-+*/()=\s\d.][^-+*/=]*", re.sub(r"(?<=\d)[eE][-+]?\d+", "", other)):
            raise unknown("term in --hypothesis:", stray[0].strip(" `"), terms)
    pieces[1::2] = [f" t{spellings[piece]} " for piece in pieces[1::2]]
    left, _, right = "".join(pieces).replace("==", "=").partition("=")
    remedy = 'Write sums of terms, each with any factor, as in "a - 2*b = 0"; put a name that is a number in backticks.'
    # The difference of its sides is computed with the terms at zero, at each unit vector, and at one more point.
    used = sorted(set(pieces[1::2]))
    points = np.column_stack([np.zeros(len(used)), np.eye(len(used)), np.sqrt(np.arange(len(used)) + 2)])
    columns = {name.strip(): values for name, values in zip(used, points, strict=True)}
    try:
        reader = Reader(f"I(({left}) - ({right or 0}))", columns)
        constant, *values, last = reader.factor()[1].compute(columns)
    except (InputError, RecursionError) as error:
        raise InputError(f"Cannot read the hypothesis {text[:200]!r}. {remedy}") from error
    weights = np.array(values) - constant
    if reader.next.text or not weights.any() or not np.isclose(constant + weights @ points[:, -1], last, atol=0):
        raise InputError(f"The hypothesis {text[:200]!r} must be one linear equation in the terms. {remedy}")
    row = np.zeros(len(terms) + 1)
    row[[int(name[2:]) for name in used]], row[-1] = weights, -constant
    return row
