"""The `annotate` command. Options left out are passed on as None, so that their defaults live in one place."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

import debiasbench
from debiasbench.cli.options import Settings, _option, file_options, sharing
from debiasbench.core.errors import InputError


def annotator_options(
    prompt: Annotated[str, _option("Annotator", "TEXT", "A template over a row's columns: 'Is this polite? {text}'.")],
    labels: Annotated[str | None, _option("Annotator", "A,B,…", "The answers that are allowed.")] = None,
    annotator: Annotated[
        str | None,
        _option("Annotator", "KIND", "endpoint, instruct, classifier, zero-shot, naive-bayes, svm, knn or bert."),
    ] = None,
    model: Annotated[
        str | None, _option("Annotator", "NAME", "The endpoint's model, or a Hugging Face model or folder.")
    ] = None,
    name: Annotated[str | None, _option("Annotator", "COL", "The new column. Default: the model's name.")] = None,
    examples: Annotated[
        Path | None, _option("Annotator", "FILE", "Worked examples: a table of the prompt's columns and 'answer'.")
    ] = None,
    cache: Annotated[Path | None, _option("Annotator", "FILE", "Keeps every answer. Default: annotations.db.")] = None,
    skip_failed: Annotated[
        bool | None, _option("Annotator", "", "Leave rows empty where calls fail.", "--skip-failed")
    ] = None,
    seed: Annotated[int | None, _option("Annotator", "N", "Seeds folds and pairs. Default: 0.")] = None,
) -> Settings:
    return {
        "prompt": prompt,
        "labels": None if labels is None else [label.strip() for label in labels.split(",")],
        "annotator": annotator,
        "model": model,
        "name": name,
        "examples": examples,
        "cache": cache,
        "skip_failed": skip_failed,
        "seed": seed,
    }


def endpoint_options(
    endpoint: Annotated[str | None, _option("Endpoint", "URL", "An OpenAI-compatible base URL. No default.")] = None,
    key_variable: Annotated[
        str | None,
        _option("Endpoint", "NAME", "The environment variable with the key. Default: OPENAI_API_KEY, for OpenAI only."),
    ] = None,
    request: Annotated[
        list[str] | None, _option("Endpoint", "FIELD=JSON", "Set a request field; null leaves it out. Repeatable.")
    ] = None,
    concurrency: Annotated[int | None, _option("Endpoint", "N", "Calls at a time. Default: 8.")] = None,
    timeout: Annotated[float | None, _option("Endpoint", "SECONDS", "For each attempt. Default: 300.")] = None,
    retries: Annotated[int | None, _option("Endpoint", "N", "For each call. Default: 4.")] = None,
) -> Settings:
    fields = _assignments(request, "--request", "seed=1")
    return {
        "endpoint": endpoint,
        "key_variable": key_variable,
        "request": fields and {field: _json_or_text(value) for field, value in fields.items()},
        "concurrency": concurrency,
        "timeout": timeout,
        "retries": retries,
    }


def local_options(
    batch_size: Annotated[int | None, _option("Local model", "N", "Texts at a time. Default: 16.")] = None,
    device: Annotated[str | None, _option("Local model", "NAME", "cpu (the default), cuda or mps.")] = None,
    hypothesis: Annotated[
        str | None, _option("Local model", "TEXT", "For zero-shot. Default: 'This example is {label}.'")
    ] = None,
) -> Settings:
    return {"batch_size": batch_size, "device": device, "hypothesis": hypothesis}


def classical_options(
    gold: Annotated[str | None, _option("Classical baseline", "COL", "The experts' labels to train on.")] = None,
    folds: Annotated[int | None, _option("Classical baseline", "N", "Predict out of fold. Default: 10.")] = None,
    site: Annotated[str | None, _option("Classical baseline", "COL", "Leave one site out instead.")] = None,
) -> Settings:
    return {"gold": gold, "folds": folds, "site": site}


def pairwise_options(
    quality: Annotated[
        list[str] | None,
        _option("Pairwise scores", "COL=TEXT", "A new score, and the end of 'Which of these two …?'. Repeatable."),
    ] = None,
    outcome: Annotated[str | None, _option("Pairwise scores", "COL", "The outcome, kept out of prompts.")] = None,
    treatment: Annotated[str | None, _option("Pairwise scores", "COL", "The assignment, kept out too.")] = None,
    baseline_only: Annotated[
        bool | None, _option("Pairwise scores", "", "The table holds neither of those.", "--baseline-only")
    ] = None,
    strata: Annotated[str | None, _option("Pairwise scores", "COL", "Pair units only within these strata.")] = None,
    group_size: Annotated[
        int | None, _option("Pairwise scores", "N", "Or within groups of N, by out-of-bag predicted outcome.")
    ] = None,
    covariate: Annotated[
        list[str] | None, _option("Pairwise scores", "COL", "Predict from this, not the prompt's columns. Repeatable.")
    ] = None,
    pairs: Annotated[
        int | None, _option("Pairwise scores", "N", "Pairs per unit, so that each meets 2N others. Default: 5.")
    ] = None,
    all_pairs: Annotated[bool | None, _option("Pairwise scores", "", "Every pair in a stratum.", "--all-pairs")] = None,
) -> Settings:
    return {
        "qualities": _assignments(quality, "--quality", "'cited=papers will be cited more'"),
        "outcome": outcome,
        "treatment": treatment,
        "baseline_only": baseline_only,
        "strata": strata,
        "group_size": group_size,
        "covariates": covariate or None,
        "pairs": pairs,
        "all_pairs": all_pairs,
    }


@sharing(file_options, annotator_options, endpoint_options, local_options, classical_options, pairwise_options)
def annotate(
    settings: Settings,
    out: Annotated[Path | None, Option(metavar="FILE", help="The new table: .csv, .tsv or .parquet.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out if it holds something else.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show a prompt and count calls and tokens; ask nothing.")
    ] = False,
) -> None:
    """Add an annotator's labels, or pairwise scores for a trial, to a copy of your table."""
    if out is None and not dry_run:
        raise InputError("Name the new file with --out, as in --out annotated.csv, or look first with --dry-run.")
    debiasbench.annotate(out=out, overwrite=overwrite, dry_run=dry_run, **settings)


def _assignments(texts: list[str] | None, flag: str, example: str) -> dict[str, str] | None:
    """Each text is one NAME=VALUE, whose value may hold commas."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, _, value = map(str.strip, text.partition("="))
        if not (name and value) or name in found:
            raise InputError(f"Each {flag} takes its own name and a value, as in {flag} {example}.")
        found[name] = value
    return found or None


def _json_or_text(value: str) -> object:
    try:
        return json.loads(value)
    except ValueError:
        return value
