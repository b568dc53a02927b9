"""The options of `annotate`, and which annotator and job each belongs to."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from debiasbench.core.errors import InputError, find_name, listing, unknown

_ASKED = {"model", "labels", "cache", "skip_failed"}
_LOCAL = {"batch_size", "device"}
_TRAINED = {"gold", "site", "folds"}
_PAIRWISE = {"outcome", "treatment", "baseline_only", "strata", "group_size", "covariates", "pairs", "all_pairs"}
_INSTRUCTED = _ASKED | _PAIRWISE | {"examples", "qualities"}
_ENDPOINT = {"endpoint", "key_variable", "request", "concurrency", "timeout", "retries"}

# Each annotator's options, and those among them that it cannot do without.
_ANNOTATORS = {
    "endpoint": (_INSTRUCTED | _ENDPOINT, ["endpoint", "model"]),
    "instruct": (_INSTRUCTED | _LOCAL, ["model"]),
    "classifier": (_ASKED | _LOCAL, ["model"]),
    "zero-shot": (_ASKED | _LOCAL | {"hypothesis"}, ["model"]),
    "naive-bayes": (_TRAINED, ["gold"]),
    "svm": (_TRAINED, ["gold"]),
    "knn": (_TRAINED, ["gold"]),
    "bert": (_TRAINED | _LOCAL | {"model"}, ["gold"]),
}
_UNREPORTED = {"labels", "examples", "cache", "key_variable", "concurrency", "timeout", "retries", "batch_size"}
_FLAGS = {"qualities": "--quality", "covariates": "--covariate"}


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, coerce_numbers_to_str=True)

    annotator: str = "endpoint"
    model: str = "google-bert/bert-base-uncased"  # only `bert` may leave it out
    name: str = ""
    labels: tuple[str, ...] = ()
    examples: pd.DataFrame | Path | None = None
    seed: NonNegativeInt = 0
    cache: Path = Path("annotations.db")
    skip_failed: bool = False

    endpoint: str = ""
    key_variable: str | None = None
    request: dict[str, Any] = {}
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 300
    retries: NonNegativeInt = 4

    batch_size: PositiveInt = 16
    device: str = "cpu"
    hypothesis: str = "This example is {label}."

    gold: str = ""
    site: str | None = None
    folds: int = Field(10, ge=2)

    qualities: dict[str, str] = {}
    outcome: str | None = None
    treatment: str | None = None
    baseline_only: bool = False
    strata: str | None = None
    group_size: int | None = Field(None, ge=2)
    covariates: tuple[str, ...] = ()
    pairs: PositiveInt = 5
    all_pairs: bool = False

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """Check the options that the user gave. One that would have no effect is refused."""
        given = {key: value for key, value in given.items() if value is not None}
        for key in given.keys() - cls.model_fields.keys():
            raise unknown("option", key, cls.model_fields)
        try:
            options = cls(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{_flag(str(problem['loc'][0]))}: {problem['msg']}.") from None
        options._check_annotator(set(given))
        options._check_combination(set(given))
        return options

    @property
    def takes_instructions(self) -> bool:
        return "examples" in _ANNOTATORS[self.annotator][0]

    @property
    def column(self) -> str:
        return self.name or (self.annotator if self.gold else Path(self.model).name)

    @property
    def in_effect(self) -> dict[str, Any]:
        """The options that shape the result, with their defaults. The plan knows the labels and examples best."""
        names = (_ANNOTATORS[self.annotator][0] | {"annotator"}) - _UNREPORTED
        if not self.qualities:
            names -= _PAIRWISE | {"qualities"}
        names -= {name for name, rival in [("folds", self.site), ("pairs", self.all_pairs)] if rival}
        return self.model_dump(include=names | ({"seed"} if self.qualities or self.gold else set()))

    def _check_annotator(self, given: set[str]) -> None:
        if not given & {"annotator", "endpoint"}:
            raise InputError(
                "Say who annotates: --endpoint URL for an OpenAI-compatible server (there is no default), or "
                f"--annotator with one of {listing(list(_ANNOTATORS)[1:])}."
            )
        if self.annotator not in _ANNOTATORS:
            raise unknown("annotator", self.annotator, _ANNOTATORS)
        allowed, needed = _ANNOTATORS[self.annotator]
        for key in sorted(given - allowed - {"annotator", "name", "seed"}):
            raise InputError(f"The annotator {self.annotator!r} does not take {_flag(key)}. Leave it out.")
        for key in needed:
            if key not in given or not getattr(self, key):
                raise InputError(f"The annotator {self.annotator!r} needs {_flag(key)}.")

    def _check_combination(self, given: set[str]) -> None:
        needs = dict.fromkeys(_PAIRWISE, "qualities") | {"covariates": "group_size", "group_size": "outcome"}
        for key in sorted(given & needs.keys()):
            if not getattr(self, needs[key]):
                raise InputError(f"{_flag(key)} needs {_flag(needs[key])}.")
        rivals = [("qualities", key) for key in ("labels", "examples", "name")]
        for pair in [*rivals, ("strata", "group_size"), ("pairs", "all_pairs"), ("site", "folds")]:
            if given.issuperset(pair):
                raise InputError(f"Give {_flag(pair[0])} or {_flag(pair[1])}, not both.")
        if self.qualities and not self.baseline_only and not (self.outcome and self.treatment):
            raise InputError(
                "Name --outcome and --treatment, so that they are kept out of the prompts, "
                "or say with --baseline-only that the table holds neither."
            )

    def spelt_as(self, columns: Collection[str]) -> Self:
        """These options, with every column's name in the case that the table has it in."""
        keys = [key for key in ("gold", "site", "outcome", "treatment", "strata") if getattr(self, key)]
        single = {key: find_name("column", getattr(self, key), columns) for key in keys}
        covariates = tuple(find_name("column", name, columns) for name in self.covariates)
        return self.model_copy(update={**single, "covariates": covariates})


def _flag(key: str) -> str:
    return _FLAGS.get(key, f"--{key.replace('_', '-')}")
