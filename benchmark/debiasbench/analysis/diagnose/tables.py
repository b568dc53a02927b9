"""The tables and the verdict of `diagnose`."""

from collections.abc import Mapping, Sequence

import numpy as np

from debiasbench.analysis.diagnose.errors import ErrorProfile, Share
from debiasbench.core.defaults import CORRECTIONS
from debiasbench.core.diagnostics.identification import few_labelled_clusters
from debiasbench.core.diagnostics.misclassification import has_one_binary_regressor
from debiasbench.core.notes import series
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample
from debiasbench.render.blocks import Block, Row, Section, Table, Text, Value, count, number, p_in_words, p_value

Estimates = Mapping[tuple[str, str], Estimate | None]  # by method and annotator

_LEVEL = 0.05
_FEWEST_ERRORS = 20
_WEAKEST_SIGNAL = 0.2  # of 1 − α₀ − α₁, by which bals divides


def diagnosis_sections(
    sample: Sample, profiles: Sequence[ErrorProfile], estimates: Estimates, alpha: float
) -> list[Section]:
    blocks: list[Block] = []
    for label in dict.fromkeys(profile.label for profile in profiles):
        blocks += _label_tables(label, [profile for profile in profiles if profile.label == label], alpha)
    blocks += _coefficient_blocks(sample, estimates)
    verdicts = {profile.annotator: verdict(profile, sample) for profile in profiles}
    answers = [Text(text, lead=f"{annotator}:") for annotator, text in verdicts.items()]
    return [Section("", blocks), Section("Can bals be trusted here?", answers)]


def verdict(profile: ErrorProfile, sample: Sample) -> str:
    instead = "Use dsl or ppi++, which assume nothing about the errors."
    if not has_one_binary_regressor(sample):
        return f"No. It needs a linear model whose only label is a binary regressor. {instead}"
    if not 1 - sum(profile.class_rates) > _WEAKEST_SIGNAL:
        return f"No. This annotator is too close to chance for its errors to be undone. {instead}"
    tests = {name: p for name, p in profile.p_values.items() if name != "label"}
    if culprits := [f"the {name} ({p_in_words(p)})" for name, p in tests.items() if p < _LEVEL / len(tests)]:
        return f"No. The errors depend on {series(culprits)}, which biases it. {instead}"
    if clusters := few_labelled_clusters(sample):
        return f"Cannot tell. With expert labels in {clusters} clusters, its assumption cannot be tested. {instead}"
    if profile.errors < _FEWEST_ERRORS:
        return (
            f"Cannot tell. The expert rows hold {profile.errors:.0f} errors, too few to test its assumption. {instead}"
        )
    return (
        "Probably. Given the true label, the errors show no dependence on the outcome or the controls. "
        "A weak dependence could escape these tests, so report dsl beside it."
    )


def key_term(sample: Sample) -> int:
    """The position of the first term that the label enters, or else of the first slope."""
    regressors = sample.design.regressors
    entered = [i for i, name in enumerate(regressors.names) if name in regressors.labelled_names]
    place = entered[0] if entered else int(regressors.names[0] == "Intercept" and len(regressors.names) > 1)
    name, terms = regressors.names[place], sample.design.terms
    return terms.index(name) if name in terms else place


def _share(share: Share) -> Value:
    if np.isnan(share.value):
        return Value("–")
    return Value(f"{share.value:.1%} [{share.ci_low:.1%}, {share.ci_high:.1%}]", share.value)


def _label_tables(label: str, profiles: Sequence[ErrorProfile], alpha: float) -> list[Block]:
    first, names = profiles[0], [profile.annotator for profile in profiles]
    rates = [
        Row([name.capitalize()[0] + name[1:], *(_share(p.shares[name]) for p in profiles)]) for name in first.shares
    ]
    pairs = [pair for pair in first.confusion if pair[1] != "unclassified" or any(p.confusion[pair] for p in profiles)]
    confusion = [Row([*pair, *(_tally(p.confusion[pair]) for p in profiles)]) for pair in pairs]
    tests = [Row([f"the {name}", *(p_value(p.p_values[name]) for p in profiles)]) for name in first.p_values]
    tables: list[Block] = [
        Table(f"Prevalence and error rates of {label}, with {100 - 100 * alpha:g}% intervals", ["", *names], rates),
        Table("Confusion matrix, in expert rows", ["Experts say", "Annotator says", *names], confusion),
        Table(
            "Do the errors depend on…? (p-values)",
            ["", *names],
            tests,
            caption="The outcome and the controls are tested within each true class. bals allows for the label only.",
        ),
    ]
    if first.correlations:
        rows = [Row([name, number(value, 2)]) for name, value in first.correlations.items()]
        tables.append(Table(f"Correlation of the experts' {label} with the controls", ["Control", "Correlation"], rows))
    return tables


def _coefficient_blocks(sample: Sample, estimates: Estimates) -> list[Block]:
    term, names = key_term(sample), [annotation.name for annotation in sample.annotations]

    def cell(method: str, annotator: str) -> Value:
        estimate = estimates.get((method, annotator)) or estimates.get((method, "none"))
        if not estimate:
            return Value("–")
        return Value(f"{number(estimate.coefficients[term])} ({number(estimate.std_errors[term], 2)})")

    methods = dict.fromkeys(method for (method, _), estimate in estimates.items() if estimate)
    rows = [Row([method, *(cell(method, name) for name in names)]) for method in methods]
    blocks: list[Block] = [
        Table(f"The coefficient {sample.design.terms[term]} (standard error)", ["Method", *names], rows)
    ]
    errors = {name: fit.std_errors[term] for name in names if (fit := estimates[CORRECTIONS[0], name])}
    if len(errors) > 1:
        best, worst = min(errors, key=errors.__getitem__), max(errors, key=errors.__getitem__)
        extra = (errors[worst] / errors[best]) ** 2 - 1
        answer = (
            f"Not for a valid result: dsl corrects each of them. It is most precise with {best}. With {worst}, "
            f"its variance is {extra:.0%} higher, and it takes at least as many more expert labels to make that up."
        )
        blocks.append(Text(answer, lead="Is the best model needed?"))
    return blocks


def _tally(rows: float) -> Value:
    """A tie among coders gives each of its classes a part of a row."""
    return count(rows) if rows.is_integer() else Value(f"{rows:,.1f}", rows)
