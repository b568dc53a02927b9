"""`plan`: from a pilot, what more labels would buy, and which rows to label next."""

from dataclasses import replace
from typing import Any

import numpy as np

from debiasbench.analysis.options import PlanOptions
from debiasbench.analysis.plan.projection import Projection, best_split, std_errors_for_power
from debiasbench.analysis.plan.result import Plan, Purchase, Round
from debiasbench.analysis.plan.selection import TableToDrawFrom, draw_round, find_sampler, has_new_rows, load_to_label
from debiasbench.analysis.plan.sheets import Sheets, write_sheets
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.adapters.sampler import choose
from debiasbench.core.diagnostics.identification import single_cluster_terms
from debiasbench.core.errors import FitError, InputError, find_name, listing, once_each
from debiasbench.core.estimation.within_between import regrouped
from debiasbench.core.fitting import Fit, fit_all
from debiasbench.core.options import documented
from debiasbench.core.progress import showing_progress
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample
from debiasbench.core.seeds import generator
from debiasbench.inputs.reader import Source
from debiasbench.questions import studies
from debiasbench.questions.table import UserTable
from debiasbench.render.table_files import check_destination

_MOST_ROWS = 10**8  # A budget buys no more texts than this, unless the user says how many there are.


class _SmallPilotError(InputError):
    """There are too few expert labels to project from."""


@documented(PlanOptions)
@showing_progress()
def plan(data: Source, formula: str, **keywords: Any) -> Plan | Round | Sheets:
    """Project each coefficient's standard error and power from a pilot, and choose the rows to label next.

    With `select`, the table needs no expert label. If it has too few to project from, the `Round` alone is returned.
    With `resolve` or `same_rows`, nothing is projected, and the `Sheets` that were written are returned.

    Example:
        plan("posts.csv", "offensive ~ age", labels={"offensive": "gpt4"}, target_se=0.05).needed
    """
    options = PlanOptions.read({"data": data, "formula": formula, **keywords})
    registry = Registry(options.plugins)
    method = registry.resolve(Method, options.method)
    if not _is_projectable(method):
        suitable = [name for name, other in registry.all(Method).items() if _is_projectable(other)]
        raise InputError(f"plan cannot project the variance of {method.name}. Use one of {', '.join(suitable)}.")
    if options.resolve or options.same_rows:
        return write_sheets(options, registry)
    if options.select is None:
        return _project(*studies.load(UserTable.of(data, options), registry), method, options)

    if options.out:
        check_destination(options.out, data)
    table = TableToDrawFrom.of(data, options)
    sampler = find_sampler(options, registry)
    population, sample = load_to_label(table, registry, sampler.columns, options.show, options.cost)
    sample.design.find_terms([*options.terms, *options.effects])  # This refuses a misspelt term.
    try:
        projected = _project(population, sample, method, options)
    except _SmallPilotError:
        if options.effects or options.target_se or options.budget:
            raise
        projected = None
    drawn = draw_round(table, population, sample, sampler, options)
    return replace(projected, round=drawn) if projected else drawn


def _is_projectable(method: Method | type[Method]) -> bool:
    return method.is_projectable and not method.biased and not method.known_failures


def _project(population: Population, sample: Sample, method: Method, options: PlanOptions) -> Plan:
    """Fit the pilot, and work out the expert labels that each term needs."""
    pilot = _pilot(sample, options.seed)
    title, estimate = _most_precise(fit_all(pilot, [method], options.seed, options.intervals))
    all_terms = sample.design.terms
    if tuple(estimate.terms) != all_terms:
        raise InputError(f"plan cannot project the variance of {method.name}, which estimates only some terms.")
    declared = [(find_name("term", term, all_terms), size) for term, size in options.effects.items()]
    given = once_each(declared, "--effect")
    sizes = dict(zip(all_terms, estimate.coefficients, strict=True)) | given
    try:
        projection = Projection.from_pilot(regrouped(pilot), estimate)
    except FitError as failure:
        raise _SmallPilotError(f"The pilot is too small for this model ({failure}). Label more rows.") from failure

    terms = _terms_to_plan(sample, estimate, options)
    positions = [all_terms.index(term) for term in terms]
    projection = Projection(projection.sampling[positions], projection.labelling[positions])
    effects = np.array([sizes[term] for term in terms])
    if options.target_se:
        target = f"a standard error of {options.target_se:g}"
        std_errors = np.full(len(terms), options.target_se)
    else:
        target = f"{options.power:.0%} power at alpha = {options.alpha:g}"
        std_errors = std_errors_for_power(effects, options.power, options.alpha)
    needed = dict(zip(terms, projection.experts_needed(std_errors, sample.n_total).tolist(), strict=True))
    purchase = _best_purchase(projection, sample, options)
    return Plan(
        population,
        sample,
        title,
        terms,
        effects,
        [term for term in terms if term not in given and not options.target_se],
        projection,
        options.alpha,
        options.intervals,
        target,
        needed,
        purchase,
    )


def _pilot(sample: Sample, seed: int) -> Sample:
    """What the LLM's errors cost shows only where some rows are unlabelled, so a full table loses half of its gold."""
    if not sample.annotation_with_answers:
        raise InputError("plan needs an annotator's predictions. Name them with --label.")
    if has_new_rows(sample):
        raise _SmallPilotError("No label speaks for the table's new rows yet. Cover them with --select alone first.")
    if not sample.n_expert:
        raise _SmallPilotError("--effect, --target-se and --budget need a pilot. Draw one with --select alone.")
    if sample.is_fully_labelled:
        return sample.draw(None, choose(sample.n_total, sample.n_total // 2, generator(seed)))
    return sample


def _most_precise(fits: list[Fit]) -> tuple[str, Estimate]:
    """Of the annotators' fits, the title and estimate of that whose standard errors have the least geometric mean."""
    estimates = {fit.title: fit.estimate for fit in fits if fit.estimate}
    if not estimates:
        error = _SmallPilotError if fits[0].failure else InputError
        raise error(f"{fits[0].title} {fits[0].problem}.")
    best = min(estimates, key=lambda title: np.log(estimates[title].std_errors + 1e-300).mean())
    return best, estimates[best]


def _terms_to_plan(sample: Sample, estimate: Estimate, options: PlanOptions) -> list[str]:
    """The terms that were asked for, or else all, without those that have no clustered error."""
    asked = sample.design.find_terms(options.terms) or sample.design.targets
    in_one_cluster = single_cluster_terms(sample)
    terms = [term for term in asked if term not in in_one_cluster]
    if not terms:
        raise InputError("Each of these terms rests on a single cluster, so it has no clustered error to project.")
    certain = [term for term in terms if estimate.std_errors[estimate.terms.index(term)] == 0]
    if certain:
        raise _SmallPilotError(
            f"The pilot's interval for {listing(certain)} is a single value, as on a mass point, so there is no "
            "standard error to project. Plan for other terms with --term."
        )
    return terms


def _best_purchase(projection: Projection, sample: Sample, options: PlanOptions) -> Purchase | None:
    if options.budget is None or options.expert_price is None or options.llm_price is None:
        return None
    held = sample.n_expert, sample.n_total
    prices = options.expert_price, options.llm_price
    most_rows = max(options.max_rows or _MOST_ROWS, sample.n_total)
    n_expert, n_total = best_split(projection, held, options.budget, prices, most_rows)
    expert_cost = (n_expert - sample.n_expert) * options.expert_price
    llm_cost = (n_total - sample.n_total) * options.llm_price
    return Purchase(n_expert, n_total, expert_cost, llm_cost)
