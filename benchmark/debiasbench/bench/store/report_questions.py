"""The questions that a config asks its report to answer. They are stored with the results."""

from typing import Annotated, Literal

from pydantic import Field

from debiasbench.core.adapters.adapter import Validated


class BeatsExperts(Validated):
    """Which debiasing methods do better than the expert labels alone."""

    name: Literal["beats-experts"] = "beats-experts"
    title: str = "Does debiasing beat expert labels alone?"


class Versus(Validated):
    """How a method compares with each of its rivals that ran."""

    name: Literal["versus"] = "versus"
    title: str = ""
    method: str
    rivals: list[str] = Field(min_length=1, max_length=20)


class MoreLLMLabels(Validated):
    """From which N the best debiasing method gains little."""

    name: Literal["more-llm-labels"] = "more-llm-labels"
    title: str = "From where do more LLM labels stop helping?"


class StandardErrors(Validated):
    """A table of the first term's standard error under each of some methods, for the data sets of one track."""

    name: Literal["standard-errors"] = "standard-errors"
    title: str = "Standard error of the effect, by covariates"
    track: str
    columns: dict[str, str]  # Each method's heading, in which {annotator} stands for the annotator's name.


ReportQuestion = Annotated[BeatsExperts | Versus | MoreLLMLabels | StandardErrors, Field(discriminator="name")]
QUESTIONS: dict[str, type[ReportQuestion]] = {
    kind.model_fields["name"].default: kind for kind in (BeatsExperts, Versus, MoreLLMLabels, StandardErrors)
}
