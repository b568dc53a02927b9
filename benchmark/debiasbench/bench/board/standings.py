"""Each board's ranking as a table, and the notes on its methods."""

from dataclasses import replace

from debiasbench.bench.board.naming import MEASURES, describe_intervals, is_levelled, track_title
from debiasbench.bench.board.ranking import MIN_COVERAGE, Board, Standing
from debiasbench.bench.store.results import Results, not_applicable
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.notes import series
from debiasbench.render.blocks import Block, Row, Section, Table, Text, Value, number, percent, times

READING = (
    "Interval efficiency weighs an interval's width against its misses: at 2×, half the expert labels give as good an "
    "interval as all of them would alone (± is the 95% Monte Carlo margin; = marks a tie). Coverage is how often a 95% "
    "interval holds the right answer, on average and for the worst term; a failed fit is a miss. Efficiency is the "
    "same gain in squared error, and its median ignores a few wild draws. sRMSE is the error relative to each "
    "coefficient's size. Neither of those sets the rank, since both reward answers near zero."
)
_COMBINES, _DEPARTS, _STEPS = "*", "†", "‡"


def held_out(board: Board) -> list[str]:
    """The cases whose data sets set no method's constants."""
    tuning = {name for facts in board.methods.values() for name in facts.tuned_on}
    return [about.title for about in board.cases if about.name not in tuning]


def board_section(board: Board, results: Results, explain: bool = False) -> Section:
    title = track_title(board.track, board.data) + f", with {board.design} labelling" * (board.design != UNIFORM)
    blocks: list[Block] = [Text(_scope(board, results), is_aside=True), _ranking(board, results, explain)]
    for reason in dict.fromkeys(standing.fault for standing in board.standings if standing.fault):
        names = series([standing.method for standing in board.standings if standing.fault == reason])
        blocks.append(Text(f"Below the line, because {reason}: {names}.", is_aside=True))
    if len(board.cases) > 1 and board.design == UNIFORM:
        blocks.append(_by_dataset(board))
    return Section(results.titled(title, board.intervals), blocks)


def _scope(board: Board, results: Results) -> str:
    sizes = sorted(set(board.points["n_expert"]))
    span = " to ".join(f"{n:,}" for n in dict.fromkeys([sizes[0], sizes[-1]]))
    datasets = series(list(dict.fromkeys(about.dataset for about in board.cases)))
    text = f"Methods {describe_intervals(board.intervals, results)}, on {datasets}, with {span} expert labels."
    if board.track == "experiment":
        text += " These are subsamples of the trials: only that many units' outcomes count as measured."
    if board.measure == "efficiency":
        text += " These results were stored without interval scores, so efficiency sets their rank."
    return text


def _ranking(board: Board, results: Results, explain: bool) -> Table:
    apart = unseen if 0 < len(unseen := held_out(board)) < len(board.cases) else None
    longest = max((s.merit.value for s in board.standings if not s.fault), default=1)
    is_level = board.intervals == "guarded" and is_levelled(results)
    stepped = [s.method for s in board.standings if s.facts.options.get("bias_step") and not is_level]
    rows = [_row(board, standing, longest, apart, standing.method in stepped) for standing in board.standings]
    columns = ["Rank", "Method", MEASURES[board.measure], "Held out", "Coverage", "Worst term", "Efficiency", "Median"]
    marks = {
        f"{_COMBINES} Combines all annotators; the others' figures are means over the annotators.": any(
            standing.combines for standing in board.standings
        ),
        f"{_DEPARTS} Departs from its paper, as the list of methods says.": any(
            standing.facts.departure for standing in board.standings
        ),
        f"{_STEPS} Takes the bias step, which the others could take too.": stepped,
        "Held out: on the data sets that set no method's constants.": apart,
        READING: explain,
    }
    caption = " ".join(text for text, applies in marks.items() if applies)
    return Table("", [*columns, "sRMSE", "Failed fits"], rows, caption, sortable=True).without_blank_columns()


def _row(board: Board, standing: Standing, longest: float, apart: list[str] | None, is_stepped: bool) -> Row:
    ratio, facts, leader = standing.merit, standing.facts, board.standings[0].method
    merit = times(ratio.value)
    if ratio.value > 0:
        margin = f" ± {1.96 * ratio.value * ratio.log_error:,.2f}" * (ratio.log_error > 0)
        merit = replace(merit, text=merit.text + margin, bar=min(1, ratio.value / longest))
    hint = "" if facts.options.get("one_annotator") else facts.departure
    if standing.fault:
        group = "Below the line: not to be trusted"
    elif facts.biased:
        group = "Not ranked: biased by design"
    else:
        group = "Not ranked: did not run on all of these data sets and sizes" * (not standing.is_complete)
    if not standing.is_complete and leader != standing.method:
        hint += f" Where it ran, {leader} has {times(board.ratio(leader, board.cases_of(standing.method)).value)}."
    cells: list[str | Value] = [
        Value(f"{'=' * standing.tied}{standing.rank}", standing.rank) if standing.rank else Value("–"),
        standing.method + _COMBINES * standing.combines + _DEPARTS * bool(facts.departure) + _STEPS * is_stepped,
        merit,
        times(board.ratio(standing.method, apart).value) if apart else Value(""),
        percent(standing.coverage, is_bad=standing.coverage < MIN_COVERAGE),
        percent(standing.worst_coverage, is_bad=standing.worst_coverage < MIN_COVERAGE),
        times(standing.efficiency.value) if board.measure != "efficiency" else Value(""),
        times(standing.median_efficiency),
        number(standing.srmse),
        percent(standing.failure_rate),
    ]
    return Row(cells, hint=hint.strip(), group=group)


def _by_dataset(board: Board) -> Table:
    datasets: dict[str, list[str]] = {}
    for about in board.cases:
        datasets.setdefault(about.dataset if board.points["dataset"].nunique() > 1 else about.title, []).append(
            about.title
        )
    rows = [
        Row([standing.method, *(times(board.ratio(standing.method, cases).value) for cases in datasets.values())])
        for standing in board.standings
    ]
    return Table(f"{MEASURES[board.measure]} by data set", ["Method", *datasets], rows, is_folded=True)


def note_sections(results: Results) -> list[Section]:
    """What is known against each method, and where one does not apply."""
    sentences = []
    for facts in {results.methods[method].name: results.methods[method] for method in results.shown["method"]}.values():
        if known := facts.known_failures:
            checks, reasons = series(list(known)), "; ".join(dict.fromkeys(known.values()))
            sentences.append(f"{facts.name} is known to fail the checks of {checks}: {reasons}.")
        if facts.biased:
            sentences.append(f"{facts.name} is biased by design; each data set's table shows how much.")
        if tuned := [name for name in facts.tuned_on if any(about.name == name for about in results.cases)]:
            sentences.append(f"The constants of {facts.name} were chosen on {series(tuned)}.")
    blocks = [Text(sentence, is_aside=True) for sentence in (*sentences, *not_applicable(results.cases))]
    return [Section("Notes on the methods", blocks, is_folded=True)] if blocks else []
