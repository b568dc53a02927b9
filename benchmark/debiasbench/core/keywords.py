"""Showing in `help()` the keywords that a command passes on, while each is defined only once."""

import re
from collections.abc import Callable, Collection
from inspect import Parameter, signature
from typing import Any, TypeVar

from pydantic import BaseModel

Command = TypeVar("Command", bound=Callable[..., Any])

QUESTION = """
    The question:
        labels: Each expert column's annotator columns, as {"offensive": ["gpt4", "llama"]}.
        model: A model's name, such as "logit" or "quantile:q=0.9", or a `Model`. By default it suits the outcome.
        confidence: Each annotator column's confidence column.
        recode: Annotators' answers, each with the experts' class that it means.
        reference: The class that is coded 0.
        probability: The column with each row's probability of being labelled. By default these are equal.
        strata: The columns within whose values the expert rows were drawn at random.
        id: The column of the documents' ids. Rows that share one are one document, coded several times.
        join: Further files or DataFrames, whose rows are matched to the table's by `id`.
        coders: Each label's columns, one for each coder, as {"offensive": ["first", "second"]}.
        labelling: The folder with the sheets that `plan` wrote and coders filled in.
        cluster: The column by which standard errors are clustered, or two of them.
        weights: The column of survey weights.
        unit: The column whose values are the observations. The formula's mean() then averages over their documents.
        treatment, treatment_probability, scores: A trial's assignment, its chance, and LLM predictions to adjust for.
        assume_random, assume_clean, assume_perfect: Each skips one check of the labels.
        sheet, split, encoding: Which part of the file to read, and how.
"""


def passing_on(
    *receivers: Callable[..., Any], described: str = "", without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Replace a command's `**options`, in its signature, by the optional keywords of those that receive them."""

    def decorate(command: Command) -> Command:
        own = signature(command)
        shown = {name: p for name, p in own.parameters.items() if p.kind != p.VAR_KEYWORD}
        for receiver in receivers:
            shown |= {p.name: p for p in _keywords(receiver) if p.name not in (*shown, *without)}
        vars(command)["__signature__"] = own.replace(parameters=list(shown.values()))
        lines = [line for line in described.splitlines(True) if re.split("[:,]", line.strip())[0] not in without]
        command.__doc__ = (command.__doc__ or "").rstrip(" ") + "".join(lines)
        return command

    return decorate


def _keywords(receiver: Callable[..., Any]) -> list[Parameter]:
    if isinstance(receiver, type) and issubclass(receiver, BaseModel):
        fields = {name: field for name, field in receiver.model_fields.items() if not field.is_required()}
        return [Parameter(name, Parameter.KEYWORD_ONLY, default=field.default) for name, field in fields.items()]
    return [p for p in signature(receiver).parameters.values() if p.kind == p.KEYWORD_ONLY]
