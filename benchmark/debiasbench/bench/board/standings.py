"""Each board's ranking as a table."""

from dataclasses import replace

from debiasbench.bench.board.naming import (
    MEASURES,
    coverage_cell,
    describe_intervals,
    describe_range,
    is_levelled,
    titles_by_dataset,
    track_title,
)
from debiasbench.bench.board.ranking import Board, Standing
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.notes import series
from debiasbench.render.blocks import BLANK, DASH, Block, Row, Section, Table, Text, Value, number, percent, times

READING = (
    "Interval efficiency weighs an interval's width against its misses: at 2×, half the expert labels give as good an "
    "interval as all of them would alone (± is the 95% margin; = marks a tie). Coverage is how often a 95% "
    "interval holds the right answer, on average and for the worst term; a failed fit is a miss. Efficiency is the "
    "same gain in squared error, and its median ignores a few wild draws. sRMSE is the error relative to each "
    "coefficient's size. Neither of those sets the rank, since both reward answers near zero."
)
_FOOTNOTES = {
    "*": "Combines all annotators; the others' figures are means over the annotators.",
    "†": "Departs from its paper, as the list of methods says.",
    "‡": "Takes the bias step, which the others could take too.",
}


def held_out(board: Board) -> list[str]:
    """Return the cases whose data sets set no method's constants."""
    tuned_on = {name for facts in board.methods.values() for name in facts.tuned_on}
    return [case.title for case in board.cases if case.name not in tuned_on]


def board_section(board: Board, results: Results) -> Section:
    """Lay out a board: its scope, its ranking, why methods are below the line, and each data set's figures."""
    blocks: list[Block] = [Text(_scope(board, results), is_aside=True), _ranking_table(board, results)]
    for fault in dict.fromkeys(standing.fault for standing in board.standings if standing.fault):
        methods = [standing.method for standing in board.standings if standing.fault == fault]
        blocks.append(Text(f"Below the line, because {fault}: {series(methods)}.", is_aside=True))

    title = track_title(board.track, board.data)
    if board.design != UNIFORM:
        title += f", with {board.design} labelling"
    elif len(board.cases) > 1:
        blocks.append(_dataset_table(board))
    return Section(results.titled(title, board.intervals), blocks)


def with_reading(section: Section) -> Section:
    """Add how to read a ranking to the caption of a board's section."""
    scope, ranking, *rest = section.blocks
    assert isinstance(ranking, Table)
    explained = replace(ranking, caption=f"{ranking.caption} {READING}".strip())
    return replace(section, blocks=[scope, explained, *rest])


def _scope(board: Board, results: Results) -> str:
    how = describe_intervals(board.intervals, results)
    datasets = series(list(titles_by_dataset(board.cases)))
    text = f"Methods {how}, on {datasets}, with {describe_range(board.points['n_expert'])} expert labels."
    if board.track == "experiment":
        text += " These are subsamples of the trials: only that many units' outcomes count as measured."
    if board.measure == "efficiency":
        text += " These results were stored without interval scores, so efficiency sets their rank."
    return text


def _ranking_table(board: Board, results: Results) -> Table:
    unseen = held_out(board)
    shows_held_out = 0 < len(unseen) < len(board.cases)
    all_take_step = board.intervals == "guarded" and is_levelled(results)
    best = max((standing.merit.value for standing in board.standings if not standing.fault), default=1)

    rows = []
    all_marks = ""
    for standing in board.standings:
        marks = _footnote_marks(standing, all_take_step)
        all_marks += marks
        cells: list[str | Value] = [
            _rank_cell(standing),
            standing.method + marks,
            _merit_cell(standing, best),
            times(board.ratio(standing.method, unseen).value) if shows_held_out else BLANK,
            coverage_cell(standing.coverage),
            coverage_cell(standing.worst_coverage),
            times(standing.efficiency.value) if board.measure != "efficiency" else BLANK,
            times(standing.median_efficiency),
            number(standing.srmse),
            percent(standing.failure_rate),
        ]
        rows.append(Row(cells, hint=_hint(standing, board), group=_group_heading(standing)))

    captions = [f"{mark} {text}" for mark, text in _FOOTNOTES.items() if mark in all_marks]
    if shows_held_out:
        captions.append("Held out: on the data sets that set no method's constants.")
    columns = ["Rank", "Method", MEASURES[board.measure], "Held out", "Coverage", "Worst term"]
    columns += ["Efficiency", "Median", "sRMSE", "Failed fits"]
    return Table("", columns, rows, " ".join(captions), sortable=True).without_blank_columns()


def _footnote_marks(standing: Standing, all_take_step: bool) -> str:
    marks = ""
    if standing.combines:
        marks += "*"
    if standing.facts.departure:
        marks += "†"
    if standing.facts.options.get("bias_step") and not all_take_step:
        marks += "‡"
    return marks


def _rank_cell(standing: Standing) -> Value:
    if standing.rank is None:
        return DASH
    return Value(f"={standing.rank}" if standing.tied else f"{standing.rank}", standing.rank)


def _merit_cell(standing: Standing, best: float) -> Value:
    """Show the board's measure with its 95% margin, and a bar that is full for the best sound method."""
    merit = standing.merit
    cell = times(merit.value)
    if merit.value > 0:
        margin = f" ± {1.96 * merit.std_error:,.2f}" if merit.log_error > 0 else ""
        cell = replace(cell, text=cell.text + margin, bar=min(1, merit.value / best))
    return cell


def _hint(standing: Standing, board: Board) -> str:
    """Say how a method departs from its paper and, if it did not run everywhere, what the leader has where it ran."""
    hint = "" if standing.facts.options.get("one_annotator") else standing.facts.departure
    leader = board.standings[0].method
    if not standing.is_complete and standing.method != leader:
        there = board.ratio(leader, board.cases_of(standing.method))
        hint += f" Where it ran, {leader} has {times(there.value)}."
    return hint.strip()


def _group_heading(standing: Standing) -> str:
    if standing.fault:
        return "Below the line: not to be trusted"
    if standing.facts.biased:
        return "Not ranked: biased by design"
    if not standing.is_complete:
        return "Not ranked: did not run on all of these data sets and sizes"
    return ""


def _dataset_table(board: Board) -> Table:
    """Give each data set a column, or each variant if the board has only one data set."""
    columns = titles_by_dataset(board.cases)
    if len(columns) == 1:
        columns = {case.title: [case.title] for case in board.cases}
    rows = []
    for standing in board.standings:
        cells = [times(board.ratio(standing.method, cases).value) for cases in columns.values()]
        rows.append(Row([standing.method, *cells]))
    return Table(f"{MEASURES[board.measure]} by data set", ["Method", *columns], rows, is_folded=True)
