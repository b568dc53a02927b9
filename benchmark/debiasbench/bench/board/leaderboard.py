"""The leaderboard: stored results as a ranking, a page and files.

`verify` renders stored results again and compares them with their folder. So a change to any text of the pages makes
the folders that were written before it stale.

The modules that draw figures load matplotlib, and are imported only where a page is rendered.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from warnings import catch_warnings

import pandas as pd
from joblib import Parallel, delayed

from debiasbench.bench.board.failures import fault_sections
from debiasbench.bench.board.findings import findings_sections
from debiasbench.bench.board.methods import methods_section, note_sections, shown_methods
from debiasbench.bench.board.naming import describe_range, track_title, with_short_names
from debiasbench.bench.board.overview import overview_sections
from debiasbench.bench.board.ranking import Board, make_boards, ranking_frame
from debiasbench.bench.board.recommendation import recommendation_sections
from debiasbench.bench.board.samplers import sampler_sections
from debiasbench.bench.board.standard_errors import standard_error_sections
from debiasbench.bench.board.standings import READING, board_section, with_reading
from debiasbench.bench.store.folder import RANKING_FILE, OutputFolder
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import COLOURS, RECOMMENDED
from debiasbench.core.notes import series
from debiasbench.render.blocks import Block, Picture, Section, Text
from debiasbench.render.formats import to_csv
from debiasbench.render.markdown import to_markdown
from debiasbench.render.pages import fill_template
from debiasbench.render.report import Report

_PICTURES_PER_WORKER = 6  # With fewer, starting a worker costs more than it saves.
_MOST_LINES = 8  # A figure draws this many methods, and so do the page's charts at first.
_UNRANKED = "There is no ranking: it needs a grid point with unlabelled rows on which expert-only mostly succeeds."


class _CaseBlocks(NamedTuple):
    """What is shown of one case. The Markdown has all of it; the page has charts in place of the results."""

    title: str
    description: list[Block]
    results: list[Block]


@dataclass(frozen=True, repr=False)
class Leaderboard(Report):
    """A run's stored results, and the folder for their pages."""

    stored: Results
    folder: Path
    links_out: bool = True  # Whether the page links to anything but itself. MLflow's frame follows no such link.

    @cached_property
    def boards(self) -> list[Board]:
        return make_boards(self._named)

    def to_frame(self) -> pd.DataFrame:
        """Return the ranking, with one record for each board and method."""
        return ranking_frame(self.boards)

    @property
    def summary(self) -> pd.DataFrame:
        """The metrics at every grid point, as in summary.csv."""
        return self.stored.summary()

    @property
    def results(self) -> list[Section]:
        if not self.boards:
            return [Section("Ranking", [Text(_UNRANKED)]), *self._findings]
        first, *rest = self._rankings
        return [with_reading(first), *rest, *self._findings]

    @cached_property
    def conclusions(self) -> list[Section]:
        """Which method to use. A terminal shows this last, and a page first."""
        return [
            *recommendation_sections(self._named),
            *overview_sections(self.boards, self._pooled, self._named),
            *fault_sections(self._named),
        ]

    def render(self, jobs: int = 1, drawn: Mapping[str, bytes] | None = None) -> dict[str, bytes]:
        """Return the pages, figures and tables by their paths in a folder. Figures in `drawn` are not drawn again."""
        with self.drawing(jobs, drawn or {}) as drawings:
            figures = dict(drawings)
        files = {path: figures[path] for path in self._pictures}
        return files | {path: text.encode() for path, text in self._texts(files).items()}

    @contextmanager
    def drawing(self, jobs: int, drawn: Mapping[str, bytes]) -> Iterator[Iterable[tuple[str, bytes]]]:
        """Give every figure with its path. Workers draw those that are not in `drawn` while the block goes on."""
        missing = [path for path in self._pictures if path not in drawn]
        workers = Parallel(min(jobs, len(missing) // _PICTURES_PER_WORKER) or 1, return_as="generator")
        figures = workers(delayed(self._pictures[path].draw)() for path in missing)
        try:
            yield chain(drawn.items(), zip(missing, figures, strict=True))
        finally:
            with catch_warnings(action="ignore"):  # joblib warns of the figures that an interruption cancels.
                figures.close()

    def write(self, jobs: int = 1) -> dict[str, bytes]:
        """Render the report into the folder, and return its files."""
        files = self.render(jobs)
        OutputFolder(self.folder).write_report(files)
        return files

    def stale_files(self) -> list[str]:
        """Return the files that `write` would change.

        Figures are taken as they are, since their pixels vary by machine. The page and the CSV files are large, so a
        repository may leave them out.
        """
        from debiasbench.bench.board.explorer import without_library

        paths = {name: self.folder / name for name in self._pictures}
        figures = {name: path.read_bytes() if path.is_file() else b"" for name, path in paths.items()}
        stale = [name for name, figure in figures.items() if not figure]
        for name, text in self._texts(figures).items():
            path = self.folder / name
            if path.is_file():
                if without_library(path.read_text("utf-8", "replace")) != without_library(text):
                    stale.append(name)
            elif path.suffix not in (".html", ".csv"):
                stale.append(name)
        return stale

    @cached_property
    def _named(self) -> Results:
        return with_short_names(self.stored)

    @cached_property
    def _pooled(self) -> list[Board]:
        return make_boards(self._named, by_track=False)

    @cached_property
    def _colours(self) -> Mapping[str, str]:
        from debiasbench.render.plotting import palette

        return palette(shown_methods(self._named))

    @cached_property
    def _featured(self) -> list[str]:
        """The methods whose lines are drawn: the usual ones, and then the highest placed of the rest."""
        order = [*COLOURS, RECOMMENDED]
        for board in self._pooled:
            for standing in board.standings:
                if not standing.combines and standing.facts.name != RECOMMENDED:
                    order.append(standing.method)
        shown = shown_methods(self._named)
        return [method for method in dict.fromkeys(order + shown) if method in shown][:_MOST_LINES]

    @cached_property
    def _rankings(self) -> list[Section]:
        return [board_section(board, self._named) for board in self.boards]

    @cached_property
    def _findings(self) -> list[Section]:
        return [
            *findings_sections(self._pooled, self._named),
            *sampler_sections(self._named),
            *standard_error_sections(self._named),
            *note_sections(self._named),
        ]

    @cached_property
    def _cases(self) -> list[_CaseBlocks]:
        from debiasbench.bench.board.details import case_description, case_results

        named = self._named
        return [
            _CaseBlocks(
                case.title, case_description(case, named), case_results(case, named, self._colours, self._featured)
            )
            for case in named.cases
        ]

    @cached_property
    def _appendix(self) -> list[Section]:
        from debiasbench.bench.board.sweeps import sweep_sections

        return [*sweep_sections(self._named, self._colours, self._featured), methods_section(self._named)]

    @property
    def _document(self) -> list[Section]:
        """All sections, in the order of leaderboard.md."""
        cases = [Section(case.title, case.description + case.results) for case in self._cases]
        return [*self.conclusions, *self.results, Section("Results by data set", cases), *self._appendix]

    @cached_property
    def _pictures(self) -> dict[str, Picture]:
        """Every figure, by its path in the folder."""
        return {f"figures/{picture.name}": picture for picture in _pictures_in(self._document)}

    def _texts(self, figures: Mapping[str, bytes]) -> dict[str, str]:
        """Return every file but the figures, some of which the page embeds."""
        stored = self.stored
        manifest = stored.manifest
        title = f"Debiasing leaderboard: {stored.name}".removesuffix(": leaderboard")
        subtitle = (
            f"{describe_range(stored.metrics['repetitions'])} draws per grid point, seed {manifest.seed}, "
            f"{series(stored.intervals)} intervals, debiasbench {manifest.versions['debiasbench']}, "
            f"results {stored.checksum[:8]}."
        )
        return {
            "leaderboard.html": self._page(title, subtitle, figures),
            "leaderboard.md": to_markdown(self._document, title, f"{manifest.description} {subtitle}".strip()),
            RANKING_FILE: to_csv(self.to_frame(), digits=4),
            "summary.csv": to_csv(self.summary, digits=7),
            "coefficients.csv": to_csv(stored.coefficients(), digits=5),
            "run.json": manifest.to_json(indent=1) + "\n",
        }

    def _page(self, title: str, subtitle: str, figures: Mapping[str, bytes]) -> str:
        from debiasbench.bench.board.explorer import charting_library, explorer_data

        tracks = [track_title(board.track, board.data) for board in self.boards]
        return fill_template(
            "leaderboard.html",
            package="debiasbench.bench.board",
            title=title,
            subtitle=subtitle,
            description=self.stored.manifest.description,
            sections=self.conclusions,
            boards=zip(tracks, self.boards, self._rankings, strict=True),
            reading=READING if self.boards else _UNRANKED,
            cases=[(Section(case.title, case.description), _pictures_in(case.results)) for case in self._cases],
            rest=self._findings + self._appendix,
            images={picture.name: figures[path] for path, picture in self._pictures.items()},
            data=explorer_data(self._named, self._colours, self._featured),
            library=charting_library(),
            links_out=self.links_out,
        )


def _pictures_in(blocks: Iterable[Block]) -> Iterator[Picture]:
    for block in blocks:
        if isinstance(block, Picture):
            yield block
        elif isinstance(block, Section):
            yield from _pictures_in(block.blocks)
