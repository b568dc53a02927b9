"""What stored results say about their run, data sets and methods. These records are the content of run.json.

Their fields are the stored names. In those, a `design` is a sampler's title.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, TypeAdapter

from debiasbench.bench.store.report_questions import ReportQuestion
from debiasbench.core.adapters.dataset import Provenance
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.diagnostics.agreement import Agreement
from debiasbench.core.diagnostics.reliability import Reliability
from debiasbench.core.records.estimate import ERROR, Intervals
from debiasbench.core.records.question import Question

INTERVALS: tuple[Intervals, ...] = get_args(Intervals)  # in the order in which reports show them

# A failure is stored as "kind: detail". The benchmark adds one kind to those of a fit.
UNREPEATABLE = "unrepeatable"
# These failures are due to the code or the machine, and not to the sample. Only older results hold the second.
FAULTS = f"{ERROR}:", "worker died:"


class GridPoint(NamedTuple):
    """The sizes of a sample: n rows with an expert's label, among N."""

    n_expert: int
    n_total: int


def as_stored(record: Any) -> dict[str, Any]:
    """Return a record's fields. A question about the whole table has no entry for a subset, as in all stored runs."""
    return asdict(record, dict_factory=lambda fields: {key: value for key, value in fields if key != "subset" or value})


@dataclass(frozen=True)
class Skipped:
    """A method that does not apply to a data set under one sampler. With no method, the sampler does not apply."""

    method: str | None
    design: str
    reason: str

    @property
    def subject(self) -> str:
        if self.method is None:
            return f"{self.design} labelling"
        if self.design == UNIFORM:
            return self.method
        return f"{self.method} with {self.design} labelling"


class CaseName(NamedTuple):
    dataset: str
    variant: str  # the options that set it apart from other cases of that data set

    def __str__(self) -> str:
        return f"{self.dataset} ({self.variant})" if self.variant else self.dataset


@dataclass(frozen=True, kw_only=True)
class CaseFacts:
    """One data set with one setting of its options."""

    # What it is.
    dataset: str  # its title, which for a user's table is the file's name
    variant: str
    name: str  # its adapter's
    options: dict[str, Any]
    sweeps: list[dict[str, Any]]  # its place in each sweep that it belongs to
    summary: str
    citation: str
    provenance: Provenance
    data: Literal["real", "simulated", "own"]
    takes_path: bool = False
    path: str | None = None  # where its file was, if it has a local one

    # Its table and question.
    key: str  # a checksum of all that its draws depend on
    data_checksum: str
    question: Question
    track: str
    rows: int
    expert_rows: int
    dropped: dict[str, int]
    annotators: list[str]
    agreement: list[Agreement]
    reliability: list[Reliability] = field(default_factory=list)
    score_tests: dict[str, float | None]

    # What methods are scored against.
    terms: list[str]
    reference: list[float]
    reference_se: list[float]
    is_truth: bool

    # What ran on it.
    designs: list[str]
    intervals: list[Intervals]
    experiments: dict[str, list[GridPoint]]
    headline: GridPoint  # the one that tables show
    unranked: list[GridPoint] = field(default_factory=list)
    not_applicable: list[Skipped] = field(default_factory=list)

    @property
    def case(self) -> CaseName:
        return CaseName(self.dataset, self.variant)

    @property
    def title(self) -> str:
        return str(self.case)

    @property
    def is_resampled(self) -> bool:
        """Whether its table is partly labelled, so that every draw is a resample of the expert rows."""
        return self.expert_rows < self.rows


@dataclass(frozen=True, kw_only=True)
class MethodFacts:
    """One method with one setting of its options."""

    name: str
    summary: str
    citation: str
    debiases: bool
    biased: bool
    known_failures: dict[str, str]
    options: dict[str, Any]
    swept: dict[str, Any]
    source_checksum: str
    departure: str = ""  # from its paper
    tuned_on: list[str] = field(default_factory=list)  # the data sets on which its constants were chosen

    @property
    def is_safe(self) -> bool:
        """A method that is biased, on purpose or under some errors, may do well on given data but is no safe choice."""
        return not self.biased and self.known_failures.keys().isdisjoint(["consistency", "coverage"])


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A run's resolved config, and the versions that made it."""

    format: int
    name: str
    description: str
    seed: int
    repetitions: int
    versions: dict[str, str]
    solver_checksum: str
    questions: list[ReportQuestion]
    methods: dict[str, MethodFacts]  # by title
    datasets: list[CaseFacts]

    def to_json(self, indent: int | None = None) -> str:
        """Return the text of run.json. Options that are objects, such as a learner, are written as text."""

        def plain(value: object) -> object:
            return value.model_dump() if isinstance(value, BaseModel) else str(value)

        return json.dumps(as_stored(self), default=plain, indent=indent, ensure_ascii=False)

    @staticmethod
    def read(stored: Mapping[str, Any]) -> "Manifest":
        return TypeAdapter(Manifest).validate_python(stored)
