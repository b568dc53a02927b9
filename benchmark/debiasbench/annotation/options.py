"""The options of `annotate`, and which annotator each belongs to."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from debiasbench.core.errors import InputError, find_name, listing, unknown
from debiasbench.core.flag_texts import read_assignments
from debiasbench.core.options import ColumnRole, Option, Options
from debiasbench.inputs.options import Data, FileOptions

# The panels in --help. An annotator takes all of the options in one of the last four, or none.
_ANY = "Annotator"
_ENDPOINT = "Endpoint"
_LOCAL = "Local model"
_TRAINED = "Classical baseline"
_PAIRWISE = "Pairwise scores"


def _read_labels(texts: Sequence[str], option: Option) -> list[str]:
    return [label.strip() for label in texts[0].split(",")]


def _read_request(texts: Sequence[str], option: Option) -> dict[str, Any]:
    """Each value is JSON, or else text."""
    fields: dict[str, Any] = read_assignments(texts, option)
    for name, text in fields.items():
        with suppress(ValueError):
            fields[name] = json.loads(text)
    return fields


def _text_as_path(table: object) -> object:
    return Path(table) if isinstance(table, str) else table


class AnnotatorOptions(Options):
    """Who annotates, and how. An option that would have no effect is refused."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    annotator: Annotated[
        str,
        Option("endpoint (the default), instruct, classifier, zero-shot, naive-bayes, svm, knn or bert.", "KIND", _ANY),
    ] = "endpoint"
    model: Annotated[
        str, Option("The endpoint's model, or a Hugging Face model or folder. Only bert has a default.", "NAME", _ANY)
    ] = "google-bert/bert-base-uncased"
    name: Annotated[str, Option("The new column. Default: the model's name.", "COL", _ANY)] = ""
    labels: Annotated[
        tuple[str, ...],
        Option(
            "The answers that are allowed.",
            "A,B,…",
            _ANY,
            read=_read_labels,
            python='["yes", "no"]',
            is_repeatable=False,
        ),
    ] = ()
    examples: Annotated[
        Any,
        BeforeValidator(_text_as_path),
        Option("Worked examples: a table of the prompt's columns and 'answer'.", "FILE", _ANY),
    ] = None
    seed: Annotated[NonNegativeInt, Option("Seeds folds and pairs. Default: 0.", "N", _ANY)] = 0
    cache: Annotated[Path, Option("Keeps every answer.", "FILE", _ANY)] = Path("annotations.db")
    skip_failed: Annotated[bool, Option("Leave rows empty where calls fail.", panel=_ANY)] = False

    endpoint: Annotated[str, Option("An OpenAI-compatible base URL. No default.", "URL", _ENDPOINT, is_secret=True)] = (
        ""
    )
    key_variable: Annotated[
        str | None,
        Option(
            "The environment variable with the key. Default: OPENAI_API_KEY, for OpenAI only.",
            "NAME",
            _ENDPOINT,
            is_secret=True,
        ),
    ] = None
    request: Annotated[
        dict[str, Any],
        Option(
            "Set a request field; null leaves it out.",
            "FIELD=JSON",
            _ENDPOINT,
            read=_read_request,
            example="seed=1",
            python='{"seed": 1}',
        ),
    ] = {}
    concurrency: Annotated[PositiveInt, Option("Calls at a time.", "N", _ENDPOINT)] = 8
    timeout: Annotated[PositiveFloat, Option("Seconds for each attempt.", "SECONDS", _ENDPOINT)] = 300
    retries: Annotated[NonNegativeInt, Option("Further attempts for each call.", "N", _ENDPOINT)] = 4

    batch_size: Annotated[PositiveInt, Option("Texts at a time.", "N", _LOCAL)] = 16
    device: Annotated[str, Option("cpu (the default), cuda or mps.", "NAME", _LOCAL)] = "cpu"
    hypothesis: Annotated[str, Option("What zero-shot tests for each label.", "TEXT", _ANY)] = (
        "This example is {label}."
    )

    gold: Annotated[str, Option("The experts' labels to train on.", "COL", _TRAINED, role=ColumnRole.VALUES)] = ""
    site: Annotated[
        str | None, Option("Leave one site out, in place of folds.", "COL", _TRAINED, role=ColumnRole.VALUES)
    ] = None
    folds: Annotated[int, Field(ge=2), Option("Predict out of fold.", "N", _TRAINED)] = 10

    qualities: Annotated[
        dict[str, str],
        Option(
            "A new score, and the end of 'Which of these two …?'.",
            "COL=TEXT",
            _PAIRWISE,
            flag="--quality",
            read=read_assignments,
            example="'cited=papers will be cited more'",
            python='{"cited": "papers will be cited more"}',
        ),
    ] = {}
    outcome: Annotated[
        str | None, Option("The outcome, kept out of prompts.", "COL", _PAIRWISE, role=ColumnRole.VALUES)
    ] = None
    treatment: Annotated[
        str | None, Option("The assignment, kept out too.", "COL", _PAIRWISE, role=ColumnRole.VALUES)
    ] = None
    baseline_only: Annotated[bool, Option("The table holds neither of those.", panel=_PAIRWISE)] = False
    strata: Annotated[
        str | None, Option("Pair units only within these strata.", "COL", _PAIRWISE, role=ColumnRole.VALUES)
    ] = None
    group_size: Annotated[
        int | None, Field(ge=2), Option("Or within groups of N, by out-of-bag predicted outcome.", "N", _PAIRWISE)
    ] = None
    covariates: Annotated[
        tuple[str, ...],
        Option("Predict from this, not the prompt's columns.", "COL", _PAIRWISE, "--covariate", ColumnRole.VALUES),
    ] = ()
    pairs: Annotated[PositiveInt, Option("Pairs per unit, so that each meets 2N others.", "N", _PAIRWISE)] = 5
    all_pairs: Annotated[bool, Option("Every pair in a stratum.", panel=_PAIRWISE)] = False

    @property
    def takes_instructions(self) -> bool:
        return "examples" in _KINDS[self.annotator].takes

    @property
    def column(self) -> str:
        """The name of the new column."""
        return self.name or (self.annotator if self.gold else Path(self.model).name)

    @property
    def in_effect(self) -> dict[str, Any]:
        """The options that shape the result, with their defaults. The job reports its own labels and examples."""
        names = {"annotator", *_KINDS[self.annotator].takes} - _UNREPORTED
        if self.qualities or self.gold:
            names.add("seed")
        if not self.qualities:
            names -= _in_panel(_PAIRWISE)
        if self.site:
            names.discard("folds")
        if self.all_pairs:
            names.discard("pairs")
        return self.model_dump(include=names)

    def spelt_as(self, columns: Collection[str]) -> Self:
        """These options, with every column's name in the case that the table has it in."""
        return self.respelt(lambda name: find_name("column", name, columns))

    def check_values(self) -> None:
        given = self.model_fields_set & AnnotatorOptions.model_fields.keys()
        self._check_annotator(given)
        self._check_combination(given)

    def _check_annotator(self, given: set[str]) -> None:
        if not given & {"annotator", "endpoint"}:
            raise InputError(
                "Say who annotates: --endpoint URL for an OpenAI-compatible server (there is no default), or "
                f"--annotator with one of {listing(list(_KINDS)[1:])}."
            )
        if self.annotator not in _KINDS:
            raise unknown("annotator", self.annotator, _KINDS)
        kind = _KINDS[self.annotator]
        needless = given - kind.takes - {"annotator", "name", "seed"}
        if needless:
            raise InputError(f"The annotator {self.annotator!r} does not take {_flag(min(needless))}. Leave it out.")
        for name in kind.needs:
            if name not in given or not getattr(self, name):
                raise InputError(f"The annotator {self.annotator!r} needs {_flag(name)}.")

    def _check_combination(self, given: set[str]) -> None:
        for name in sorted(given & _NEEDS.keys()):
            if not getattr(self, _NEEDS[name]):
                raise InputError(f"{_flag(name)} needs {_flag(_NEEDS[name])}.")
        for first, second in _RIVALS:
            if {first, second} <= given:
                raise InputError(f"Give {_flag(first)} or {_flag(second)}, not both.")
        if self.qualities and not self.baseline_only and not (self.outcome and self.treatment):
            raise InputError(
                "Name --outcome and --treatment, so that they are kept out of the prompts, "
                "or say with --baseline-only that the table holds neither."
            )


