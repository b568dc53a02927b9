"""Results without the text that may quote a table's covariates, for a tracking server."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from debiasbench.bench.board.details import coefficient_figure
from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import CASE, Results
from debiasbench.core.adapters.dataset import Dataset, Provenance
from debiasbench.core.adapters.registry import Registry

# These facts hold only numbers, checksums, a data set's own description, and the names of columns and adapters.
_SAFE = (
    *("dataset", "name", "designs", "intervals", "key", "data_checksum", "summary", "citation", "track", "data"),
    *("rows", "expert_rows", "dropped", "annotators", "reliability", "score_tests"),
    *("reference", "reference_se", "is_truth", "experiments", "headline", "unranked"),
)
_HIDDEN = "…"
_NAME = r"`[^`]*`|[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""(?P<kept>{_NAME}|\*\*\s*\d\b)
    |(?P<number>\.?\d[\w.]*)
    |(?P<quote>'{{3}}|"{{3}}|['"])(?:\\.|.)*?(?:(?P=quote)|\Z)
    |\#.*
    |(?P<opening>[(\[{{])|(?P<closing>[)\]}}])""",
    re.VERBOSE | re.DOTALL,
)


def redacted(results: Results) -> Results:
    """The same numbers, with no level of a term, literal of a formula, option of a table or reason for a failure."""
    public = [name for name, dataset in Registry().all(Dataset).items() if "path" not in dataset.model_fields]
    cases = [_case(about, place, about.name in public) for place, about in enumerate(results.cases, 1)]
    variants = {(old.dataset, old.variant): new.variant for old, new in zip(results.cases, cases, strict=True)}
    renamed = [variants[case] for case in results.metrics[CASE].itertuples(index=False, name=None)]
    return Results(replace(results.manifest, datasets=cases), results.metrics.assign(variant=renamed, reasons="{}"))


def report_of(sent: Results, whole: Results, report: Mapping[str, bytes], jobs: int) -> dict[str, bytes]:
    """The files for `sent`, with those figures from the report of `whole` that are the same for both.

    A figure's name follows from its title, so only one that shows terms can differ under the same name.
    """
    renamed = [new for old, new in zip(whole.cases, sent.cases, strict=True) if old.terms != new.terms]
    differing = {f"figures/{coefficient_figure(about)}" for about in renamed}
    return Leaderboard(sent, Path()).render(jobs, {path: report[path] for path in report.keys() - differing})


def _case(about: CaseFacts, place: int, is_public: bool) -> CaseFacts:
    """Every fact is either rewritten here or listed as safe, so a new one is not sent until someone has decided."""
    question, provenance = about.question, about.provenance
    formula = without_literals(question.formula)
    # Names that no bracket or single = follows are columns, and not functions or their arguments.
    names = [name.strip("`") for name, sign in re.findall(rf"({_NAME})\s*(\(|=(?!=))?", formula) if not sign]
    columns = list(dict.fromkeys([*names, *filter(None, [question.treatment]), "Intercept"]))
    says_nothing = is_public or (provenance.simulated and not about.takes_path)  # its options are about no one
    return CaseFacts(
        **{name: getattr(about, name) for name in _SAFE},
        variant=about.variant if says_nothing else about.variant and f"variant {place}",
        options=about.options if says_nothing else {},
        sweeps=about.sweeps if says_nothing else [],
        provenance=provenance if says_nothing else Provenance("", "", "", provenance.simulated),
        question=replace(question, formula=formula, reference=None),
        terms=[_term(term, number, formula, columns) for number, term in enumerate(about.terms, 1)],
        agreement=[  # a condition on a label is named by its text, and its classes may be a covariate's levels
            own if own.label in question.labels else replace(own, label=without_literals(f"({own.label})"), classes=())
            for own in about.agreement
        ],
        not_applicable=[replace(own, reason="does not suit this question") for own in about.not_applicable],
    )


def without_literals(formula: str) -> str:
    """Hide every string, and every number in brackets but a power. Outside brackets, a number is the intercept."""
    depth = 0

    def shown(token: re.Match[str]) -> str:
        nonlocal depth
        depth += bool(token["opening"]) - bool(token["closing"])
        is_intercept = token[0] in ("0", "1") and not depth
        return token[0] if token["kept"] or token["opening"] or token["closing"] or is_intercept else _HIDDEN

    return _TOKEN.sub(shown, formula)


def _term(term: str, number: int, formula: str, columns: list[str]) -> str:
    """A term made of the formula's own parts stays. Any other is named by its columns and its place in the model.

    A level may hold any character, so no part of such a term is copied: its words come from the formula.
    """
    bare = formula.replace(" ", "")
    if all(part in columns or (part.endswith(")") and part.replace(" ", "") in bare) for part in term.split(":")):
        return term
    factors = re.sub(r"\[.*?\]", "", term)
    used = [column for column in columns if re.search(rf"(?<!\w){re.escape(column)}(?!\w)", factors)]
    return f"{':'.join(used) or 'term'} #{number}"
