"""Options that several commands share, so that each is spelt the same way everywhere."""

import csv
import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from debiasbench.core.errors import InputError, once_each

Settings = dict[str, Any]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    latex = "latex"
    markdown = "markdown"
    html = "html"


FormatOption = Annotated[Format, Option("--format", help="How to print the result.")]
Methods = Annotated[
    list[str] | None, Option("--method", metavar="NAME[:KEY=VALUE,…]", help="A method to run. Repeatable.")
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="A Python file with more adapters. Repeatable."),
]
TrackingUri = Annotated[
    str | None,
    Option(metavar="URI", help="MLflow store. Default: MLFLOW_TRACKING_URI, or sqlite:///mlflow.db."),
]


def _option(panel: str, metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar or None, help=text, rich_help_panel=panel, show_default=False)


def file_options(
    data: Annotated[str, Argument(metavar="DATA", help="A table: a file, or a Hugging Face data set.")],
    sheet: Annotated[str | None, _option("File", "NAME", "The Excel sheet, or the object in an R file.")] = None,
    split: Annotated[str | None, _option("File", "NAME", "The split of a Hugging Face data set.")] = None,
    encoding: Annotated[str | None, _option("File", "NAME", "A text file's encoding. Default: UTF-8.")] = None,
) -> Settings:
    return {"data": data, "sheet": sheet, "split": split, "encoding": encoding}


def model_options(
    formula: Annotated[str, _option("Question", "TEXT", "The regression, as in 'offensive ~ age + C(party)'.")],
    model: Annotated[
        str | None,
        _option("Question", "NAME[:KEY=VALUE,…]", "linear, logit or another from `list`. Default: from the outcome."),
    ] = None,
    unit: Annotated[
        str | None, _option("Question", "COL", "One observation for each value, with mean(label) in the formula.")
    ] = None,
    treatment: Annotated[str | None, _option("Experiment", "COL", "The assignment: 1 treated, 0 control.")] = None,
    treatment_probability: Annotated[
        float | None, _option("Experiment", "P", "The probability of being treated.")
    ] = None,
    score: Annotated[
        list[str] | None, _option("Experiment", "COL", "An LLM prediction to use as a covariate. Repeatable.")
    ] = None,
) -> Settings:
    trial = {"treatment": treatment, "treatment_probability": treatment_probability, "scores": score or ()}
    return {"formula": formula, "model": model, "unit": unit, **trial}


def label_options(
    label: Annotated[
        list[str] | None,
        _option("Question", "GOLD=LLM[,LLM…]", "A variable that experts label, and its annotators. Repeatable."),
    ] = None,
    cluster: Annotated[
        list[str] | None, _option("Question", "COL", "Cluster the standard errors. Give it twice for two ways.")
    ] = None,
    weights: Annotated[str | None, _option("Question", "COL", "The rows' survey weights.")] = None,
    recode: Annotated[
        list[str] | None, _option("Labels", "ANSWER=CLASS,…", "Map annotators' answers to the experts' coding.")
    ] = None,
    reference: Annotated[str | None, _option("Labels", "[VARIABLE=]CLASS", "The class coded 0.")] = None,
    confidence: Annotated[
        list[str] | None, _option("Labels", "LLM=COL", "An annotator's confidence. Repeatable.")
    ] = None,
    probability: Annotated[
        str | None, _option("Labels", "COL", "Each row's probability of being labelled. Default: all equal.")
    ] = None,
    strata: Annotated[
        list[str] | None, _option("Labels", "COL", "Experts labelled at random within each value. Repeatable.")
    ] = None,
    id: Annotated[str | None, _option("Labels", "COL", "Documents' ids. Rows that share one are one document.")] = None,
    join: Annotated[list[str] | None, _option("File", "FILE", "A further file, matched by --id. Repeatable.")] = None,
    coders: Annotated[
        list[str] | None, _option("Labels", "GOLD=COL,COL…", "Gold from several coders' columns. Repeatable.")
    ] = None,
    labelling: Annotated[Path | None, _option("Labels", "DIR", "The folder with the coders' sheets.")] = None,
    assume_random: Annotated[
        bool, _option("Labels", "", "Skip the check that the expert rows are a random sample.", "--assume-random")
    ] = False,
    assume_clean: Annotated[
        bool, _option("Labels", "", "Skip the checks for typos and other scales in the labels.", "--assume-clean")
    ] = False,
    assume_perfect: Annotated[
        bool, _option("Labels", "", "Accept an annotator that agrees on every expert row.", "--assume-perfect")
    ] = False,
) -> Settings:
    return {
        "labels": lists_by_name(label, "--label takes GOLD=LLM[,LLM…], as in offensive=gpt4"),
        "cluster": cluster[0] if cluster and len(cluster) == 1 else cluster or None,
        "weights": weights,
        "recode": pairs(recode, "--recode"),
        "reference": reference,
        "confidence": pairs(confidence, "--confidence"),
        "probability": probability,
        "strata": strata or (),
        "id": id,
        "join": join or (),
        "coders": lists_by_name(coders, "--coders takes GOLD=COL,COL…, as in offensive=first,second"),
        "labelling": labelling,
        "assume_random": assume_random,
        "assume_clean": assume_clean,
        "assume_perfect": assume_perfect,
    }


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    """Read `key=value,key=value`. A key is an answer or a column, so it may hold any bracket or an equals sign."""
    found = []
    for text in texts or ():
        for item in text.split(","):
            key, _, value = item.rpartition("=")
            if not key.strip():
                raise InputError(f"Expected KEY=VALUE[,KEY=VALUE…] in {flag}, not {text!r}.")
            found.append((key.strip(), value.strip()))
    return once_each(found, flag)


