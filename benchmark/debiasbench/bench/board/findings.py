"""A config's questions, answered in words from the boards that hold all tracks."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from debiasbench.bench.board.naming import MEASURES, describe_intervals
from debiasbench.bench.board.questions import BeatsExperts, MoreLLMLabels, Versus
from debiasbench.bench.board.ranking import Board, Standing
from debiasbench.bench.board.standings import held_out
from debiasbench.bench.store.results import GRID_POINT, Results
from debiasbench.core.defaults import YARDSTICK
from debiasbench.core.notes import series
from debiasbench.render.blocks import Text, times

_NEGLIGIBLE_GAIN = 0.1
_PLACES = {1: "ahead of", 0: "level with", -1: "behind"}


def answers(pooled: Sequence[Board], results: Results, *kinds: type) -> list[Text]:
    """To the questions of these kinds, for each kind of data. One whose methods did not run is left out."""
    texts = []
    for data in (sorts := dict.fromkeys(board.data for board in pooled)):
        own = [board for board in pooled if board.data == data]
        editions = [board for board in own if board.design == own[0].design]
        for question in (question for question in results.manifest.questions if isinstance(question, kinds)):
            title, text = question.title, ""
            match question:
                case BeatsExperts():
                    text = _against_experts(editions[0])
                case Versus():
                    title = title or f"How does {question.method} compare with {series(question.rivals)}?"
                    text = _versus(question, editions, results)
                case MoreLLMLabels():
                    text = _diminishing_returns(editions[0], results)
            if text:
                texts.append(Text(text, lead=title + f" ({data} data)" * (len(sorts) > 1)))
    return texts


def tuning_answers(pooled: Sequence[Board]) -> list[Text]:
    """How each method whose constants were chosen on some of these data sets does on the others."""
    texts = []
    for board in {board.data: board for board in reversed(pooled)}.values():
        unseen = held_out(board)
        seen = [about.title for about in board.cases if about.title not in unseen]
        sentences = [
            f"{s.method} has {leads[0]} on the data that set its constants, and {leads[1]} on the rest."
            for s in board.standings
            if s.is_advisable and s.facts.tuned_on
            if all(leads := [_least_lead(board, s, cases) for cases in (seen, unseen)])
        ]
        texts += [Text(" ".join(sentences), lead="Does a lead hold on other data?")] * bool(sentences)
    return texts


def _least_lead(board: Board, own: Standing, cases: Sequence[str]) -> str:
    """Over the closest sound rival that sees no more annotators, on those of the cases where both ran."""
    rivals = [s for s in board.standings if s.facts.is_safe and not (s.fault or s.facts.tuned_on)]
    leads = {s.method: board.advantage(own.method, s.method, cases).value for s in rivals if s.combines <= own.combines}
    closest = min((rival for rival in leads if leads[rival] > 0), key=leads.__getitem__, default=None)
    return f"{times(leads[closest])} the {MEASURES[board.measure].lower()} of {closest}" if closest else ""


def _best_debiaser(board: Board) -> str | None:
    return next((s.method for s in board.standings if s.is_advisable and s.facts.debiases), None)


def _against_experts(board: Board) -> str:
    if not (debiasers := [s for s in board.standings if s.rank and s.facts.debiases]):
        return ""
    signs = {
        f"{s.method} ({times(s.merit.value)})": board.advantage(s.method, YARDSTICK).sign
        for s in debiasers
        if not s.fault
    }
    better, level, worse = ([name for name in signs if signs[name] == sign] for sign in _PLACES)
    faulty = [s.method for s in debiasers if s.fault]
    if better:
        verdict = "Yes." if len(better) == len(debiasers) else "Yes, with the right method."
    else:
        verdict = "Not clearly." if level else "No."
    sentences = [
        verdict,
        better and f"An expert label goes further with {series(better)}.",
        level and f"This run cannot tell {series(level)} from expert labels alone.",
        worse and f"Expert labels alone do better than {series(worse)}.",
        faulty and f"The line rules out {series(faulty)}.",
    ]
    if better and (best := _best_debiaser(board)):
        sentences.append(_where(board, best, YARDSTICK))
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)


def _versus(question: Versus, editions: Sequence[Board], results: Results) -> str:
    sentences = []
    for board in editions:
        method, *rivals = (_best_named(board, name) for name in (question.method, *question.rivals))
        if method and (present := [rival for rival in rivals if rival]):
            parts = [_compared(board, method, rival) for rival in present]
            how = describe_intervals(board.intervals, results)
            sentences.append(f"{how[0].upper()}{how[1:]}, {method} is {series(parts)}.")
            if board is editions[0] and len({about.track for about in board.cases}) == 1:
                sentences.append(_where(board, method, present[0]))
    return " ".join(filter(None, sentences))


def _best_named(board: Board, name: str) -> str | None:
    """The highest-placed method that answered and has this name, or this name and these options."""
    answered = (standing for standing in board.standings if standing.merit.value > 0)
    return next((s.method for s in answered if name in (s.title, s.method, s.facts.name)), None)


def _compared(board: Board, method: str, rival: str) -> str:
    gain = board.advantage(method, rival)
    return f"{_PLACES[gain.sign]} {rival} ({times(gain.value)} its {MEASURES[board.measure].lower()})"


def _where(board: Board, method: str, rival: str) -> str:
    groups: dict[str, list[str]] = {}
    for about in board.cases:
        groups.setdefault(about.dataset, []).append(about.title)
    gains = {name: board.advantage(method, rival, cases) for name, cases in groups.items()}
    parts = [
        f"{words.split()[0]} on {'every data set' if len(names) == len(groups) else series(names)}"
        for sign, words in _PLACES.items()
        if (names := [name for name, gain in gains.items() if gain.value > 0 and gain.sign == sign])
    ]
    return f"Against {rival}, {method} is {'; '.join(parts)}." * (len(groups) > 1)


def _diminishing_returns(board: Board, results: Results) -> str:
    cases = [about for about in board.cases if "llm-size" in about.experiments]
    if not (cases and (method := _best_debiaser(board))):
        return ""
    plateaus: dict[int, list[int | None]] = {}
    for about in cases:
        rows = results.rows(about, board.intervals)
        rows = rows[(rows["method"] == method) & (rows["design"] == board.design) & (rows["efficiency"] > 0)]
        means = np.exp(
            np.log(rows.set_index(GRID_POINT)["efficiency"]).groupby(GRID_POINT).mean()
        )  # over the annotators
        means = means[[cell in about.experiments["llm-size"] and cell[0] < cell[1] for cell in means.index]]
        for n, curve in means.groupby("n_expert"):
            if len(curve) >= 3:
                totals = curve.index.get_level_values("n_total").tolist()
                plateaus.setdefault(int(n), []).append(_plateau(int(n), totals, curve.tolist()))
    if not plateaus:
        return "The llm-size grid is too short to say; it needs three sizes above the number of expert labels."
    sentences = [f"With {n:,} expert labels, {_describe(own, n)}." for n, own in sorted(plateaus.items())]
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
        return "" if len(plateaus) == 1 else f" on {found} of {len(plateaus)} questions"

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
