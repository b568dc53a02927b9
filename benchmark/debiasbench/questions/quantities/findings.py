"""What the methods find on a sample, before it is laid out as records. `estimate`, `shares` and `validity` share it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.core.adapters.method import Method
from debiasbench.core.defaults import UNCORRECTED
from debiasbench.core.diagnostics.identification import single_cluster_terms, unidentified_terms
from debiasbench.core.errors import InputError, SingularError, find_name, listing
from debiasbench.core.fitting import Fit, failures, fit_all
from debiasbench.core.quantities.joint_test import joint_p_value
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.questions.options import Quantity as Quantity
from debiasbench.questions.quantities.breakdown import Groups, columns_of
from debiasbench.questions.quantities.counterfactuals import Counterfactuals
from debiasbench.questions.quantities.effects import averages
from debiasbench.questions.quantities.hypotheses import Contrasts
from debiasbench.questions.quantities.names import effects_by_variable
from debiasbench.questions.quantities.shares import by_group, labelled_by_group, of_class, shared_label

JOINT_TEST = "joint test"


@dataclass(frozen=True)
class Request:
    """What `estimate` is asked for. The fields are its keywords."""

    quantity: Quantity = "coefficients"
    by: Sequence[str] = ()
    at: Mapping[str, Any] = field(default_factory=dict)
    hypotheses: Sequence[str] = ()
    terms: Sequence[str] = ()

    @property
    def is_average(self) -> bool:
        return self.quantity in ("effects", "predictions")


@dataclass(frozen=True)
class Findings:
    fits: list[Fit]  # their terms are the quantity that was asked for
    shown: list[str]  # the terms to show
    notes: list[str]
    local: list[str] = field(default_factory=list)  # terms that rest on one cluster, and so have no interval
    blind: list[str] = field(default_factory=list)  # terms on which the expert rows have no bearing
    tested: list[Fit] = field(default_factory=list)  # the fits again, with the contrasts as their terms
    contrasts: tuple[str, ...] = ()

    def with_contrasts(self, contrasts: Contrasts | None) -> "Findings":
        if contrasts is None:
            return self
        return replace(
            self,
            tested=[replace(fit, estimate=contrasts.of(fit.estimate)) for fit in self.fits if fit.estimate],
            local=[*self.local, *contrasts.resting_on(self.local)],
            blind=[*self.blind, *contrasts.resting_on(self.blind)],
            contrasts=contrasts.names,
        )

    def joint_tests(self) -> list[tuple[Fit, float]]:
        """The p-value of each fit that can test all of two or more contrasts."""
        if len(self.contrasts) < 2 or set(self.contrasts) & set(self.local):
            return []
        is_blind = bool(set(self.contrasts) & set(self.blind))
        return [
            (fit, joint_p_value(fit.estimate))
            for fit in self.tested
            if fit.estimate and fit.estimate.terms == self.contrasts and not (is_blind and fit.method.uses_gold)
        ]


def find_estimates(
    table: pd.DataFrame, sample: Sample, request: Request, methods: Sequence[Method], seed: int, intervals: Intervals
) -> Findings:
    """The first of the `methods` is the yardstick."""
    design = sample.design
    if request.is_average:
        fits = fit_all(sample, methods, seed, intervals)
        _blind_terms(sample, fits)  # It refuses a table whose expert rows bear on no term.
        fits, shown = _averaged(table, sample, fits, request, counts_rows=intervals == "guarded")
        findings = Findings(fits, shown, failures(fits))
        names = next(fit.estimate.terms for fit in fits if fit.estimate)
        return findings.with_contrasts(Contrasts.read(request.hypotheses, names) if request.hypotheses else None)

    # A misspelt term is refused before any fit.
    shown = design.find_terms(request.terms) or list(design.targets)
    contrasts = Contrasts.read(request.hypotheses, design.targets) if request.hypotheses else None
    fits = fit_all(sample, methods, seed, intervals)
    notes = failures(fits)
    blind = _blind_terms(sample, fits)
    if blind:
        notes.append(f"The expert rows cannot correct {listing(blind)}, so only {UNCORRECTED} is shown for them.")
    return Findings(fits, shown, notes, single_cluster_terms(sample), blind).with_contrasts(contrasts)


def find_shares(
    sample: Sample,
    groups: Groups,
    contrasts: Contrasts | None,
    methods: Sequence[Method],
    seed: int,
    intervals: Intervals,
) -> Iterator[tuple[str, Findings]]:
    """Each class of the sample's label, with its share in each group. They come in turn, since fits are large."""
    # A group without an expert label cannot be corrected, so it is left out of the fits that read gold.
    is_seen = labelled_by_group(sample, groups) > 0
    every = by_group(sample, groups, np.ones_like(is_seen))
    seen = by_group(sample, groups, is_seen)
    local = single_cluster_terms(every)
    for position, name in enumerate(shared_label(sample).class_names):
        fits = []
        for method in methods:
            fits += fit_all(of_class(seen if method.uses_gold else every, position), [method], seed, intervals)
        yield name, Findings(fits, groups.names, failures(fits), local).with_contrasts(contrasts)


