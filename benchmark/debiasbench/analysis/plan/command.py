"""`plan`: from a pilot, what more labels would buy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.analysis.facts import sample_section
from debiasbench.analysis.loading import check_intervals, check_share, find_methods, listed, load
from debiasbench.analysis.plan import projection as precision
from debiasbench.analysis.plan.projection import Projection
from debiasbench.analysis.plan.selection import Round, draw_round, load_to_label
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import MethodSpec, Registry
from debiasbench.core.adapters.sampler import Sampler, choose
from debiasbench.core.defaults import CORRECTIONS, NEXT_ROUND
from debiasbench.core.diagnostics.identification import single_cluster_terms
from debiasbench.core.errors import FitError, InputError, find_name, listing, once_each
from debiasbench.core.estimation.within_between import regrouped
from debiasbench.core.fitting import Fit, fit_all
from debiasbench.core.keywords import QUESTION, passing_on
from debiasbench.core.progress import showing_progress
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.core.seeds import generator
from debiasbench.inputs.reader import Source
from debiasbench.questions.table import UserTable
from debiasbench.questions.table_to_label import TableToLabel
from debiasbench.render.blocks import Block, Row, Section, Table, Text, Value, count, number
from debiasbench.render.report import Report
from debiasbench.render.table_files import check_destination

_MOST_ROWS = 10**8


@dataclass(frozen=True)
class Purchase:
    """The best use of a budget."""

    n_expert: int
    n_total: int
    expert_cost: float
    llm_cost: float


@dataclass(frozen=True, repr=False)
class Plan(Report):
    population: Population
    sample: Sample
    method: str
    terms: list[str]
    effects: Floats
    projection: Projection
    alpha: float
    intervals: Intervals
    target: str  # in words
    needed: dict[str, float]  # expert labels in all, by term; infinite where this table is too small
    purchase: Purchase | None
    round: Round | None = None  # the rows that `select` drew

    @property
    def selection(self) -> pd.DataFrame | None:
        """The table or its ids, with the rows to label next and every row's probability."""
        return self.round and self.round.selection

    def to_frame(self) -> pd.DataFrame:
        """The projected standard error and power of each term, with more expert labels or more LLM labels."""
        n, total = self.sample.n_expert, self.sample.n_total
        experts = sorted({min(total, round(n * factor)) for factor in (0.5, 1, 1.5, 2, 3, 5, 10)} - {0})
        totals = sorted({max(n, round(total * factor)) for factor in (0.25, 0.5, 1, 2, 5, 10)})
        sizes = [("expert labels", size, total) for size in experts] + [("LLM labels", n, size) for size in totals]
        return pd.concat([self.at(*cell).assign(varying=varying) for varying, *cell in sizes], ignore_index=True)

    def at(self, n_expert: int, n_total: int) -> pd.DataFrame:
        errors = self.projection.std_errors(n_expert, n_total)
        power = precision.power(self.effects, errors, self.alpha)
        sizes = {"term": self.terms, "n_expert": n_expert, "n_total": n_total}
        return pd.DataFrame(sizes | {"effect": self.effects, "std_error": errors, "power": power})

    @property
    def context(self) -> list[Section]:
        return [sample_section(self.population, self.sample, self.intervals)]

    @property
    def results(self) -> list[Section]:
        return [Section("", self._projection_tables())]

    @property
    def conclusions(self) -> list[Section]:
        n, total = self.sample.n_expert, self.sample.n_total
        rows = []
        for (term, need), effect in zip(self.needed.items(), self.effects, strict=True):
            short = Value("reached" if need <= n else "out of reach")
            rows.append(
                Row([term, number(effect), *(map(count, (need, need - n)) if n < need <= total else (short, ""))])
            )
        caption = "Power is for the effect shown: the pilot's own noisy estimate, unless you set --effect."
        if any(need > total for need in self.needed.values()):
            caption += f" Out of reach: labelling all {total:,} rows would not do; it takes more texts."
        blocks: list[Block] = [
            Table(
                f"Expert labels needed for {self.target}", ["Term", "Effect", "In all", "Still to label"], rows, caption
            )
        ]
        if bought := self.purchase:
            shrinkage = np.nanmean(
                self.at(bought.n_expert, bought.n_total)["std_error"] / self.at(n, total)["std_error"]
            )
            advice = (
                f"Buy {bought.n_expert - n:,} more expert labels ({bought.expert_cost:,.2f}) and "
                f"{bought.n_total - total:,} more LLM labels ({bought.llm_cost:,.2f}), for {bought.n_expert:,} among "
                f"{bought.n_total:,} rows. Standard errors fall by {1 - shrinkage:.0%} on average."
            )
            blocks.append(Text(advice, lead="Best split of the budget:"))
        return [Section("", blocks), *(self.round.results if self.round else ())]

    def _projection_tables(self) -> list[Block]:
        tables: list[Block] = []
        for varying, records in self.to_frame().groupby("varying", sort=False):
            size = "n_expert" if varying == "expert labels" else "n_total"
            rows = [
                Row([str(term), *(Value(f"{number(r.std_error, 2)} ({r.power:.0%})") for r in own.itertuples())])
                for term, own in records.groupby("term", sort=False)
            ]
            title = f"Standard error (power) of {self.method}, by the number of {varying}"
            tables.append(Table(title, ["Term", *(f"{n:,}" for n in records[size].unique())], rows))
        return tables

    def plot(self, path: str | Path) -> None:
        from debiasbench.analysis.plan.plot import draw_projections
        from debiasbench.render.plotting import save

        held = self.sample.n_expert, self.sample.n_total
        save(path, lambda kind: draw_projections(self.at, held, f"Projected precision of {self.method}", kind))


