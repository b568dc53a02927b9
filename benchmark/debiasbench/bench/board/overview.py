"""The first screen of the leaderboard: which method to use for which kind of question."""

from collections.abc import Sequence
from urllib.parse import urlencode

from debiasbench.bench.board.findings import answer_questions
from debiasbench.bench.board.naming import MEASURES, describe_intervals, track_title
from debiasbench.bench.board.ranking import TRACKS, Board, Standing
from debiasbench.bench.store.report_questions import Versus
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import UNCORRECTED, YARDSTICK
from debiasbench.render.blocks import DASH, Link, Row, Section, Table, Value, number, percent, times


def overview_sections(boards: Sequence[Board], pooled: Sequence[Board], results: Results) -> list[Section]:
    """Advise on each track, from the board of its first design and kind of interval.

    A user's own table has its recommendation instead.
    """
    main: dict[str, Board] = {}
    for board in boards:
        if board.data != "own":
            main.setdefault(track_title(board.track, board.data), board)
    if not main:
        return []

    names_data = len({board.data for board in main.values()}) > 1
    rows = []
    for title, board in main.items():
        question = Link.to(title if names_data else TRACKS[board.track], f"#{urlencode({'track': title})}")
        rows.append(Row([question, *_advice_cells(board)]))

    first = next(iter(main.values()))
    columns = ["Question", "Use", MEASURES[first.measure], "Coverage", "sRMSE", "Closest rival"]
    caption = (
        f"Methods {describe_intervals(first.intervals, results)}. At 2×, half the expert labels give as good an "
        f"answer as all of them would alone. {YARDSTICK} ignores the LLM, and {UNCORRECTED} ignores the experts."
    )
    comparisons = answer_questions(pooled, results, Versus)
    return [Section("Which method to use", [Table("", columns, rows, caption), *comparisons])]


def _advice_cells(board: Board) -> list[str | Value]:
    advisable = [standing for standing in board.standings if standing.is_advisable]
    if not advisable:
        return ["none: no method's intervals hold", DASH, DASH, DASH, ""]
    leaders = [standing for standing in advisable if standing.rank == advisable[0].rank]
    # Where nothing clearly beats the expert labels alone, the LLM is not worth its cost.
    best = next((standing for standing in leaders if standing.facts.name == YARDSTICK), leaders[0])
    rival = _closest_rival(board, best)
    return [best.method, times(best.merit.value), percent(best.coverage), number(best.srmse), rival]


def _closest_rival(board: Board, best: Standing) -> str:
    """Describe the sound method that comes closest to the best, leaving out that method's own variants."""
    gaps = {}
    for standing in board.standings:
        if standing.is_sound and standing.facts.name != best.facts.name:
            gap = board.advantage(standing.method, best.method)
            if gap.value > 0:  # It is NaN where the two never met.
                gaps[standing.method] = gap
    if not gaps:
        return ""
    rival = max(gaps, key=lambda method: gaps[method].log)
    text = f"{rival}, {gaps[rival].value:.0%} as good" if gaps[rival].sign else f"{rival}, in a tie"
    if board.cases_of(rival) != board.cases_of(best.method):
        text += " where it applies"
    return text