def lists_by_name(texts: list[str] | None, usage: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in texts or ():
        gold, _, columns = text.partition("=")
        if not (gold.strip() and columns.strip()):
            raise InputError(f"{usage}, not {text!r}.")
        [names] = csv.reader([" ".join(columns.splitlines())], skipinitialspace=True)  # Quotes keep a comma in a name.
        found.setdefault(gold.strip(), []).extend(name.strip() for name in names)
    return found


TrackingExperiment = Annotated[
    str | None,
    Option(metavar="NAME", help="MLflow experiment. Default: MLFLOW_EXPERIMENT_NAME, or the run's name."),
]
TrackValues = Annotated[
    bool, Option("--track-values", help="Also send MLflow what may quote your table, such as the levels in terms.")
]


def run_options(
    method: Methods = None,
    plugin: Plugins = None,
    design: Annotated[
        list[str] | None, _option("Run", "NAME[:KEY=VALUE,…]", "A sampler of expert rows, from `list`. Repeatable.")
    ] = None,
    intervals: Annotated[
        list[str] | None,
        _option("Run", "guarded|published", "Ours, or each method's own. Repeatable. Default: guarded."),
    ] = None,
    name: Annotated[str | None, _option("Run", "TEXT", "Of the output folder and the MLflow experiment.")] = None,
    out: Annotated[Path | None, _option("Run", "DIR", "The output folder. Default: results/NAME.")] = None,
    repetitions: Annotated[int | None, _option("Run", "N", "Draws per grid point.")] = None,
    seed: Annotated[int | None, _option("Run", "N", "Seeds every draw. Default: 0.")] = None,
    jobs: Annotated[int | None, _option("Run", "N", "Worker processes. Default: one per core.")] = None,
    scheduler: Annotated[str | None, _option("Run", "ADDRESS", "Run on this Dask scheduler's workers.")] = None,
    tracking_uri: TrackingUri = None,
    tracking_experiment: TrackingExperiment = None,
    track_values: TrackValues = False,
    tracking: Annotated[bool, Option(help="Log to MLflow.")] = True,
) -> Settings:
    return {
        "methods": method,
        "plugins": plugin or (),
        "designs": design,
        "intervals": intervals,
        "name": name,
        "out": out,
        "repetitions": repetitions,
        "seed": seed,
        "jobs": jobs,
        "scheduler": scheduler,
        "tracking_uri": tracking_uri,
        "tracking_experiment": tracking_experiment,
        "track_values": track_values,
        "tracking": tracking,
    }


def sharing(*groups: Callable[..., Settings]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options of these groups. It receives their settings as its first argument."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        shared = [inspect.signature(group).parameters for group in groups]
        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [*(parameter for group in shared for parameter in group.values()), *own]

        @wraps(command)
        def call(**given: Any) -> None:
            settings: Settings = {}
            for group, names in zip(groups, shared, strict=True):
                settings |= group(**{name: given.pop(name) for name in names})
            command(settings, **given)

        signature = inspect.Signature([parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters])
        vars(call)["__signature__"] = signature
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    return decorate
