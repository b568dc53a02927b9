"""The base of every command's result."""

from abc import ABC, abstractmethod
from io import StringIO

import pandas as pd
from rich.console import Console

from debiasbench.render.blocks import Section
from debiasbench.render.latex import to_latex
from debiasbench.render.markdown import to_markdown
from debiasbench.render.pages import fill_template
from debiasbench.render.terminal import to_terminal


class Report(ABC):
    """What a command returns. It shows well in a terminal and in a notebook.

    A subclass gives its records in `to_frame` and lays them out in `results`. Every format follows from those two.
    """

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return the records, as CSV and JSON hold them."""

    @property
    def context(self) -> list[Section]:
        """What the results rest on."""
        return []

    @property
    @abstractmethod
    def results(self) -> list[Section]:
        """What `to_frame` holds, laid out for reading."""

    @property
    def conclusions(self) -> list[Section]:
        """What follows from the results."""
        return []

    @property
    def sections(self) -> list[Section]:
        return [*self.context, *self.results, *self.conclusions]

    def to_markdown(self) -> str:
        """Return the results as Markdown."""
        return to_markdown(self.results)

    def to_html(self) -> str:
        """Return the results as a fragment of a page."""
        return fill_template("fragment.html", sections=self.results)

    def to_latex(self) -> str:
        """Return the results' tables as LaTeX, which needs booktabs."""
        return to_latex(self.results)

    def __repr__(self) -> str:
        text = StringIO()
        to_terminal(self.sections, Console(file=text, width=110, force_jupyter=False))
        return text.getvalue()

    def _repr_html_(self) -> str:
        return fill_template("fragment.html", sections=self.sections)