@passing_on(UserTable, described=QUESTION)
@showing_progress()
def plan(
    data: Source,
    formula: str,
    *,
    method: MethodSpec = CORRECTIONS[0],
    plugins: Sequence[str | Path] = (),
    terms: Sequence[str] = (),
    effects: Mapping[str, float] | None = None,
    target_se: float | None = None,
    power: float = 0.8,
    budget: float | None = None,
    expert_price: float | None = None,
    llm_price: float | None = None,
    max_rows: int | None = None,
    select: int | None = None,
    design: str | Sampler | Mapping[str, Any] | None = None,
    show: Sequence[str] = (),
    classes: Sequence[object] | Mapping[str, Sequence[object]] = (),
    out: str | Path | None = None,
    intervals: Intervals = "guarded",
    alpha: float = 0.05,
    seed: int = 0,
    **question: Any,
) -> Plan | Round:
    """Project each coefficient's standard error and power from a pilot, and choose the rows to label next.

    With `select`, the table needs no expert label. If it has too few to project from, the `Round` alone is returned.

    Example:
        plan("posts.csv", "offensive ~ age", labels={"offensive": "gpt4"}, target_se=0.05).needed

    Args:
        data: A DataFrame, a file or a Hugging Face data set, with one row for each text.
        formula: The regression, written with the experts' columns.
        method: The method whose precision is projected.
        plugins: Python files with more methods or models.
        terms: The terms to plan for, and to aim the next labels at. By default, all.
        effects, power: The size of each term to detect (by default, the pilot's estimate), and with what power.
        target_se: A standard error to reach instead.
        budget, expert_price, llm_price: What can be spent on further labels, and what each kind costs.
        max_rows: The number of texts that there are.
        select, design: About how many rows to draw for labelling next, and their sampler (by default "optimal").
        show, classes: For the sheet in `labelling`: the columns that coders see, and the classes that they choose from.
        out: Without `labelling`, the file for the table with the drawn rows marked.
        intervals: "guarded" allows for errors that the expert rows lack; "published" gives each method's own.
        alpha: The level of the tests.
        seed: Seeds the cross-fitting and the draw.
    """
    _check(alpha, power, target_se, budget, expert_price, llm_price)
    check_intervals(intervals)
    registry = Registry(plugins)
    chosen = find_methods([method], registry)[-1]
    if not _is_projectable(chosen):
        suitable = [name for name, method in registry.all(Method).items() if _is_projectable(method)]
        raise InputError(f"plan cannot project the variance of {chosen.name}. Use one of {', '.join(suitable)}.")
    terms, show = listed(terms), listed(show)

    def project(population: Population, sample: Sample) -> Plan:
        shown, sizes, fit, projection = _projection(sample, chosen, terms, effects or {}, seed, intervals)
        wanted = np.full(len(shown), target_se) if target_se else precision.std_errors_for_power(sizes, power, alpha)
        target = f"a standard error of {target_se:g}" if target_se else f"{power:.0%} power at alpha = {alpha:g}"
        needed = dict(zip(shown, projection.experts_needed(wanted, sample.n_total).tolist(), strict=True))
        purchase = None
        if budget and expert_price and llm_price is not None:
            held, most = (sample.n_expert, sample.n_total), max(max_rows or _MOST_ROWS, sample.n_total)
            n, total = precision.best_split(projection, held, budget, (expert_price, llm_price), most)
            purchase = Purchase(n, total, (n - held[0]) * expert_price, (total - held[1]) * llm_price)
        return Plan(population, sample, fit.title, shown, sizes, projection, alpha, intervals, target, needed, purchase)

    if select is None:
        if design or show or classes or out:
            raise InputError("--design, --show, --classes and --out are for drawing rows. Add --select K.")
        return project(*load(data, formula, question, registry))

    if (show and not question.get("labelling")) or (out and question.get("labelling")):
        raise InputError("--select writes either a sheet, with --labelling and --show, or the whole table, with --out.")
    if seed < 0:
        raise InputError(f"--seed cannot be negative, but is {seed}.")
    if out:
        check_destination(Path(out), data)
    if classes and not isinstance(classes, Mapping):
        classes = dict.fromkeys(question.get("labels", ()), classes)
    settings = {"path": data, "formula": formula, "classes": classes or {}, **question}
    table, sampler = TableToLabel.configure(settings, "the question"), registry.resolve(Sampler, design or NEXT_ROUND)
    if terms and "term" in type(sampler).model_fields and "term" not in sampler.changed_options:
        sampler = sampler.model_copy(update={"term": tuple(terms)})
    population, sample = load_to_label(table, registry, sampler.columns, show)
    sample.design.find_terms([*terms, *(effects or ())])
    projected = None
    try:
        projected = project(population, sample)
    except _SmallPilotError:
        if effects or target_se or budget:
            raise
    drawn = draw_round(table, population, sample, sampler, select, seed, Path(out) if out else None, show)
    return replace(projected, round=drawn) if projected else drawn


