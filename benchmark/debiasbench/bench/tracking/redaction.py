"""Results without the text that may quote a table's covariates, for a tracking server."""

import re
from collections.abc import Mapping
from dataclasses import replace

from debiasbench.bench.board.details import coefficient_figure
from debiasbench.bench.store.records import CaseFacts, CaseName
from debiasbench.bench.store.results import CASE, Results
from debiasbench.core.adapters.dataset import Dataset, Provenance
from debiasbench.core.adapters.registry import Registry

# These facts hold only numbers, checksums, a data set's own description, and the names of columns and adapters.
_SAFE = (
    *("dataset", "name", "designs", "intervals", "key", "data_checksum", "summary", "citation", "track", "data"),
    *("rows", "expert_rows", "dropped", "annotators", "score_tests"),
    *("reference", "reference_se", "is_truth", "experiments", "headline", "unranked"),
)
_HIDDEN = "…"
_NAME = r"`[^`]*`|[^\W\d][\w.]*"
# A name or a power, a number, a string, a comment, or a bracket.
_TOKEN = re.compile(
    rf"""(?P<kept>{_NAME}|\*\*\s*\d\b)
    |(?P<number>\.?\d[\w.]*)
    |(?P<quote>'{{3}}|"{{3}}|['"])(?:\\.|.)*?(?:(?P=quote)|\Z)
    |\#.*
    |(?P<opening>[(\[{{])|(?P<closing>[)\]}}])""",
    re.VERBOSE | re.DOTALL,
)


def redacted(results: Results) -> Results:
    """Return the same numbers, with no level, literal of a question, option of a table, coder or failure's reason."""
    public = [name for name, dataset in Registry().all(Dataset).items() if "path" not in dataset.model_fields]
    cases = {
        about.case: _redacted_case(about, place, about.name in public) for place, about in enumerate(results.cases, 1)
    }
    variants = [cases[CaseName(*case)].variant for case in results.metrics[CASE].to_numpy()]
    manifest = replace(results.manifest, datasets=list(cases.values()))
    return Results(manifest, results.metrics.assign(variant=variants, reasons="{}"))


def unchanged_figures(sent: Results, whole: Results, report: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return those figures from the report of `whole` that are the same for `sent`.

    A figure's name follows from its title, so only one that shows terms can differ under the same name.
    """
    renamed = [new for old, new in zip(whole.cases, sent.cases, strict=True) if old.terms != new.terms]
    differing = {f"figures/{coefficient_figure(about)}" for about in renamed}
    return {path: report[path] for path in report.keys() - differing if path.startswith("figures/")}


def _redacted_case(about: CaseFacts, place: int, is_public: bool) -> CaseFacts:
    """Every fact is either rewritten here or listed as safe, so a new one is not sent until someone has decided."""
    question = about.question
    formula = without_literals(question.formula)
    subset = question.subset and without_literals(f"({question.subset})")
    columns = _columns(formula, question.treatment)

    agreements = []
    for agreement in about.agreement:
        if agreement.label not in question.labels:
            # A condition on a label is named by its text, and its classes may be a covariate's levels.
            agreement = replace(agreement, label=without_literals(f"({agreement.label})"), classes=())
        agreements.append(agreement)

    sent = CaseFacts(
        **{name: getattr(about, name) for name in _SAFE},
        variant=about.variant and f"variant {place}",
        options={},
        sweeps=[],
        provenance=Provenance("", "", "", about.provenance.simulated),
        question=replace(question, formula=formula, reference=None, subset=subset),
        reliability=[replace(found, coders=()) for found in about.reliability],
        terms=[_redacted_term(term, number, formula, columns) for number, term in enumerate(about.terms, 1)],
        agreement=agreements,
        not_applicable=[replace(skipped, reason="does not suit this question") for skipped in about.not_applicable],
    )
    is_about_no_one = is_public or (about.provenance.simulated and not about.takes_path)
    if not is_about_no_one:
        return sent
    return replace(sent, variant=about.variant, options=about.options, sweeps=about.sweeps, provenance=about.provenance)


def without_literals(formula: str) -> str:
    """Hide every string, and every number in brackets but a power. Outside brackets, a number is the intercept."""
    depth = 0

    def shown(token: re.Match[str]) -> str:
        nonlocal depth
        if token["opening"]:
            depth += 1
        elif token["closing"]:
            depth -= 1
        elif not token["kept"] and (depth or token[0] not in ("0", "1")):
            return _HIDDEN
        return token[0]

    return _TOKEN.sub(shown, formula)


def _columns(formula: str, treatment: str | None) -> list[str]:
    """Return the names that terms are made of. A name before a bracket or a single = is a function or its argument."""
    columns = [name.strip("`") for name, sign in re.findall(rf"({_NAME})\s*(\(|=(?!=))?", formula) if not sign]
    if treatment:
        columns.append(treatment)
    return list(dict.fromkeys([*columns, "Intercept"]))


def _redacted_term(term: str, number: int, formula: str, columns: list[str]) -> str:
    """A term made of the formula's own parts stays. Any other is named by its columns and its place in the model.

    A level may hold any character, so no part of such a term is copied: its words come from the formula.
    """

    def is_from_formula(factor: str) -> bool:
        is_call = factor.endswith(")") and factor.replace(" ", "") in formula.replace(" ", "")
        return is_call or factor in columns

    if all(map(is_from_formula, term.split(":"))):
        return term
    without_levels = re.sub(r"\[.*?\]", "", term)
    used = [column for column in columns if re.search(rf"(?<!\w){re.escape(column)}(?!\w)", without_levels)]
    return f"{':'.join(used) or 'term'} #{number}"
