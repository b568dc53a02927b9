"""A run's metrics and what they are about: everything that reports and MLflow need."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from debiasbench.bench.runner.config import INTERVALS
from debiasbench.bench.store.folder import METRICS_FILE
from debiasbench.bench.store.records import CaseFacts, CaseName, Manifest, MethodFacts
from debiasbench.bench.store.sealing import (
    FORMAT_VERSION,
    UNREADABLE,
    is_intact,
    predates_checksums,
    read_stamp,
    write_sealed,
)
from debiasbench.core.defaults import UNIFORM, YARDSTICK
from debiasbench.core.errors import InputError
from debiasbench.core.files import atomic
from debiasbench.core.notes import note
from debiasbench.core.records.estimate import Intervals

CASE = ["dataset", "variant"]
CELL = ["n_expert", "n_total"]
ARM = ["design", "annotator", "method", "intervals"]
INTERVAL_METRICS = ["interval_efficiency", "worst_coverage"]
METRICS = ["srmse", "srmse_se", "bias", "efficiency", "coverage", "width", "failure_rate", "seconds", *INTERVAL_METRICS]
_SINCE_FORMAT_2 = ["intervals", *INTERVAL_METRICS, "interval_score"]  # the columns that format 1's tables lack


class DamageError(InputError):
    """Stored results are not, or may not be, as they were written."""


def at_cell(rows: pd.DataFrame, cell: Sequence[int]) -> pd.DataFrame:
    return rows[(rows["n_expert"] == cell[0]) & (rows["n_total"] == cell[1])]


def is_yardstick(rows: pd.DataFrame) -> pd.Series:
    """Which rows of the metrics are those that all others are measured against. It also takes a single row."""
    return (rows["method"] == YARDSTICK) & (rows["design"] == UNIFORM) & (rows["intervals"] == "published")


def resampling_note(about: CaseFacts) -> str:
    return (
        f"Only {about.expert_rows:,} of the {about.rows:,} rows have an expert label, so each draw resamples "
        "those with replacement up to the table's full size, and their own fit serves as the reference."
    )


def not_applicable(cases: Sequence[CaseFacts]) -> list[str]:
    """One sentence for each method and reason."""
    skipped: dict[tuple[str, str], list[CaseFacts]] = {}
    for about in cases:
        for entry in about.not_applicable:
            skipped.setdefault((entry.subject, entry.reason), []).append(about)
    sentences = []
    for (method, reason), own in skipped.items():
        datasets = dict.fromkeys(about.dataset for about in own)
        partly = any(about.dataset in datasets and about not in own for about in cases)
        where = (
            "here"
            if len(own) == len(cases)
            else f"to {', '.join([about.title for about in own] if partly else datasets)}"
        )
        sentences.append(f"{method} is not applicable {where}: it {reason}.")
    return sentences


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    metrics: pd.DataFrame  # one row per data set, arm and cell, with the yardstick's among them

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / METRICS_FILE).exists()

    @classmethod
    def read(cls, folder: Path) -> "Results":
        path = folder / METRICS_FILE
        if not path.is_file():
            remedy = "Repeat its command to finish it" if (folder / "tasks").is_dir() else "Give a run's folder"
            raise InputError(f"{folder} holds no finished run ({METRICS_FILE} is missing). {remedy}.")
        stamp = read_stamp(path)
        if stamp and stamp["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format {stamp['format']}, from a newer debiasbench. Upgrade to read it.")
        remedy = "Repeat the command that made it; after a merge, move the file away first."
        damage = DamageError(f"{path} is damaged, or not from debiasbench. {remedy}")
        if not stamp or not ((is_sealed := is_intact(path)) or predates_checksums(path)):
            raise damage
        try:
            results = cls(Manifest.read(stamp["manifest"]), _completed(pq.read_table(path).to_pandas()))
            witness = None if is_sealed else results._contradicted_in(folder)
        except UNREADABLE as error:
            raise damage from error
        if witness:
            raise DamageError(
                f"{path} has no checksum and does not match {witness}, so one of them is damaged or edited. "
                f"If you edited {witness}, move it out of the folder; otherwise repeat the command that made them."
            )
        return results

    def _contradicted_in(self, folder: Path) -> str | None:
        """Check results that have no checksum against themselves, and against the tables rendered from them."""
        for text in self.metrics["failures"]:
            json.loads(text)
        annotators = [name for about in self.cases for name in about.annotators]
        designs = [design for about in self.cases for design in about.designs]
        known = {*self.methods, *annotators, "all", "none", UNIFORM, *designs, *INTERVALS}
        is_whole = "key" in self.metrics and len(self.metrics.filter(like="term_").columns) == 7
        if not is_whole or len(self.inconsistent()) or not self.metrics[ARM].isin(known).all(axis=None):
            raise ValueError("the results contradict themselves")
        tables = {"summary.csv": self.summary(), "coefficients.csv": self.coefficients()}
        page = folder / "leaderboard.md"
        if page.is_file() and self.checksum[:8].encode() in page.read_bytes():  # it covers the summary's numbers
            del tables["summary.csv"]
        for name, frame in tables.items():
            if not (folder / name).is_file():
                note(f"{folder / METRICS_FILE} has no checksum, and there is no {name} to check it against.")
            elif not _holds(folder / name, frame.drop(columns=_SINCE_FORMAT_2, errors="ignore")):
                return name
        return None

    def write(self, folder: Path) -> None:
        with atomic(folder / METRICS_FILE) as partial:
            table = pa.Table.from_pandas(self.metrics, preserve_index=False)
            write_sealed(partial, table, "zstd", manifest=json.loads(self.manifest.to_json()))

    def inconsistent(self) -> pd.DataFrame:
        """The rows whose efficiencies do not follow from their losses and scores."""
        paired = self.beside_yardstick(self.metrics).dropna(subset="efficiency")
        with np.errstate(all="ignore"):
            implied = paired["expert_loss"].map(np.sum) / paired["loss"].map(np.sum)
            scored = (paired["expert_score"].map(np.sum) / paired["score"].map(np.sum)) ** 2
        follows = np.isclose(paired["interval_efficiency"], scored, equal_nan=True)
        return paired[~(np.isclose(paired["efficiency"], implied) & follows)]

    def beside_yardstick(self, rows: pd.DataFrame) -> pd.DataFrame:
        """These rows of the metrics, each with the yardstick's results on the same draws, such as `expert_loss`."""
        names = ["loss", "score", "failure_rate", "term_interval_score"]
        yardstick = self.metrics.loc[is_yardstick(self.metrics), [*CASE, *CELL, *names]]
        return rows.merge(yardstick.rename(columns={name: f"expert_{name}" for name in names}), on=CASE + CELL)

    def contains(self, other: "Results") -> bool:
        """Whether every fit of the other run is among these."""
        both = other.metrics.merge(self.metrics.drop_duplicates(["key", *CELL]), how="left", on=["key", *CELL])
        return bool((both["repetitions_y"] >= both["repetitions_x"]).all())

    @property
    def checksum(self) -> str:
        # Results of format 1 keep the checksum that their pages show.
        absent = [name for name in INTERVAL_METRICS if self.metrics[name].isna().all()]
        numbers = np.nan_to_num(self.metrics[METRICS].drop(columns=["seconds", *absent]).to_numpy(float), nan=-1)
        return hashlib.sha256(numbers.tobytes()).hexdigest()

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def cases(self) -> list[CaseFacts]:
        return self.manifest.datasets

    @property
    def methods(self) -> dict[str, MethodFacts]:
        return self.manifest.methods

    @property
    def intervals(self) -> list[Intervals]:
        """The kinds of interval that were asked for."""
        return _intervals_of(self.cases)

    @cached_property
    def shown(self) -> pd.DataFrame:
        """The metrics that reports show. The yardstick is among them only where published intervals were asked for."""
        asked = [(*about.case, kind) for about in self.cases for kind in about.intervals]
        shown = self.metrics[pd.MultiIndex.from_frame(self.metrics[[*CASE, "intervals"]]).isin(asked)]
        return shown.assign(case=[str(CaseName(*case)) for case in shown[CASE].to_numpy()])

    def rows(self, about: CaseFacts, intervals: Intervals) -> pd.DataFrame:
        return self.shown[(self.shown["case"] == about.title) & (self.shown["intervals"] == intervals)]

    def titled(self, title: str, intervals: Intervals) -> str:
        """A title that also names its kind of interval, if these results have both."""
        return f"{title}, {intervals} intervals" if len(self.intervals) > 1 else title

    def summary(self) -> pd.DataFrame:
        """One row per experiment, data set, arm and grid point."""
        grid = pd.DataFrame(
            [
                (experiment, about.track, about.dataset, about.variant, *cell)
                for about in self.cases
                for experiment, cells in about.experiments.items()
                for cell in cells
            ],
            columns=["experiment", "track", *CASE, *CELL],
        )
        summary = self.shown.merge(grid, on=CASE + CELL).sort_values("experiment", kind="stable")
        summary["expert_share"] = summary["n_expert"] / summary["n_total"]
        columns = ["experiment", "track", *CASE, *ARM, *CELL, "expert_share", "repetitions", *METRICS]
        return _new_columns_last(summary[columns]).reset_index(drop=True)

    def coefficients(self) -> pd.DataFrame:
        """One row per data set, arm, grid point and term: means over the fits that succeeded."""
        facts = pd.DataFrame(map(vars, self.cases))[[*CASE, "terms", "reference", "reference_se"]]
        per_term = ["terms", "reference", "reference_se", *self.metrics.filter(like="term_")]
        rows = self.shown.merge(facts, on=CASE)[CASE + ARM + CELL + per_term].explode(per_term, ignore_index=True)
        rows = rows.astype(dict.fromkeys(per_term[1:], float))
        rows = rows.rename(columns={"terms": "term"}).rename(columns=lambda name: name.removeprefix("term_"))
        return _new_columns_last(rows)


