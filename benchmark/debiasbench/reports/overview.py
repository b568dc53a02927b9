"""The first screen of the leaderboard: which method to use for which kind of question."""

from collections.abc import Sequence
from urllib.parse import urlencode

from debiasbench.defaults import UNCORRECTED, YARDSTICK
from debiasbench.experiments.questions import Versus
from debiasbench.experiments.ranking import Board
from debiasbench.experiments.results import Results
from debiasbench.notes import series
from debiasbench.reports.blocks import Block, Link, Row, Section, Table, Value, number, percent, times
from debiasbench.reports.findings import answers
from debiasbench.reports.naming import MEASURES, TRACKS, describe_intervals, track_title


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
    columns = ["Question", "Use", MEASURES[main[0].measure], "Coverage", "sRMSE", "Next best"]
    blocks: list[Block] = [Table("", columns, rows, caption)]
    return [Section("Which method to use", [*blocks, *answers(pooled, results, Versus)])]


def _row(board: Board, names_data: bool) -> Row:
    title = track_title(board.track, board.data)
    question = Link.to(title if names_data else TRACKS[board.track], f"#{urlencode({'track': title})}")
    sound = [standing for standing in board.standings if standing.is_advisable]
    if not sound:
        return Row([question, "none: no method's intervals hold", Value("–"), Value("–"), Value("–"), ""])
    best = sound[0]
    others = [standing for standing in sound if standing.facts.name != best.facts.name]
    tied = list(dict.fromkeys(standing.facts.name for standing in others if standing.rank == best.rank))
    rest = (
        f"{series(tied)}, in a tie" if tied else f"{others[0].method}, {times(others[0].merit.value)}" if others else ""
    )
    return Row([question, best.title, times(best.merit.value), percent(best.coverage), number(best.srmse), rest])