def _blind_terms(sample: Sample, fits: Sequence[Fit]) -> list[str]:
    """Those on which the expert rows have no bearing. It is an error if all are, or if no correction has a fit."""
    problems = failures(fits)
    failure = fits[0].failure
    blind = unidentified_terms(sample) if failure and failure.kind == SingularError.kind else []
    if blind and set(sample.design.targets) <= set(blind):
        raise InputError(f"{problems[0]} Label more rows, or simplify the formula.")
    return blind


def _averaged(
    table: pd.DataFrame, sample: Sample, fits: list[Fit], request: Request, counts_rows: bool
) -> tuple[list[Fit], list[str]]:
    """The fits with their effects or predictions as their terms, and those to show."""
    quantity, terms = request.quantity, request.terms
    if sample.trial or sample.question.unit or (sample.fixed_effects is not None and quantity == "predictions"):
        raise InputError(
            f"--quantity {quantity} is not given for an experiment, with --unit, or as predictions with absorbed "
            "effects. Their coefficients are differences in the outcome already."
        )
    labels = {name.casefold() for name in columns_of(request.by)} & {name.casefold() for name in sample.question.labels}
    if labels:
        raise InputError(f"--by needs a column that is known on every row. For the label {listing(labels)}, use --at.")
    changes = Counterfactuals.of(sample, table)
    variables = None
    if quantity == "effects":
        named = [name for name in changes.variables if name.casefold() in map(str.casefold, terms)]
        are_enough = terms and len(named) == len(terms) and not request.hypotheses
        variables = named if are_enough else list(changes.variables)
    usable = [fit for fit in fits if _has_full_covariance(fit, sample)]
    at = {name: values if np.ndim(values) else [values] for name, values in request.at.items()}
    found = averages(usable, changes, Groups.of(table, request.by), at, variables, counts_rows)
    names = list(found[0].names) if found else []
    results = []
    for fit in fits:
        if fit.estimate and _has_full_covariance(fit, sample):
            results.append(replace(fit, estimate=fit.estimate.derived(found.pop(0))))
        else:
            lacks = "gives no covariance of all the model's terms" if fit.estimate else fit.inapplicable
            results.append(replace(fit, estimate=None, inapplicable=lacks))
    shown = [name for term in terms for name in _matching(term, names, sample)]
    return results, list(dict.fromkeys(shown)) or names


def _has_full_covariance(fit: Fit, sample: Sample) -> bool:
    return bool(fit.estimate and fit.estimate.terms == sample.design.terms and fit.estimate.has_covariances)


def _matching(term: str, names: Sequence[str], sample: Sample) -> list[str]:
    """The effects or predictions of this name, or else this variable's effects, or else those of a class or group."""
    if term in names:
        return [term]
    for variable, effects in effects_by_variable(sample, names).items():
        if effects and variable.casefold() == term.casefold():
            return effects
    whole = re.compile(rf"(^|:|, | \| ){re.escape(term)}($|[:=,]| \| )", re.IGNORECASE)
    return list(filter(whole.search, names)) or [find_name("term", term, names)]