class _SmallPilotError(InputError):
    """There are too few expert labels to project from."""


def _projection(
    sample: Sample, method: Method, terms: Sequence[str], effects: Mapping[str, float], seed: int, intervals: Intervals
) -> tuple[list[str], Floats, Fit, Projection]:
    """The terms to plan for, their sizes, the pilot's fit and its projection."""
    if not sample.annotation_with_answers:
        raise InputError("plan needs an annotator's predictions. Name them with --label.")
    if not sample.n_expert:
        raise _SmallPilotError("--effect, --target-se and --budget need a pilot. Draw one with --select alone.")
    pilot = sample
    if sample.is_fully_labelled:  # what the LLM's errors cost shows only where some rows are unlabelled
        pilot = sample.draw(None, choose(sample.n_total, sample.n_total // 2, generator(seed)))
    fit = _most_precise(fit_all(pilot, [method], seed, intervals))
    assert fit.estimate
    known = list(sample.design.terms)
    if list(fit.estimate.terms) != known:
        raise InputError(f"plan cannot project the variance of {method.name}, which estimates only some terms.")
    effects = once_each(((find_name("term", term, known), size) for term, size in effects.items()), "--effect")
    try:
        whole = Projection.from_pilot(regrouped(pilot), fit.estimate)
    except FitError as failure:
        raise _SmallPilotError(f"The pilot is too small for this model ({failure}). Label more rows.") from failure
    local = single_cluster_terms(sample)
    if not (shown := [term for term in sample.design.find_terms(terms) or sample.design.targets if term not in local]):
        raise InputError("Each of these terms rests on a single cluster, so it has no clustered error to project.")
    kept = [known.index(term) for term in shown]
    certain = [known[i] for i in kept if fit.estimate.std_errors[i] == 0]
    if certain:
        raise _SmallPilotError(
            f"The pilot's interval for {listing(certain)} is a single value, as on a mass point, so there is no "
            "standard error to project. Plan for other terms with --term."
        )
    sizes = np.array([effects.get(known[i], fit.estimate.coefficients[i]) for i in kept])
    return shown, sizes, fit, Projection(whole.sampling[kept], whole.labelling[kept])


def _is_projectable(method: Method | type[Method]) -> bool:
    return method.is_projectable and not method.biased and not method.known_failures


def _check(alpha: float, power: float, target_se: float | None, *money: float | None) -> None:
    check_share("alpha", alpha)
    if not alpha < power < 1:
        raise InputError(f"--power must lie between alpha and 1, not {power:g}.")
    if None in money and any(amount is not None for amount in money):
        raise InputError("Splitting a budget takes all of --budget, --expert-price and --llm-price.")
    amounts = dict(zip(("target-se", "budget", "expert-price", "llm-price"), (target_se, *money), strict=True))
    for name, amount in amounts.items():
        if amount is not None and not (0 < amount < np.inf or (name == "llm-price" and amount == 0)):
            raise InputError(f"--{name} must be positive, not {amount:g}.")


def _most_precise(fits: list[Fit]) -> Fit:
    spreads = {i: np.log(fit.estimate.std_errors + 1e-300).mean() for i, fit in enumerate(fits) if fit.estimate}
    if not spreads:
        raise (_SmallPilotError if fits[0].failure else InputError)(f"{fits[0].title} {fits[0].problem}.")
    return fits[min(spreads, key=spreads.__getitem__)]
