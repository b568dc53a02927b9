"""What the leaderboard says about the methods themselves."""

import re

from debiasbench.bench.store.results import Results, not_applicable
from debiasbench.core.notes import series
from debiasbench.render.blocks import Link, Row, Section, Table, Text


def shown_methods(results: Results) -> list[str]:
    return list(results.shown["method"].unique())


def methods_section(results: Results) -> Section:
    """List the methods with their sources. A method's variant for one annotator needs no entry of its own."""
    methods = shown_methods(results)
    rows = []
    for method in methods:
        facts = results.methods[method]
        if facts.options.get("one_annotator") and facts.name in methods:
            continue
        paper = re.search(r"arXiv:(\d+\.\d+)", facts.citation)
        source = Link.to(facts.citation, f"https://arxiv.org/abs/{paper[1]}") if paper else facts.citation
        rows.append(Row([method, f"{facts.summary} {facts.departure}".strip(), source]))
    return Section("Methods", [Table("", ["Method", "What it does", "Source"], rows)])


def note_sections(results: Results) -> list[Section]:
    """Say what is known against each method, and where one does not apply."""
    by_name = {results.methods[method].name: results.methods[method] for method in results.shown["method"]}
    datasets = {case.name for case in results.cases}
    sentences = []
    for name, facts in by_name.items():
        if facts.known_failures:
            checks = series(list(facts.known_failures))
            reasons = "; ".join(dict.fromkeys(facts.known_failures.values()))
            sentences.append(f"{name} is known to fail the checks of {checks}: {reasons}.")
        if facts.biased:
            sentences.append(f"{name} is biased by design; each data set's table shows how much.")
        tuned_on = [dataset for dataset in facts.tuned_on if dataset in datasets]
        if tuned_on:
            sentences.append(f"The constants of {name} were chosen on {series(tuned_on)}.")
    sentences += not_applicable(results.cases)
    notes = [Text(sentence, is_aside=True) for sentence in sentences]
    return [Section("Notes on the methods", notes, is_folded=True)] if notes else []
