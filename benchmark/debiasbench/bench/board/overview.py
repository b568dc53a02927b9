"""The first screen of the leaderboard: which method to use for which kind of question."""

from collections.abc import Sequence
from urllib.parse import urlencode

from debiasbench.bench.board.findings import answers
from debiasbench.bench.board.naming import MEASURES, TRACKS, describe_intervals, track_title
from debiasbench.bench.board.questions import Versus
from debiasbench.bench.board.ranking import Board
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import UNCORRECTED, YARDSTICK
from debiasbench.render.blocks import Block, Link, Row, Section, Table, Value, number, percent, times


def main_boards(found: Sequence[Board]) -> list[Board]:
    """For each track, the board of its first design and kind of interval."""
    return list({(b.data, b.track): b for b in reversed(found)}.values())[::-1]


def overview_sections(found: Sequence[Board], pooled: Sequence[Board], results: Results) -> list[Section]:
    """A user's own table has its recommendation instead."""
    main = sorted((board for board in main_boards(found) if board.data != "own"), key=list(found).index)
    if not main:
        return []
    caption = (
        f"Methods {describe_intervals(main[0].intervals, results)}. At 2×, half the expert labels give as good an "
        f"answer as all of them would alone. {YARDSTICK} ignores the LLM, and {UNCORRECTED} ignores the experts."
    )
    rows = [_row(board, names_data=len({board.data for board in main}) > 1) for board in main]
    columns = ["Question", "Use", MEASURES[main[0].measure], "Coverage", "sRMSE", "Closest rival"]
    blocks: list[Block] = [Table("", columns, rows, caption)]
    return [Section("Which method to use", [*blocks, *answers(pooled, results, Versus)])]


def _row(board: Board, names_data: bool) -> Row:
    title = track_title(board.track, board.data)
    question = Link.to(title if names_data else TRACKS[board.track], f"#{urlencode({'track': title})}")
    sound = [standing for standing in board.standings if standing.is_advisable]
    if not sound:
        return Row([question, "none: no method's intervals hold", Value("–"), Value("–"), Value("–"), ""])
    # Where nothing clearly beats the expert labels alone, the LLM is not worth its cost.
    best = next((s for s in sound if s.facts.name == YARDSTICK and s.rank == sound[0].rank), sound[0])
    others = [s for s in board.standings if s.facts.is_safe and not s.fault and s.facts.name != best.facts.name]
    gaps = {s.method: gap for s in others if (gap := board.advantage(s.method, best.method)).value > 0}
    rest = ""
    if rival := max(gaps, key=lambda method: gaps[method].log, default=None):
        rest = f"{rival}, " + (f"{gaps[rival].value:.0%} as good" if gaps[rival].sign else "in a tie")
        rest += " where it applies" * (board.cases_of(rival) != board.cases_of(best.method))
    return Row([question, best.method, times(best.merit.value), percent(best.coverage), number(best.srmse), rest])
