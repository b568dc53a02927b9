"""A config's questions, answered in words from a board's results."""

from collections.abc import Callable
from statistics import median

import numpy as np

from debiasbench.defaults import YARDSTICK
from debiasbench.experiments.questions import BeatsExperts, MoreLLMLabels, Versus
from debiasbench.experiments.ranking import Board, Ratio
from debiasbench.experiments.results import CASE, CELL, Results
from debiasbench.notes import series
from debiasbench.reports.blocks import Text, times

_NEGLIGIBLE_GAIN = 0.1


def findings(board: Board, results: Results) -> list[Text]:
    answers = []
    for question in results.manifest.questions:
        match question:
            case BeatsExperts():
                answers.append(Text(_against_experts(board, results), lead=question.title))
            case Versus():
                title = question.title or f"Does {question.method} beat {question.rivals[0]}?"
                answers.append(Text(_versus(question, board, results), lead=title))
            case MoreLLMLabels():
                answers.append(Text(_diminishing_returns(board, results), lead=question.title))
    return answers


def best_debiaser(board: Board, results: Results) -> str | None:
    """The highest-ranked unbiased debiasing method whose intervals hold."""
    ranked = (s.method for s in board.standings if s.rank and s.is_valid)
    return next((m for m in ranked if results.methods[m].debiases and results.methods[m].is_safe), None)


def _against_experts(board: Board, results: Results) -> str:
    debiasers = [s for s in board.standings if s.rank and results.methods[s.method].debiases]
    if not debiasers:
        return "No debiasing method ran on all of these data."
    better, level, worse = (
        [f"{s.method} ({times(s.efficiency.value)})" for s in debiasers if s.is_valid and s.efficiency.sign == sign]
        for sign in (1, 0, -1)
    )
    invalid = [s.method for s in debiasers if not s.is_valid]
    if better:
        verdict = "Yes." if len(better) == len(debiasers) else "Yes, with the right method."
    else:
        verdict = "Not clearly." if level else "No."
    sentences = [
        verdict,
        better and f"An expert label goes further with {series(better)}.",
        level and f"This run cannot tell {series(level)} from expert labels alone.",
        worse and f"Expert labels alone do better than {series(worse)}.",
        invalid and f"The intervals of {series(invalid)} miss too often to count.",
    ]
    if better and (best := best_debiaser(board, results)):
        sentences.append(_by_dataset(board, best, lambda dataset: board.efficiency(best, dataset)))
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)


def _versus(question: Versus, board: Board, results: Results) -> str:
    def best(name: str) -> str | None:
        """The highest-ranked method that has this name, or this name and these options."""
        ranked = (standing.method for standing in board.standings if standing.rank)
        return next((title for title in ranked if name in (title, results.methods[title].name)), None)

    method, rivals = best(question.method), list(filter(None, map(best, question.rivals)))
    if not (method and rivals):
        return "They did not both run on these data."

    def advantage(dataset: str | None = None, rival: str = rivals[0]) -> Ratio:
        return board.efficiency(method, dataset) / board.efficiency(rival, dataset)

    overall = advantage()
    verdict = {1: "Yes.", 0: "Not clearly.", -1: "No."}[overall.sign]
    answer = f"{verdict} {method} is {times(overall.value)} as efficient as {rivals[0]}"
    answer += ", which is within Monte Carlo error of a tie." if overall.sign == 0 else "."
    for other in rivals[1:]:
        answer += f" Against {other}, the ratio is {times(advantage(rival=other).value)}."
    return f"{answer} {_by_dataset(board, method, advantage, against=rivals[0])}".strip()


def _by_dataset(board: Board, method: str, ratio: Callable[[str], Ratio], against: str = YARDSTICK) -> str:
    signs = {dataset: ratio(dataset).sign for dataset in board.points["dataset"].unique()}
    if len(signs) == 1:
        return ""
    groups = {
        words: [dataset for dataset, sign in signs.items() if sign == wanted]
        for words, wanted in (("ahead", 1), ("level", 0), ("behind", -1))
    }
    parts = [
        f"{words} on {'every data set' if len(names) == len(signs) else series(names)}"
        for words, names in groups.items()
        if names
    ]
    return f"Against {against}, {method} is {'; '.join(parts)}."


def _diminishing_returns(board: Board, results: Results) -> str:
    if not any("llm-size" in about.experiments for about in board.cases):
        return "This needs the llm-size experiment, which did not run on these data."
    if not (method := best_debiaser(board, results)):
        return "No debiasing method had intervals that hold, so there is no gain to measure."
    grids = {(a.dataset, a.variant): set(map(tuple, a.experiments.get("llm-size", []))) for a in board.cases}
    points = board.points[board.points["method"] == method].sort_values("n_total")
    points = points[[cell[2:] in grids[cell[:2]] for cell in points[CASE + CELL].itertuples(index=False, name=None)]]
    sentences = []
    for n, same_n in points.groupby("n_expert"):
        curves = [curve for _, curve in same_n.groupby(CASE) if len(curve) >= 3]
        if curves:
            plateaus = [_plateau(int(n), c["n_total"].tolist(), c["efficiency"].tolist()) for c in curves]
            sentences.append(f"With {n:,} expert labels, {_describe(plateaus, int(n))}.")
    if not sentences:
        return "The llm-size grid is too short to say; it needs three sizes above the number of expert labels."
    rule = f"This follows {method}, and counts a gain in efficiency of under {_NEGLIGIBLE_GAIN:.0%} as none."
    return " ".join([*sentences, rule])


def _plateau(n: int, totals: list[int], efficiencies: list[float]) -> int | None:
    """The first size from which the rest of the curve gains little; None if it rises to the end.

    The curve is smoothed as a + b/N in squared error, which is how it behaves in large samples.
    """
    sizes = np.array([n, *totals])
    slope, intercept = np.polyfit(1 / sizes, 1 / np.array([1.0, *efficiencies]), 1)
    error = intercept + slope / sizes
    first = int(np.argmax(error <= max(error[-1], 0) * (1 + _NEGLIGIBLE_GAIN)))
    return int(sizes[first]) if first < len(totals) and error[-1] > 0 else None


def _describe(plateaus: list[int | None], n: int) -> str:
    def where(found: int) -> str:
        return "" if len(plateaus) == 1 else f" on {found} of {len(plateaus)} data sets"

    sizes = sorted(size for size in plateaus if size and size > n)
    parts = []
    if sizes:
        spread = f" (range {sizes[0]:,} to {sizes[-1]:,})" if sizes[0] < sizes[-1] else ""
        typical = float(f"{median(sizes):.2g}")
        parts.append(f"the gain levels off at about {typical:,.0f} rows{where(len(sizes))}{spread}")
    if rising := plateaus.count(None):
        parts.append(f"the gain is still rising at the largest size{where(rising)}")
    if flat := plateaus.count(n):
        parts.append(f"more LLM labels do not help{where(flat)}")
    return "; ".join(parts)