def _intervals_of(cases: Sequence[CaseFacts]) -> list[Intervals]:
    return [kind for kind in INTERVALS if any(kind in about.intervals for about in cases)]


def _new_columns_last(table: pd.DataFrame) -> pd.DataFrame:
    """The columns of format 1 keep their places, for programs that read them by position."""
    return table[sorted(table, key=_SINCE_FORMAT_2.__contains__)]


def _completed(metrics: pd.DataFrame) -> pd.DataFrame:
    """Stored metrics, with the columns that format 1 lacks. Its intervals were the published ones."""
    blanks = {
        "reasons": "{}",
        "intervals": "published",
        **dict.fromkeys(INTERVAL_METRICS, np.nan),
        "score": [np.full(len(blocks), np.nan) for blocks in metrics["loss"]],
        "term_interval_score": [np.full(len(terms), np.nan) for terms in metrics["term_coverage"]],
    }
    return metrics.assign(**{name: blank for name, blank in blanks.items() if name not in metrics})


def _holds(path: Path, frame: pd.DataFrame) -> bool:
    """Whether a CSV file has this frame's numbers, as rounded there. A merge may have changed the order of the rows."""
    numbers = frame.select_dtypes("number")
    try:
        written = pd.read_csv(path)[list(numbers)].to_numpy(float)
    except UNREADABLE:
        return False
    ours, theirs = np.sort(numbers.to_numpy(float), axis=0), np.sort(written, axis=0)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=0, equal_nan=True)


