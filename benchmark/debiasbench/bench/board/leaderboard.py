"""The leaderboard: results as a ranking, a page and files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from debiasbench.bench.board.failures import fault_sections
from debiasbench.bench.board.findings import answers, tuning_answers
from debiasbench.bench.board.naming import track_title, with_short_names
from debiasbench.bench.board.overview import overview_sections
from debiasbench.bench.board.questions import BeatsExperts, MoreLLMLabels, Versus
from debiasbench.bench.board.ranking import Board, boards, ranking_frame
from debiasbench.bench.board.recommendation import recommendation_sections
from debiasbench.bench.board.samplers import sampler_sections
from debiasbench.bench.board.standard_errors import standard_error_sections
from debiasbench.bench.board.standings import READING, board_section, note_sections
from debiasbench.bench.store.folder import OutputFolder
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import COLOURS, RECOMMENDED
from debiasbench.core.notes import series
from debiasbench.render.blocks import Link, Parts, Row, Section, Table, Text, pictures
from debiasbench.render.formats import to_csv
from debiasbench.render.report import Report, to_html, to_markdown

_PAGE = "leaderboard.html"
_PICTURES_PER_WORKER = 6  # below which starting a worker costs more than it saves
_MOST_LINES = 8  # in a figure, and at first in the page's charts
_UNRANKED = "There is no ranking: it needs a grid point with unlabelled rows on which expert-only mostly succeeds."


@dataclass(frozen=True, repr=False)
class Leaderboard(Report):
    stored: Results
    folder: Path

    @cached_property
    def boards(self) -> list[Board]:
        return boards(self._named)

    def to_frame(self) -> pd.DataFrame:
        """The ranking."""
        return ranking_frame(self.boards)

    @property
    def summary(self) -> pd.DataFrame:
        """The metrics at every grid point, as in summary.csv."""
        return self.stored.summary()

    @cached_property
    def results(self) -> list[Section]:
        rankings = [board_section(board, self._named, explain=not i) for i, board in enumerate(self.boards)]
        return [*(rankings or [Section("Ranking", [Text(_UNRANKED)])]), *self._findings]

    @cached_property
    def conclusions(self) -> list[Section]:
        """A terminal shows these last, and a page first."""
        overview = overview_sections(self.boards, self._pooled, self._named)
        return [*recommendation_sections(self._named), *overview, *fault_sections(self._named)]

    def render(self, jobs: int = 1, drawn: Mapping[str, bytes] | None = None) -> dict[str, bytes]:
        """The pages, figures and tables, by their paths in a folder. Figures among `drawn` are not drawn again."""
        found, files = {f"figures/{picture.name}": picture for picture in pictures(self._document)}, dict(drawn or {})
        missing = [path for path in found if path not in files]
        workers = Parallel(min(jobs, len(missing) // _PICTURES_PER_WORKER) or 1)
        files |= zip(missing, workers(delayed(found[path].draw)() for path in missing), strict=True)
        texts = self._texts({picture.name: files[path] for path, picture in found.items()})
        return {path: files[path] for path in found} | {name: text.encode() for name, text in texts.items()}

    def write(self, jobs: int = 1) -> dict[str, bytes]:
        """Render the report into the folder, and return its files."""
        files = self.render(jobs)
        OutputFolder(self.folder).write_report(files)
        return files

    def stale_files(self) -> list[str]:
        """The files that `write` would change. Figures are taken as they are, since their pixels vary by machine.

        The page and the CSV files are large, so a repository may leave them out.
        """
        from debiasbench.bench.board.explorer import without_library

        paths = {picture.name: self.folder / "figures" / picture.name for picture in pictures(self._document)}
        images = {name: path.read_bytes() if path.is_file() else b"" for name, path in paths.items()}
        stale = [f"figures/{name}" for name, image in images.items() if not image]
        for name, text in self._texts(images).items():
            if not (path := self.folder / name).is_file():
                stale += [name] * (path.suffix not in (".html", ".csv"))
            elif without_library(path.read_text("utf-8", "replace")) != without_library(text):
                stale.append(name)
        return stale

    @cached_property
    def _named(self) -> Results:
        return with_short_names(self.stored)

    @cached_property
    def _pooled(self) -> list[Board]:
        return boards(self._named, by_track=False)

    @cached_property
    def _findings(self) -> list[Section]:
        results, pooled = self._named, self._pooled
        own = [board for board in pooled if board.data == "own"]  # the overview answers for the others
        texts = [*answers(pooled, results, BeatsExperts, MoreLLMLabels), *answers(own, results, Versus)]
        texts += tuning_answers(pooled)
        return [
            *[Section("Findings", texts)] * bool(texts),
            *sampler_sections(results),
            *standard_error_sections(results),
            *note_sections(results),
        ]

    @cached_property
    def _methods(self) -> list[str]:
        return list(dict.fromkeys(self._named.shown["method"]))

    @cached_property
    def _featured(self) -> list[str]:
        """The methods whose lines are drawn: the usual ones, and then the highest placed of the rest."""
        placed = [standing.method for board in self._pooled for standing in board.standings if not standing.combines]
        rivals = [method for method in placed if self._named.methods[method].name != RECOMMENDED]
        order = dict.fromkeys([*COLOURS, RECOMMENDED, *rivals, *self._methods])
        return [method for method in order if method in self._methods][:_MOST_LINES]

    @cached_property
    def _appendix(self) -> list[Section]:
        from debiasbench.bench.board.sweeps import sweep_sections
        from debiasbench.render.plotting import palette

        sweeps, rows = sweep_sections(self._named, palette(self._methods), self._featured), []
        for method in self._methods:
            facts = self._named.methods[method]
            paper = re.search(r"arXiv:(\d+\.\d+)", facts.citation)
            source = Link.to(facts.citation, f"https://arxiv.org/abs/{paper[1]}") if paper else facts.citation
            rows += [Row([method, f"{facts.summary} {facts.departure}".strip(), source])] * (
                not facts.options.get("one_annotator") or facts.name not in self._methods
            )
        return [
            *[Section("Results by option", [Parts("Option", sweeps)], is_folded=True)] * bool(sweeps),
            Section("Methods", [Table("", ["Method", "What it does", "Source"], rows)]),
        ]

    @cached_property
    def _document(self) -> list[Section]:
        from debiasbench.bench.board.details import case_section
        from debiasbench.render.plotting import palette

        colours = palette(self._methods)
        cases = [case_section(about, self._named, colours, self._featured) for about in self._named.cases]
        details = Section("Results by data set", [Parts("Data set", cases)])
        return [*self.conclusions, *self.results, details, *self._appendix]

    def _texts(self, images: Mapping[str, bytes]) -> dict[str, str]:
        manifest, repetitions = self.stored.manifest, self.stored.metrics["repetitions"]
        title = f"Debiasing leaderboard: {self.stored.name}".removesuffix(": leaderboard")
        draws = " to ".join(f"{n:,}" for n in sorted({repetitions.min(), repetitions.max()}))
        subtitle = (
            f"{draws} draws per grid point, seed {manifest.seed}, {series(self.stored.intervals)} intervals, "
            f"debiasbench {manifest.versions['debiasbench']}, results {self.stored.checksum[:8]}."
        )
        return {
            _PAGE: self._page(title, subtitle, images),
            "leaderboard.md": to_markdown(self._document, title, f"{manifest.description} {subtitle}".strip()),
            "summary.csv": to_csv(self.summary, digits=7),
            "coefficients.csv": to_csv(self.stored.coefficients(), digits=5),
            "run.json": manifest.to_json(indent=1) + "\n",
        }

    def _page(self, title: str, subtitle: str, images: Mapping[str, bytes]) -> str:
        from debiasbench.bench.board.details import case_facts
        from debiasbench.bench.board.explorer import charting_library, explorer_data
        from debiasbench.render.plotting import palette

        results = self._named
        [details] = self._document[len(self.conclusions) + len(self.results)].blocks
        assert isinstance(details, Parts)
        return to_html(
            self.conclusions,
            title,
            subtitle,
            images,
            template="leaderboard.html",
            description=results.manifest.description,
            boards=[(track_title(b.track, b.data), b, board_section(b, results)) for b in self.boards],
            reading=READING if self.boards else _UNRANKED,
            cases=[
                (case_facts(about, results), pictures([section]))
                for about, section in zip(results.cases, details.sections, strict=True)
            ],
            rest=[*self._findings, *self._appendix],
            data=explorer_data(results, palette(self._methods), self._featured),
            library=charting_library(),
        )
