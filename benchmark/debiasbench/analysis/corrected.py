"""What `estimate` and `shares` return has this in common: records by method, a figure, and a page for a co-author."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from debiasbench.analysis.facts import sample_section
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.defaults import RECOMMENDED, UNCORRECTED
from debiasbench.core.errors import InputError
from debiasbench.core.files import write_file
from debiasbench.core.fitting import Fit
from debiasbench.core.notes import series
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.questions.documents import reliabilities
from debiasbench.render.agreement import describe_coders
from debiasbench.render.blocks import Picture, Section, Table, Text
from debiasbench.render.report import Report, to_html, to_latex

_MOST_ANNOTATORS = 2  # in a table or a figure; with more, only the first is shown


@dataclass(frozen=True, repr=False)
class Corrected(Report):
    population: Population
    sample: Sample
    fits: list[Fit]
    alpha: float
    intervals: Intervals
    seed: int
    records: pd.DataFrame
    notes: list[str]

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def _figure(self, kind: str) -> bytes: ...

    def to_frame(self) -> pd.DataFrame:
        """One record for each method, annotator and row of the table, with nothing folded away."""
        return self.records.copy()

    @property
    def reliability(self) -> dict[str, float | None]:
        """Krippendorff's alpha for each label that has several coders."""
        return {found.label: found.alpha for found in reliabilities(self.population, self.sample)}

    @property
    def reported(self) -> Fit:
        """The fit to report: the recommended method's, or else the first correction's."""
        answered = [fit for fit in self.fits if fit.estimate]
        return min(
            answered,
            key=lambda fit: (fit.method.title != RECOMMENDED, not fit.method.debiases, not fit.method.uses_gold),
        )

    @property
    def context(self) -> list[Section]:
        notes = [Text(text, lead="Note:") for text in self.notes]
        return [sample_section(self.population, self.sample, self.intervals, notes, *self._model)]

    @property
    @abstractmethod
    def _model(self) -> tuple[str, bool]:
        """The model in words, and whether the classes' coding matters to it."""

    @property
    @abstractmethod
    def _estimand(self) -> str:
        """A sentence for the methods paragraph."""

    @property
    def _level(self) -> str:
        return f"{100 - 100 * self.alpha:g}% intervals"

    @property
    def _shown(self) -> pd.DataFrame:
        """The records, without the annotators that are folded away."""
        return self.records[~self.records["annotator"].isin(self._folded_annotators)]

    @property
    def _folded_annotators(self) -> list[str]:
        names = [name for name in self.records["annotator"].unique() if name not in ("all", "none")]
        return names[1:] if len(names) > _MOST_ANNOTATORS else []

    @property
    def _advice(self) -> str:
        text = f" Report {RECOMMENDED}; the others are for comparison." * (self.reported.method.title == RECOMMENDED)
        more = len(self._folded_annotators)
        return text + f" The {more} other annotators' own fits are in the CSV and JSON records." * bool(more)

    def to_latex(self) -> str:
        return to_latex(self.results)

    def plot(self, path: str | Path) -> None:
        """Write the figure as PNG, PDF or SVG."""
        from debiasbench.render.plotting import save

        save(path, self._figure)

    def report(self, path: str | Path) -> None:
        """Write one self-contained page with the table, the figure, the agreement, the checks and the methods."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report's file name must end in .html, unlike {str(path)!r}.")
        [facts], picture = self.context, Picture("figure.png", self.title, partial(self._figure, "png"))
        sections = [
            Section("Results", [*(block for section in self.results for block in section.blocks), picture]),
            Section("Methods", [Text(self.methods_paragraph)]),
            Section("The data", [block for block in facts.blocks if not isinstance(block, Table)]),
            Section("The annotators", [block for block in facts.blocks if isinstance(block, Table)]),
            Section("Checks of the sample", [Text(check) for check in self.population.checks]),
        ]
        subtitle = f"debiasbench {version('debiasbench')}, seed {self.seed}"
        page = to_html([own for own in sections if own.blocks], self.title, subtitle, {picture.name: picture.draw()})
        write_file(Path(path), page)

    @property
    def methods_paragraph(self) -> str:
        """How the result was made, for a paper's methods section."""
        sample, population, reported = self.sample, self.population, self.reported.method
        annotators = [annotation.name for annotation in sample.annotations if annotation.answers]
        others = {
            fit.method.title: fit.method for fit in self.fits if fit.estimate and fit.method.title != reported.title
        }
        cited = [f"{title} ({own.citation})" if own.citation else title for title, own in others.items()]
        source = f" ({reported.citation})" * bool(reported.citation)
        sentences = [
            f"We analysed N = {sample.n_total:,} rows.",
            f"Each has a prediction of {series(list(sample.question.labels))} by {series(annotators)}."
            * bool(annotators),
            f"Experts labelled n = {sample.n_expert:,}, drawn {population.drawn or 'uniformly at random'}.",
            *map(describe_coders, reliabilities(population, sample)),
            self._estimand,
            f"We report {reported.title}{source}.",
            f"For comparison we give {series(cited)}." * bool(cited),
            f"{UNCORRECTED} is the uncorrected analysis." * (UNCORRECTED in others),
            f"The {self._level} are each method's own"
            + ", widened for annotator errors that the expert rows may lack" * (self.intervals == "guarded")
            + ".",
            f"All was computed with debiasbench {version('debiasbench')} and the seed {self.seed}.",
        ]
        return " ".join(filter(None, sentences))
