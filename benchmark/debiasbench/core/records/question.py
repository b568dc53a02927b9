"""What is estimated, and which columns hold an annotator's work."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import InputError


@dataclass(frozen=True)
class Question:
    """A regression in which the variables named in `labels` need an expert.

    With a `treatment`, it is a randomised experiment: the estimand is the average effect on the
    outcome, and the formula's other terms are baseline covariates.
    """

    formula: str
    model: str | Model  # a name with any options, as in "quantile:q=0.9", or the adapter itself
    labels: tuple[str, ...]
    reference: str | None = None
    cluster: str | None = None
    treatment: str | None = None
    treatment_probability: float | None = None
    second_cluster: str | None = None  # for two-way clustered errors
    weights: str | None = None  # the column of survey weights
    unit: str | None = None  # the column whose values are the observations, with mean() over each one's documents
    subset: str | None = None  # a condition on labels, such as topic == 'economy', outside which rows do not count

    def __post_init__(self) -> None:
        if (self.treatment is None) != (self.treatment_probability is None):
            raise InputError("An experiment needs both --treatment and --treatment-probability.")
        if self.treatment_probability is not None and not 0 < self.treatment_probability < 1:
            raise InputError(f"--treatment-probability must lie between 0 and 1, not {self.treatment_probability}.")

    def by_name(self) -> "Question":
        """The same question with its model as text, as results store it."""
        return self if isinstance(self.model, str) else replace(self, model=self.model.title)


@dataclass(frozen=True)
class Annotator:
    """One model's columns: its answer for each label, its confidence, and its scores in an experiment."""

    name: str
    columns: Mapping[str, str] = field(default_factory=dict)
    confidence: str | None = None
    scores: tuple[str, ...] = ()
    by_arm: tuple[str, str] | None = None  # its predictions under control and under treatment
