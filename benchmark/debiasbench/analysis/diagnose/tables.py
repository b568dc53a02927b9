"""The tables and the verdict of `diagnose`."""

from collections.abc import Mapping, Sequence

import numpy as np

from debiasbench.analysis.diagnose.errors import ErrorProfile, ProportionEstimate
from debiasbench.core.defaults import CORRECTIONS
from debiasbench.core.diagnostics.identification import few_labelled_clusters
from debiasbench.core.diagnostics.misclassification import has_one_binary_regressor
from debiasbench.core.notes import series
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.labels import UNCLASSIFIED
from debiasbench.core.records.sample import Sample
from debiasbench.render.blocks import (
    DASH,
    Block,
    Row,
    Section,
    Table,
    Text,
    Value,
    count,
    describe_level,
    number,
    p_in_words,
    p_value,
)

EstimatesByFit = Mapping[tuple[str, str], Estimate | None]  # The keys are a method and an annotator.

_LEVEL = 0.05  # The verdict's tests share this level, by Bonferroni's rule.
_FEWEST_ERRORS = 20  # With fewer, those tests have too little power to clear an annotator.
_WEAKEST_SIGNAL = 0.2  # This is the least 1 − α₀ − α₁, by which bals divides.


def diagnosis_sections(
    sample: Sample, profiles: Sequence[ErrorProfile], estimates: EstimatesByFit, alpha: float
) -> list[Section]:
    """Lay out each label's tables, then the key coefficient by each method, and last the verdicts."""
    blocks: list[Block] = []
    for label in dict.fromkeys(profile.label for profile in profiles):
        blocks += _label_tables([profile for profile in profiles if profile.label == label], alpha)
    blocks += _coefficient_blocks(sample, estimates)
    verdicts = {profile.annotator: verdict(profile, sample) for profile in profiles}
    answers = [Text(text, lead=f"{annotator}:") for annotator, text in verdicts.items()]
    return [Section("", blocks), Section("Can bals be trusted here?", answers)]


def verdict(profile: ErrorProfile, sample: Sample) -> str:
    """Say whether bals suits an annotator. It assumes that errors depend on nothing but the true label."""
    instead = "Use dsl or ppi++, which assume nothing about the errors."
    if not has_one_binary_regressor(sample):
        return f"No. It needs a linear model whose only label is a binary regressor. {instead}"
    if not 1 - sum(profile.class_rates) > _WEAKEST_SIGNAL:  # A rate may also be NaN.
        return f"No. This annotator is too close to chance for its errors to be undone. {instead}"

    tests = {name: p for name, p in profile.p_values.items() if name != "label"}
    rejected = [f"the {name} ({p_in_words(p)})" for name, p in tests.items() if p < _LEVEL / len(tests)]
    if rejected:
        return f"No. The errors depend on {series(rejected)}, which biases it. {instead}"

    n_clusters = few_labelled_clusters(sample)
    if n_clusters:
        return f"Cannot tell. With expert labels in {n_clusters} clusters, its assumption cannot be tested. {instead}"
    if profile.errors < _FEWEST_ERRORS:
        reason = f"The expert rows hold {profile.errors:.0f} errors, too few to test its assumption."
        return f"Cannot tell. {reason} {instead}"
    return (
        "Probably. Given the true label, the errors show no dependence on the outcome or the controls. "
        "A weak dependence could escape these tests, so report dsl beside it."
    )


def key_term(sample: Sample) -> int:
    """Return the position of the first term that the label enters, or else of the first slope."""
    regressors = sample.design.regressors
    labelled = [name for name in regressors.names if name in regressors.labelled_names]
    slopes = [name for name in regressors.names if name != "Intercept"]
    name = (labelled or slopes or regressors.names)[0]
    terms = sample.design.terms
    # With several classes as the outcome, the terms repeat the regressors under longer names.
    return terms.index(name) if name in terms else regressors.names.index(name)


def _label_tables(profiles: Sequence[ErrorProfile], alpha: float) -> list[Table]:
    """Tabulate one label's profiles, with a column for each annotator."""
    first = profiles[0]
    annotators = [profile.annotator for profile in profiles]

    rates = []
    for name in first.shares:
        cells = [_proportion_cell(profile.shares[name]) for profile in profiles]
        rates.append(Row([name[0].upper() + name[1:], *cells]))

    confusion = []
    for gold, answer in first.confusion:
        counts = [profile.confusion[gold, answer] for profile in profiles]
        if answer != UNCLASSIFIED or any(counts):
            confusion.append(Row([gold, answer, *map(_count_cell, counts)]))

    tests = []
    for name in first.p_values:
        tests.append(Row([f"the {name}", *(p_value(profile.p_values[name]) for profile in profiles)]))
    caption = "The outcome and the controls are tested within each true class. bals allows for the label only."

    correlations = [Row([name, number(value, 2)]) for name, value in first.correlations.items()]
    tables = [
        Table(f"Prevalence and error rates of {first.label}, with {describe_level(alpha)}", ["", *annotators], rates),
        Table("Confusion matrix, in expert rows", ["Experts say", "Annotator says", *annotators], confusion),
        Table("Do the errors depend on…? (p-values)", ["", *annotators], tests, caption),
        Table(f"Correlation of the experts' {first.label} with the controls", ["Control", "Correlation"], correlations),
    ]
    return [table for table in tables if table.rows]


def _coefficient_blocks(sample: Sample, estimates: EstimatesByFit) -> list[Block]:
    """Tabulate the key coefficient by method and annotator, and say how much the choice of annotator matters."""
    term = key_term(sample)
    annotators = [annotation.name for annotation in sample.annotations]
    rows = []
    for method in dict.fromkeys(method for (method, _), estimate in estimates.items() if estimate):
        fitted = [estimates.get((method, name)) or estimates.get((method, "none")) for name in annotators]
        rows.append(Row([method, *(_coefficient_cell(estimate, term) for estimate in fitted)]))
    table = Table(f"The coefficient {sample.design.terms[term]} (standard error)", ["Method", *annotators], rows)

    corrected = {name: estimates[CORRECTIONS[0], name] for name in annotators}
    std_errors = {name: estimate.std_errors[term] for name, estimate in corrected.items() if estimate}
    if len(std_errors) < 2:
        return [table]
    best = min(std_errors, key=std_errors.__getitem__)
    worst = max(std_errors, key=std_errors.__getitem__)
    extra_variance = (std_errors[worst] / std_errors[best]) ** 2 - 1
    answer = (
        f"Not for a valid result: dsl corrects each of them. It is most precise with {best}. With {worst}, its "
        f"variance is {extra_variance:.0%} higher, and it takes at least as many more expert labels to make that up."
    )
    return [table, Text(answer, lead="Is the best model needed?")]


def _proportion_cell(proportion: ProportionEstimate) -> Value:
    if np.isnan(proportion.value):
        return DASH
    return Value(f"{proportion.value:.1%} [{proportion.ci_low:.1%}, {proportion.ci_high:.1%}]", proportion.value)


def _count_cell(n_rows: float) -> Value:
    """A tie among coders gives each of its classes a part of a row."""
    return count(n_rows) if n_rows.is_integer() else Value(f"{n_rows:,.1f}", n_rows)


def _coefficient_cell(estimate: Estimate | None, term: int) -> Value:
    if not estimate:
        return DASH
    return Value(f"{number(estimate.coefficients[term])} ({number(estimate.std_errors[term], 2)})")
