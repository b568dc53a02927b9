"""`plan --select`: one round of rows to label, with every row's probability over all rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.analysis.facts import describe_model, describe_rows
from debiasbench.analysis.plan.forecast import expected_std_errors
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.adapters.sampler import Sampler, fixed_folds
from debiasbench.core.errors import FitError, InputError
from debiasbench.core.learners.beliefs import ERROR_SHARE, TRUST, Beliefs
from debiasbench.core.notes import note, series
from debiasbench.core.progress import step
from debiasbench.core.records.sample import Sample
from debiasbench.core.seeds import generator
from debiasbench.inputs.ids import ids_of
from debiasbench.questions import studies
from debiasbench.questions.labelling.new_round import write_round
from debiasbench.questions.table_to_label import TableToLabel, Unlabelled
from debiasbench.render.blocks import Row, Section, Table, Text, number, times
from debiasbench.render.report import Report
from debiasbench.render.table_files import joined, write_table

TO_LABEL = "to_label"

_FEW_CLUSTERS = 15


@dataclass(frozen=True, repr=False)
class Round(Report):
    """The rows to label next."""

    population: Population
    sample: Sample
    design: str
    n_new: int
    selection: pd.DataFrame  # the table or its ids, with the rows to label and every row's probability
    forecast: pd.DataFrame
    sheet: Path | None

    def to_frame(self) -> pd.DataFrame:
        """Each term's expected standard error once these rows are labelled, and that of a uniform sample as large."""
        return self.forecast.copy()

    @property
    def context(self) -> list[Section]:
        rows, model = describe_rows(self.population, self.sample), describe_model(self.sample)
        return [Section("", [Text(rows, lead="Rows:"), Text(model, lead="Model:")])]

    @property
    def results(self) -> list[Section]:
        rows = [
            Row(
                [
                    r.term,
                    *map(number, errors := (r.std_error, r.uniform_std_error)),
                    times((errors[1] / errors[0]) ** 2),
                ]
            )
            for r in self.forecast.itertuples()
        ]
        title = f"Standard errors to expect with {self.n_new:,} more expert labels, by the design {self.design}"
        caption = f"Efficiency is the ratio of the variances: under 1×, the term gives up precision. {self._basis}"
        return [Section("", [Table(title, ["Term", "This draw", "Uniform", "Efficiency"], rows, caption)])]

    def plot(self, path: str | Path) -> None:
        note(f"{path} is not written: a projection needs a pilot.")

    @property
    def _basis(self) -> str:
        if self.sample.n_expert >= Beliefs.fewest_labels:
            return f"The annotators' errors are learnt from the {self.sample.n_expert:,} expert labels so far."
        assumed = [
            f"{TRUST + (1 - TRUST) / len(label.classes):.0%} accurate on {name!r}"
            if label.classes
            else f"off by {ERROR_SHARE} of their standard deviation on {name!r}"
            for name, label in self.sample.labels.items()
        ]
        return f"With no pilot, the annotators are assumed to be {series(assumed)}. A wrong guess causes no bias."


def load_to_label(
    table: TableToLabel, registry: Registry, columns: Sequence[str], shown: Sequence[str]
) -> tuple[Unlabelled, Sample]:
    """The sample has the expert labels that there are, which may be none."""
    population = table.load(registry, [*columns, *shown])
    sample = studies.encode(population, columns)
    if sample.n_total != len(population.table):
        raise InputError("--select chooses rows, so it cannot be honoured where whole clusters were randomised.")
    if (rows := population.true_rows) is not None:
        probabilities = sample.unequal_probabilities if len(rows) else None
        sample = sample.draw(None, rows, probabilities, sample.strata if len(rows) else None)
    if sample.n_expert:
        table.check(sample)
    return population, sample


def draw_round(
    table: TableToLabel,
    population: Unlabelled,
    sample: Sample,
    sampler: Sampler,
    size: int,
    seed: int,
    out: Path | None,
    shown: Sequence[str],
) -> Round:
    """Draw about `size` rows, and write them to the labelling folder, or else to `out`."""
    if not 0 < size <= (left := sample.n_total - sample.n_expert):
        raise InputError(f"--select must lie between 1 and the {left:,} unlabelled rows, not {size:,}.")
    step("Drawing rows")
    places, rng = population.documents.places, generator(seed, "select", sample.n_expert)
    folds = fixed_folds(sample, None if places is None else places[population.kept])
    try:
        with contained(f"Drawing rows with the sampler {sampler.name!r}"):
            if reason := sampler.unsupported(sample):
                raise InputError(f"The design {sampler.title} {reason}.")
            drawn = sampler.next_round(sample, size, rng, folds)
        uniform = np.full(sample.n_total, len(drawn.rows) / sample.n_total)
        probabilities = uniform if drawn.probabilities is None else drawn.probabilities
        errors = expected_std_errors(sample, [probabilities, np.full(sample.n_total, probabilities.mean())])
    except FitError as failure:
        raise InputError(
            f"The model cannot be fitted on the annotators' answers ({failure}). Simplify it."
        ) from failure
    if not len(new := np.setdiff1d(drawn.rows, sample.expert_rows)):
        raise InputError(f"The design {sampler.title} drew no row. Raise --select.")
    if sample.clusters is not None and (count := len(np.unique(sample.clusters[drawn.rows]))) < min(
        _FEW_CLUSTERS, sample.clusters.max() / 2
    ):
        note(f"The labels fall in only {count} clusters, so the intervals will be far wider than is forecast here.")
    forecast = pd.DataFrame({"term": sample.design.terms, "std_error": errors[0], "uniform_std_error": errors[1]})
    forecast = forecast[forecast["term"].isin(sample.design.targets)].reset_index(drop=True)

    kept = np.flatnonzero(population.kept)
    marks = pd.DataFrame({TO_LABEL: 0, "probability": np.nan}, pd.RangeIndex(len(population.kept)))
    marks.loc[kept[new], TO_LABEL], marks.loc[kept, "probability"] = 1, probabilities
    sheet = None
    if population.folder:
        ids = population.documents.ids
        assert ids is not None
        selection = joined(ids.to_frame(), marks)
        sheet = write_round(population, sample, replace(drawn, rows=rng.permutation(new)), sampler.title, seed, shown)
    else:
        selection = _write_table(table, population, marks, out)
    return Round(population, sample, sampler.title, len(new), selection, forecast, sheet)


def _write_table(source: TableToLabel, population: Unlabelled, marks: pd.DataFrame, out: Path | None) -> pd.DataFrame:
    """The whole table with the marks as two more columns. A later round gets columns of its own."""
    table = source.whole
    if len(table) > len(marks):  # a document has a row for each coder
        marks = marks.iloc[pd.factorize(ids_of(table[population.id]))[0]]
    suffix = next(s for s in ("", *(f"_{i}" for i in range(2, 99))) if not set(marks.add_suffix(s)) & set(table))
    marks = marks.add_suffix(suffix)
    if out:
        write_table(table, marks, out, overwrite=None)
        note(
            f"Wrote {out}. Have experts label all {marks.iloc[:, 0].sum():,} rows with {marks.columns[0]} = 1, then "
            f"run estimate on it with --probability {marks.columns[1]}. Or use --labelling DIR, for a sheet that "
            "hides the annotators' answers from the coders."
        )
    return joined(table, marks)
