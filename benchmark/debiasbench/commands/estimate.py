"""`estimate`: the corrected coefficients of a user's partly labelled table, or quantities derived from them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from debiasbench.analysis.identification import single_cluster_terms, unidentified_terms
from debiasbench.commands.analysis import check_intervals, check_share, fit_all, listed, load, methods_to_show
from debiasbench.commands.keywords import QUESTION, passing_on
from debiasbench.commands.records import MEASURES, failures, qualify, records_of
from debiasbench.concepts.dataset import Population
from debiasbench.concepts.estimate import Intervals
from debiasbench.concepts.sample import Sample
from debiasbench.defaults import UNCORRECTED
from debiasbench.errors import InputError, SingularError, find_name, listing, unknown
from debiasbench.estimation.attempts import Fit
from debiasbench.inputs.reader import Source
from debiasbench.inputs.table import UserTable
from debiasbench.progress import showing_progress
from debiasbench.quantities.averages import averages
from debiasbench.quantities.counterfactuals import Counterfactuals
from debiasbench.quantities.groups import Groups, columns_of
from debiasbench.quantities.hypotheses import Contrasts, joint_p_value
from debiasbench.quantities.names import effects_by_variable
from debiasbench.registry import MethodSpec, Registry
from debiasbench.reports.estimates import JOINT_TEST, Estimates, Quantity


@passing_on(UserTable, described=QUESTION)
@showing_progress()
def estimate(
    data: Source,
    formula: str,
    *,
    methods: Sequence[MethodSpec] | None = None,
    plugins: Sequence[str | Path] = (),
    quantity: Quantity = "coefficients",
    by: Sequence[str] = (),
    at: Mapping[str, Any] | None = None,
    hypotheses: Sequence[str] = (),
    terms: Sequence[str] = (),
    intervals: Intervals = "guarded",
    alpha: float = 0.05,
    seed: int = 0,
    **question: Any,
) -> Estimates:
    """Correct a regression for the LLM's errors, and show it beside the uncorrected and the experts' fits.

    Example:
        estimate("posts.csv", "offensive ~ age + party", labels={"offensive": "gpt4"}, quantity="effects").to_frame()

    Args:
        data: A DataFrame, a file or a Hugging Face data set, with one row for each text.
        formula: The regression, written with the experts' columns.
        methods: Names such as "dsl:folds=10", or `Method` objects, in place of the default ones.
        plugins: Python files with more methods or models.
        quantity: "coefficients", their "ratios", average marginal "effects" or average "predictions".
        by, at: For effects and predictions: columns to average within, and values to set, as {"age": [30, 60]}.
        hypotheses: Contrasts of the quantity's terms, such as "a - b = 0". Several also get a joint test.
        terms: The terms or variables to show. By default, all.
        intervals: "guarded" allows for errors that the expert rows lack; "published" gives each method's own.
        alpha: The intervals have the level 1 − alpha.
        seed: Seeds the cross-fitting.
    """
    check_share("alpha", alpha)
    check_intervals(intervals)
    by, hypotheses, terms = map(listed, (by, hypotheses, terms))
    is_average = quantity in ("effects", "predictions")
    if quantity not in get_args(Quantity):
        raise unknown("quantity", quantity, get_args(Quantity))
    if (by or at) and not is_average:
        raise InputError("--by and --at need --quantity effects or --quantity predictions.")
    if hypotheses and quantity == "ratios":
        raise InputError("A hypothesis is about coefficients, effects or predictions. Leave out --quantity ratios.")
    registry = Registry(plugins)
    choose = methods_to_show(methods, registry)
    population, sample = load(data, formula, question, registry, columns_of(by))
    design = sample.design
    if quantity == "ratios" and not design.model.ratio:
        raise InputError(f"A {design.model.name} model's coefficients are no logarithms, so they give no ratios.")
    shown = [] if is_average else design.find_terms(terms) or list(design.targets)
    contrasts = Contrasts.read(hypotheses, design.targets) if hypotheses and not is_average else None

    fits = fit_all(sample, choose(sample), seed, intervals)
    notes, local, blind = failures(fits), single_cluster_terms(sample), []
    if (failure := fits[0].failure) and failure.kind == SingularError.kind and (blind := unidentified_terms(sample)):
        if set(design.targets) <= set(blind):
            raise InputError(f"{notes[0]} Label more rows, or simplify the formula.")
        if not is_average:
            notes.append(f"The expert rows cannot correct {listing(blind)}, so only {UNCORRECTED} is shown for them.")
    results, scales = fits, dict(zip(design.terms, design.scales, strict=True))
    if is_average:
        results, shown = _averaged(population, sample, fits, quantity, by, at or {}, terms, bool(hypotheses))
        notes, local, blind, scales = failures(results), [], [], {}
        if hypotheses:
            contrasts = Contrasts.read(hypotheses, next(fit.estimate.terms for fit in results if fit.estimate))
    records = records_of(results, alpha)
    records = records[records["term"].isin(shown)].dropna(subset="estimate")
    if contrasts:
        tested = [replace(fit, estimate=contrasts.of(fit.estimate)) for fit in results if fit.estimate]
        local, blind = ([*own, *_resting_on(contrasts, own)] for own in (local, blind))
        records = pd.concat([records, records_of(tested, alpha)], ignore_index=True)
    uses_gold = records["method"].isin([fit.method.title for fit in fits if fit.method.uses_gold])
    records = records[~(records["term"].isin(blind) & uses_gold)].copy()
    notes += qualify(records, fits, sample, local, scales)
    if contrasts and len(contrasts.names) > 1:
        records = pd.concat([records, _joint_tests(tested, contrasts, records)], ignore_index=True)
    if quantity == "ratios":
        with np.errstate(over="ignore"):
            records[["estimate", "ci_low", "ci_high"]] = np.exp(records[["estimate", "ci_low", "ci_high"]])
        records["std_error"] *= records["estimate"]
    records = records.reset_index(drop=True)
    return Estimates(population, sample, results, alpha, intervals, seed, records, notes, quantity, bool(terms))


def _averaged(
    population: Population,
    sample: Sample,
    fits: list[Fit],
    quantity: Quantity,
    by: Sequence[str],
    at: Mapping[str, Any],
    terms: Sequence[str],
    needs_all: bool,
) -> tuple[list[Fit], list[str]]:
    """The fits with their effects or predictions as their terms, and those to show."""
    if sample.trial or sample.question.unit or (sample.fixed_effects is not None and quantity == "predictions"):
        raise InputError(
            f"--quantity {quantity} is not given for an experiment, with --unit, or as predictions with absorbed "
            "effects. Their coefficients are differences in the outcome already."
        )
    if labels := {name.casefold() for name in columns_of(by)} & {name.casefold() for name in sample.question.labels}:
        raise InputError(f"--by needs a column that is known on every row. For the label {listing(labels)}, use --at.")
    changes, variables = Counterfactuals.of(sample, population.table), None
    if quantity == "effects":
        named = [own for own in changes.variables if own.casefold() in map(str.casefold, terms)]
        variables = named if terms and len(named) == len(terms) and not needs_all else list(changes.variables)
    usable = [fit for fit in fits if (own := fit.estimate) and own.terms == sample.design.terms and own.has_covariances]
    values = {name: own if np.ndim(own) else [own] for name, own in at.items()}
    found = dict(
        zip(map(id, usable), averages(usable, changes, Groups.of(population.table, by), values, variables), strict=True)
    )
    results = []
    for fit in fits:
        if fit.estimate and id(fit) in found:
            results.append(replace(fit, estimate=fit.estimate.derived(found[id(fit)])))
        else:
            lacks = "gives no covariance of all the model's terms" if fit.estimate else fit.obstacle
            results.append(replace(fit, estimate=None, obstacle=lacks))
    names = list(next((own.names for own in found.values()), ()))
    return results, list(dict.fromkeys(name for term in terms for name in _matching(term, names, sample))) or names


def _matching(term: str, names: Sequence[str], sample: Sample) -> list[str]:
    """The effects or predictions of this name, or else this variable's effects, or else those of a class or group."""
    if term in names:
        return [term]
    for variable, effects in effects_by_variable(sample, names).items():
        if effects and variable.casefold() == term.casefold():
            return effects
    whole = re.compile(rf"(^|:|, | \| ){re.escape(term)}($|[:=,]| \| )", re.IGNORECASE)
    return list(filter(whole.search, names)) or [find_name("term", term, names)]


def _resting_on(contrasts: Contrasts, terms: Sequence[str]) -> list[str]:
    return np.compress(contrasts.matrix[:, np.isin(contrasts.terms, terms)].any(axis=1), contrasts.names).tolist()


def _joint_tests(tested: list[Fit], contrasts: Contrasts, records: pd.DataFrame) -> pd.DataFrame:
    """For the fits that have a p-value for each contrast."""
    counts = records[records["term"].isin(contrasts.names)].groupby(["method", "annotator"])["p_value"].count()
    rows = [
        (fit.method.title, fit.annotator, JOINT_TEST, joint_p_value(fit.estimate))
        for fit in tested
        if fit.estimate and counts.get((fit.method.title, fit.annotator)) == len(contrasts.names)
    ]
    return pd.DataFrame(rows, columns=["method", "annotator", "term", MEASURES[-1]])
