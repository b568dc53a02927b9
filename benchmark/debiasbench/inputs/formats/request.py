"""What the caller wants from a source: which of its tables, and which columns."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.inputs.cells import INERT, tidy_text

Chooser = Callable[
    [list[str]], list[str]
]  # It picks from a header the columns to read, and raises if some are missing.

UNNAMED = "Unnamed: "


@dataclass(frozen=True)
class TableRequest:
    choose: Chooser
    sheet: str | None
    split: str | None
    encoding: str | None
    codes: Chooser | None = None  # It picks the columns in which 1.1 and 1.10 differ.

    @property
    def verbatim(self) -> bool:
        """Whether the whole table is wanted as it stands, to be written out again."""
        return self.choose is list

    def needs_meaning(self, column: str) -> bool:
        """Whether it matters if a column's codes stand for classes or for numbers."""
        return not self.verbatim and not (self.codes and column in self.codes([column]))

    def allow(self, options: Collection[str], kind: str) -> None:
        """Refuse any option but these, which are all that this kind of source takes."""
        for option in ("sheet", "split", "encoding"):
            if getattr(self, option) is not None and option not in options:
                raise InputError(f"--{option} does not apply to {kind}. Leave it out.")

    def columns(self, header: Iterable[object]) -> dict[int, str]:
        """Return the chosen columns' tidied names, by position."""
        texts = (text if self.verbatim else re.sub(INERT, r"\1", text) for text in map(tidy_text, header))
        names = [text or f"{UNNAMED}{position}" for position, text in enumerate(texts)]
        chosen = self.choose(list(names))
        if chosen == names:
            return dict(enumerate(names))
        return {position: name for wanted in chosen for position, name in enumerate(names) if name == wanted}


def pick(kind: str, names: Collection[str], wanted: str | None, flag: str) -> str:
    """Return the sheet, object or split that was asked for, or the only one."""
    if wanted is not None:
        if wanted not in names:
            raise unknown(kind, wanted, names)
        return wanted
    if not names:
        raise InputError(f"It holds no {kind} with data. Save the table again.")
    if len(names) > 1:
        raise InputError(f"It holds {len(names)} {kind}s: {listing(names, most=20)}. Choose one with {flag}.")
    return next(iter(names))