class AnnotateOptions(AnnotatorOptions, FileOptions):
    data: Data
    prompt: Annotated[str, Option("A template over a row's columns: 'Is this polite? {text}'.", "TEXT")]
    out: Annotated[
        Path | None, Option("The new table: .csv, .tsv or .parquet. The settings are written beside it.", "FILE")
    ] = None
    overwrite: Annotated[bool, Option("Replace that file if it holds something else.")] = False
    dry_run: Annotated[bool, Option("Show a prompt and count calls and tokens; ask nothing.")] = False


def _flag(name: str) -> str:
    return AnnotatorOptions.declared()[name].flag


def _in_panel(panel: str) -> set[str]:
    return {name for name, option in AnnotatorOptions.declared().items() if option.panel == panel}


class _AnnotatorKind(NamedTuple):
    takes: set[str]
    needs: list[str]  # The options that it cannot do without.


_ASKED = {"model", "labels", "cache", "skip_failed"}
_INSTRUCTED = _ASKED | {"examples"} | _in_panel(_PAIRWISE)
_CLASSICAL = _AnnotatorKind(_in_panel(_TRAINED), ["gold"])
_KINDS = {
    "endpoint": _AnnotatorKind(_INSTRUCTED | _in_panel(_ENDPOINT), ["endpoint", "model"]),
    "instruct": _AnnotatorKind(_INSTRUCTED | _in_panel(_LOCAL), ["model"]),
    "classifier": _AnnotatorKind(_ASKED | _in_panel(_LOCAL), ["model"]),
    "zero-shot": _AnnotatorKind(_ASKED | _in_panel(_LOCAL) | {"hypothesis"}, ["model"]),
    "naive-bayes": _CLASSICAL,
    "svm": _CLASSICAL,
    "knn": _CLASSICAL,
    "bert": _AnnotatorKind(_CLASSICAL.takes | _in_panel(_LOCAL) | {"model"}, ["gold"]),
}
_UNREPORTED = {"labels", "examples", "cache", "key_variable", "concurrency", "timeout", "retries", "batch_size"}

# The option without which another has no effect, and the pairs that exclude each other.
_NEEDS = dict.fromkeys(_in_panel(_PAIRWISE) - {"qualities"}, "qualities")
_NEEDS |= {"covariates": "group_size", "group_size": "outcome"}
_RIVALS = [
    ("qualities", "labels"),
    ("qualities", "examples"),
    ("qualities", "name"),
    ("strata", "group_size"),
    ("pairs", "all_pairs"),
    ("site", "folds"),
]
