"""What the results of `estimate` and `shares` have in common: records by method, a figure, and a co-author's page."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar

import pandas as pd

from debiasbench.analysis.facts import describe_subset, sample_section, whole_subset
from debiasbench.analysis.layout import column_facts, fact_rows
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.method import Method
from debiasbench.core.defaults import RECOMMENDED, UNCORRECTED
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.core.errors import InputError
from debiasbench.core.files import write_file
from debiasbench.core.fitting import Fit
from debiasbench.core.notes import series
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.questions.documents import reliabilities
from debiasbench.render.agreement import describe_coders
from debiasbench.render.blocks import Picture, Row, Section, Table, Text, describe_level
from debiasbench.render.pages import fill_template
from debiasbench.render.report import Report

_MOST_ANNOTATORS = 2  # With more than this, tables and figures show only the first.


@dataclass(frozen=True, repr=False)
class Corrected(Report):
    """Several methods' fits of one question. A subclass says what was estimated, and lays out its table and figure."""

    population: Population
    sample: Sample
    fits: list[Fit]
    alpha: float
    intervals: Intervals
    seed: int
    records: pd.DataFrame
    notes: list[str]

    _shows_coding: ClassVar[bool] = True  # Whether a reader needs to know how the classes were coded.

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def _model(self) -> str:
        """The model in words."""

    @property
    @abstractmethod
    def _estimand(self) -> str:
        """What was estimated, as a sentence for the methods paragraph."""

    @abstractmethod
    def _figure(self, kind: str) -> bytes:
        """Draw the figure in a format such as "png"."""

    def to_frame(self) -> pd.DataFrame:
        """Return one record for each method, annotator and row of the table, with nothing folded away."""
        return self.records.copy()

    @property
    def reliability(self) -> dict[str, float | None]:
        """Krippendorff's alpha for each label that has several coders."""
        return {found.label: found.alpha for found in reliabilities(self.population, self.sample)}

    @property
    def reported(self) -> Fit:
        """The fit to report: the recommended method's, or else the first correction's, or else the experts'."""
        answered = [fit for fit in self.fits if fit.estimate]
        return max(
            answered, key=lambda fit: (fit.method.title == RECOMMENDED, fit.method.debiases, fit.method.uses_gold)
        )

    @property
    def context(self) -> list[Section]:
        return [
            sample_section(self.population, self.sample, self.intervals, self.notes, self._model, self._shows_coding)
        ]

    def plot(self, path: str | Path) -> None:
        """Write the figure as PNG, PDF or SVG."""
        from debiasbench.render.plotting import save

        save(path, self._figure)

    def report(self, path: str | Path) -> None:
        """Write one self-contained page with the table, the figure, the agreement, the checks and the methods."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report's file name must end in .html, unlike {str(path)!r}.")
        [tables] = self.results
        [facts] = self.context
        picture = Picture("figure.png", self.title, partial(self._figure, "png"))
        sections = [
            Section("Results", [*tables.blocks, picture]),
            Section("Methods", [Text(self.methods_paragraph)]),
            Section("The data", [block for block in facts.blocks if isinstance(block, Text)]),
            Section("The annotators", [block for block in facts.blocks if isinstance(block, Table)]),
            Section("Checks of the sample", [Text(check) for check in self.population.checks]),
        ]
        page = fill_template(
            "page.html",
            title=self.title,
            subtitle=f"debiasbench {version('debiasbench')}, seed {self.seed}",
            sections=[section for section in sections if section.blocks],
            images={picture.name: picture.draw()},
        )
        write_file(Path(path), page)

    @property
    def methods_paragraph(self) -> str:
        """How the result was made, for a paper's methods section."""
        sample = self.sample
        sentences = [f"We analysed N = {sample.n_total:,} rows."]
        annotators = [annotation.name for annotation in sample.annotations if annotation.answers]
        if annotators:
            sentences.append(
                f"Each has a prediction of {series(list(sample.question.labels))} by {series(annotators)}."
            )
        drawn = self.population.drawn or "uniformly at random"
        sentences.append(f"Experts labelled n = {sample.n_expert:,}, drawn {drawn}.")
        sentences += describe_subset(self.population, sample)
        sentences += [describe_coders(found, with_remedy=False) for found in reliabilities(self.population, sample)]

        others = {fit.method.title: _cited(fit.method) for fit in self.fits if fit.estimate}
        sentences += [self._estimand, f"We report {others.pop(self.reported.method.title)}."]
        if others:
            sentences.append(f"For comparison we give {series(list(others.values()))}.")
        if UNCORRECTED in others:
            sentences.append(f"{UNCORRECTED} is the uncorrected analysis.")

        guard = ", widened for annotator errors that the expert rows may lack" if self.intervals == "guarded" else ""
        sentences.append(f"The {describe_level(self.alpha)} are each method's own{guard}.")
        sentences.append(f"All was computed with debiasbench {version('debiasbench')} and the seed {self.seed}.")
        return " ".join(sentences)

    @property
    def _folded_annotators(self) -> list[str]:
        """The annotators whose own fits tables and figures leave out."""
        names = [name for name in self.records["annotator"].unique() if name not in ("all", "none")]
        return names[1:] if len(names) > _MOST_ANNOTATORS else []

    def _shown(self, records: pd.DataFrame) -> pd.DataFrame:
        """Leave out the folded annotators, and title each fit's `column`: its method, and its annotator if need be."""
        records = records[~records["annotator"].isin(self._folded_annotators)]
        titles = records["method"]
        has_one_annotator = ~records["annotator"].isin(["all", "none"])
        if records.loc[has_one_annotator, "annotator"].nunique() > 1:
            titles = titles.mask(has_one_annotator, titles + " (" + records["annotator"] + ")")
        return records.assign(column=titles)

    def _sample_rows(self, records: pd.DataFrame) -> list[Row]:
        """Return the foot of the table of these records: each column's N, n and agreement."""
        uses_gold = {fit.method.title: fit.method.uses_gold for fit in self.fits}
        found = agreements(self.sample)
        columns = records.drop_duplicates("column").itertuples()
        return fact_rows([column_facts(self.sample, found, fit.annotator, uses_gold[fit.method]) for fit in columns])

    @property
    def _where(self) -> str:
        """The subset as the end of a title, since a table or a figure may travel alone."""
        subset = whole_subset(self.population)
        return f", where {subset}" if subset else ""

    @property
    def _advice(self) -> str:
        """The end of the table's caption."""
        subset = whole_subset(self.population)
        text = f" For the rows where {subset}." if subset else ""
        if self.reported.method.title == RECOMMENDED:
            text += f" Report {RECOMMENDED}; the others are for comparison."
        if self._folded_annotators:
            text += f" The {len(self._folded_annotators)} other annotators' own fits are in the CSV and JSON records."
        return text


def _cited(method: Method) -> str:
    return f"{method.title} ({method.citation})" if method.citation else method.title