def merge(runs: Sequence[Results]) -> Results:
    """Several runs as one. They must share their draws wherever they overlap; a later one replaces an earlier."""
    cases: dict[tuple[str, str], CaseFacts] = {}
    for about in (about for run in runs for about in run.cases):
        earlier = cases.get((about.dataset, about.variant), about)
        if earlier.key != about.key:
            raise InputError(
                f"These runs differ in the data, question or seed of {about.title}, so their methods did "
                "not meet on the same draws. Render them apart, or repeat one with the other's settings."
            )
        grids = earlier.experiments, about.experiments
        experiments = {
            name: sorted({cell for grid in grids for cell in grid.get(name, [])}) for name in grids[0] | grids[1]
        }
        cases[about.case] = replace(
            earlier,
            designs=sorted({*earlier.designs, *about.designs}),
            intervals=_intervals_of([earlier, about]),
            experiments=experiments,
            unranked=sorted({*earlier.unranked, *about.unranked}),
            not_applicable=list({s.subject: s for s in (*earlier.not_applicable, *about.not_applicable)}.values()),
        )
    metrics = pd.concat([run.metrics for run in runs], ignore_index=True)
    if (metrics.groupby(CASE + CELL)["repetitions"].nunique() > 1).any():
        raise InputError(
            "These runs have different numbers of repetitions on the same data, so their methods did not meet "
            f"on the same draws. Repeat the shorter one with --repetitions {metrics['repetitions'].max()}."
        )
    methods: dict[str, MethodFacts] = {}
    for title, method in (item for run in runs for item in run.methods.items()):
        if methods.get(title, method).source_checksum != method.source_checksum:
            note(f"These runs hold two versions of {title}; where they overlap, the later run's is shown.")
        methods[title] = method
    name = " + ".join(dict.fromkeys(run.name for run in runs))
    questions = list({repr(question): question for run in runs for question in run.manifest.questions}.values())
    manifest = replace(runs[0].manifest, name=name, questions=questions, datasets=list(cases.values()), methods=methods)
    metrics = metrics.drop_duplicates(CASE + ARM + CELL, keep="last")
    order = metrics["method"].map({title: i for i, title in enumerate(methods)})
    return Results(manifest, metrics.iloc[order.argsort(kind="stable")].reset_index(drop=True))
