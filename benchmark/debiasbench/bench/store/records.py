"""What stored results say about their run, data sets and methods. These records are the content of run.json."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, TypeAdapter

from debiasbench.bench.board.questions import ReportQuestion
from debiasbench.bench.runner.config import resolve_questions
from debiasbench.core import defaults
from debiasbench.core.adapters.dataset import Provenance
from debiasbench.core.diagnostics.agreement import Agreement
from debiasbench.core.diagnostics.reliability import Reliability
from debiasbench.core.records.estimate import ERROR, Intervals
from debiasbench.core.records.question import Question


DEATH = "worker died"
UNREPEATABLE = "unrepeatable"
FAULTS = f"{ERROR}:", f"{DEATH}:"


@dataclass(frozen=True)
class Skipped:
    """A method that does not apply to a data set under one labelling design. With no method, the design does not."""

    method: str | None
    design: str
    reason: str

    @property
    def subject(self) -> str:
        labelling = f"{self.design} labelling"
        if self.method is None:
            return labelling
        return self.method if self.design == defaults.UNIFORM else f"{self.method} with {labelling}"


class Cell(NamedTuple):
    n_expert: int
    n_total: int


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
    intervals: list[Intervals] = field(default_factory=lambda: ["published"])  # format 1 knew no others
    experiments: dict[str, list[Cell]]
    headline: Cell  # the grid point that tables show
    unranked: list[Cell] = field(default_factory=list)
    not_applicable: list[Skipped] = field(default_factory=list)

    @property
    def case(self) -> CaseName:
        return CaseName(self.dataset, self.variant)

    @property
    def title(self) -> str:
        return str(self.case)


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
        """A method that is biased, by design or under some errors, may do well on given data but is no safe choice."""
        return not (self.biased or {"consistency", "coverage"} & self.known_failures.keys())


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
        """Options that are objects, such as a learner, are written as text."""

        def plain(value: object) -> object:
            return value.model_dump() if isinstance(value, BaseModel) else str(value)

        return json.dumps(asdict(self), default=plain, indent=indent, ensure_ascii=False)

    @staticmethod
    def read(stored: Mapping[str, Any]) -> "Manifest":
        return TypeAdapter(Manifest).validate_python(_from_format_1(stored) if stored["format"] == 1 else stored)


def _from_format_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had fixed questions, and wrote the one design besides `uniform` into the name of a skipped method."""

    def skipped(subject: str, reason: str) -> Skipped:
        method = subject.removesuffix("active labelling")
        return Skipped(
            method.removesuffix(" with ") or None, defaults.UNIFORM if method == subject else "active", reason
        )

    datasets = [
        case
        | {"not_applicable": [skipped(*item) for item in case["not_applicable"].items()]}
        | {"takes_path": case["data"] == "own" or "path" in case}
        for case in stored["datasets"]
    ]
    return {**stored, "format": 2, "questions": resolve_questions(defaults.QUESTIONS), "datasets": datasets}
