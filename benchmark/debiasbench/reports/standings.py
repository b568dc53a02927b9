"""The top of the leaderboard: each board's ranking, and what it means."""

from dataclasses import replace

from debiasbench.defaults import UNIFORM
from debiasbench.experiments.ranking import MIN_COVERAGE, Board, Standing
from debiasbench.experiments.results import Results, not_applicable
from debiasbench.notes import series
from debiasbench.reports.blocks import Block, Row, Section, Table, Text, Value, number, percent, times
from debiasbench.reports.findings import findings

_TRACKS = {
    "outcome": "Label as outcome",
    "regressor": "Label as regressor",
    "multi-class": "Multi-class label",
    "experiment": "Randomised experiment",
}
_READING = (
    "Efficiency is how far an expert label goes: at 2×, a method has half the squared error of expert labels "
    "alone (± is the 95% Monte Carlo margin; = marks a tie). Coverage is how often its 95% intervals hold the "
    "right answer. sRMSE is the error relative to each coefficient's size; it does not set the rank, because one "
    "coefficient near zero can dominate it, and always answering zero would then win."
)
_INTERVALS = {
    "guarded": "Intervals: guarded, which allow for errors that the expert labels missed.",
    "published": "Intervals: published, as each method's authors give them.",
}


def board_section(board: Board, results: Results, explain: bool) -> Section:
    title = f"{_TRACKS[board.track]}, on {'your' if board.data == 'own' else board.data} data"
    if board.design != UNIFORM:
        title += f", with {board.design} labelling"
    longest = max((s.efficiency.value for s in board.standings if s.is_valid), default=1)
    ranking = Table(
        "",
        ["Rank", "Method", "Efficiency", "Coverage", "sRMSE", "Failed fits"],
        [_row(standing, longest, results) for standing in board.standings],
        caption=_READING if explain else "",
        sortable=True,
    )
    datasets = series(list(board.points["dataset"].unique()))
    scope = Text(f"Data: {datasets}. {_INTERVALS[board.intervals]}", is_aside=True)
    blocks: list[Block] = [scope, ranking, *findings(board, results)]
    if results.methods[leader := board.standings[0].method].known_failures:
        warning = "leads only because its bias happens to be small on these data. On other data, nothing assures that."
        blocks.insert(2, Text(warning, lead=leader))
    if len(names := list(board.points["dataset"].unique())) > 1:
        blocks.append(_by_dataset(board, names))
    for standing in board.standings:
        about = results.methods[standing.method]
        if known := about.known_failures:
            checks, reasons = series(list(known)), "; ".join(dict.fromkeys(known.values()))
            blocks.append(Text(f"{standing.method} is known to fail the checks of {checks}: {reasons}.", is_aside=True))
        if about.biased:
            blocks.append(
                Text(f"{standing.method} is biased by design; each data set's table shows how much.", is_aside=True)
            )
    blocks += [Text(sentence, is_aside=True) for sentence in not_applicable(board.cases, board.design)]
    return Section(results.titled(title, board.intervals), blocks)


def _by_dataset(board: Board, datasets: list[str]) -> Table:
    ran = set(zip(board.points["method"], board.points["dataset"], strict=True))

    def cell(method: str, dataset: str) -> Value:
        return times(board.efficiency(method, dataset).value) if (method, dataset) in ran else Value("–")

    rows = [Row([s.method, *(cell(s.method, dataset) for dataset in datasets)]) for s in board.standings]
    return Table("Efficiency by data set", ["Method", *datasets], rows)


def _row(standing: Standing, longest: float, results: Results) -> Row:
    ratio = standing.efficiency
    efficiency = replace(times(ratio.value), bar=min(1, ratio.value / longest))
    if ratio.log_error > 0:
        efficiency = replace(efficiency, text=f"{efficiency} ± {1.96 * ratio.value * ratio.log_error:,.2f}")
    if standing.rank is None:
        rank, group = Value("–"), "Not ranked: did not run on all of these data sets and sizes"
    else:
        rank = Value(f"{'=' if standing.tied else ''}{standing.rank}", standing.rank)
        group = "" if standing.is_valid else f"Below the line: intervals cover less than {MIN_COVERAGE:.0%}"
    coverage = percent(standing.coverage, is_bad=not standing.is_valid)
    cells: list[str | Value] = [
        rank,
        standing.method,
        efficiency,
        coverage,
        number(standing.srmse),
        percent(standing.failure_rate),
    ]
    return Row(cells, hint=results.methods[standing.method].summary, group=group)
