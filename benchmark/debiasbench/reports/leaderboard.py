"""The leaderboard: results as a ranking, a page and files."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from debiasbench.experiments.folder import Folder
from debiasbench.experiments.ranking import Board, boards, ranking_frame
from debiasbench.experiments.results import Results
from debiasbench.notes import series
from debiasbench.reports.blocks import Row, Section, Table, Tabs, Text, pictures
from debiasbench.reports.failures import fault_sections
from debiasbench.reports.formats import to_csv
from debiasbench.reports.recommendation import recommendation_sections
from debiasbench.reports.render import Report, to_html, to_markdown
from debiasbench.reports.standard_errors import standard_error_sections
from debiasbench.reports.standings import board_section

_PICTURES_PER_WORKER = 6  # below which starting a worker costs more than it saves


@dataclass(frozen=True, repr=False)
class Leaderboard(Report):
    stored: Results
    folder: Path

    @cached_property
    def boards(self) -> list[Board]:
        return boards(self.stored)

    def to_frame(self) -> pd.DataFrame:
        """The ranking."""
        return ranking_frame(self.boards)

    @property
    def summary(self) -> pd.DataFrame:
        """The metrics at every grid point, as in summary.csv."""
        return self.stored.summary()

    @property
    def results(self) -> list[Section]:
        unranked = "There is no ranking: it needs a grid point with unlabelled rows on which expert-only succeeds."
        rankings = [board_section(board, self.stored, explain=not i) for i, board in enumerate(self.boards)]
        return [*(rankings or [Section("Ranking", [Text(unranked)])]), *standard_error_sections(self.stored)]

    @property
    def conclusions(self) -> list[Section]:
        return [*fault_sections(self.stored), *recommendation_sections(self.stored)]

    @cached_property
    def page(self) -> list[Section]:
        from debiasbench.reports.details import case_section
        from debiasbench.reports.plotting import palette
        from debiasbench.reports.sweeps import sweep_sections

        results = self.stored
        colours = palette(list(results.methods))
        sweeps = sweep_sections(results, colours)
        cases = [case_section(about, results, colours) for about in results.cases]
        credits = [Row([title, about.summary, about.citation]) for title, about in results.methods.items()]
        return [
            *self.sections,
            *([Section("Results by option", [Tabs("Option", sweeps)])] if sweeps else []),
            Section("Results by data set", [Tabs("Data set", cases)]),
            Section("Methods", [Table("", ["Method", "What it does", "Source"], credits)]),
        ]

    def render(self, jobs: int = 1, drawn: Mapping[str, bytes] | None = None) -> dict[str, bytes]:
        """The pages, figures and tables, by their paths in a folder. Figures among `drawn` are not drawn again."""
        found, files = {f"figures/{picture.name}": picture for picture in pictures(self.page)}, dict(drawn or {})
        missing = [path for path in found if path not in files]
        workers = Parallel(min(jobs, len(missing) // _PICTURES_PER_WORKER) or 1)
        files |= zip(missing, workers(delayed(found[path].draw)() for path in missing), strict=True)
        texts = self._texts({picture.name: files[path] for path, picture in found.items()})
        return {path: files[path] for path in found} | {name: text.encode() for name, text in texts.items()}

    def write(self, jobs: int = 1) -> dict[str, bytes]:
        """Render the report into the folder, and return its files."""
        files = self.render(jobs)
        Folder(self.folder).write_report(files)
        return files

    def stale_files(self) -> list[str]:
        """The files that `write` would change. Figures are taken as they are, since their pixels vary by machine."""
        paths = {picture.name: self.folder / "figures" / picture.name for picture in pictures(self.page)}
        images = {name: path.read_bytes() if path.is_file() else b"" for name, path in paths.items()}
        return [f"figures/{name}" for name, image in images.items() if not image] + [
            name
            for name, text in self._texts(images).items()
            if not (self.folder / name).is_file() or (self.folder / name).read_text("utf-8", "replace") != text
        ]

    def _texts(self, images: Mapping[str, bytes]) -> dict[str, str]:
        manifest, repetitions = self.stored.manifest, self.stored.metrics["repetitions"]
        title = f"Debiasing leaderboard: {self.stored.name}".removesuffix(": leaderboard")
        draws = " to ".join(f"{n:,}" for n in sorted({repetitions.min(), repetitions.max()}))
        subtitle = (
            f"{manifest.description} {draws} draws per grid point, seed {manifest.seed}, "
            f"{series(self.stored.intervals)} intervals, "
            f"debiasbench {manifest.versions['debiasbench']}, results {self.stored.checksum[:8]}."
        ).strip()
        return {
            "leaderboard.html": to_html(self.page, title, subtitle, images),
            "leaderboard.md": to_markdown(self.page, title, subtitle),
            "summary.csv": to_csv(self.summary, digits=7),
            "coefficients.csv": to_csv(self.stored.coefficients(), digits=5),
            "run.json": manifest.to_json(indent=1) + "\n",
        }
