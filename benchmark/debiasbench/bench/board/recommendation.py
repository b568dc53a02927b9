"""Which method to use on a user's own table."""

from debiasbench.bench.board.naming import MEASURES
from debiasbench.bench.board.ranking import Board, ranked_points
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import Results, at_grid_point, resampling_note
from debiasbench.core.defaults import UNIFORM, YARDSTICK
from debiasbench.core.notes import series
from debiasbench.render.blocks import Section, Text, times


def recommendation_sections(results: Results) -> list[Section]:
    """Return a section for each of a user's own tables."""
    sections = []
    for case in results.cases:
        if case.data == "own":
            texts = [_recommendation(case, results)]
            if case.expert_rows < case.rows:
                texts.append(_resampling_caveat(case, results))
            sections.append(Section(f"Recommendation for {case.title}", texts))
    return sections


def _recommendation(case: CaseFacts, results: Results) -> Text:
    """Advise by the leaderboard's ranking at the headline size, in which each method and annotator is an entry."""
    intervals = case.intervals[0]
    points = at_grid_point(ranked_points(results), case.headline)
    points = points[(points["case"] == case.title) & (points["intervals"] == intervals) & (points["design"] == UNIFORM)]
    if points.empty:
        return Text("There is none: it needs unlabelled rows, and expert-only must succeed on half of the draws.")
    has_one_annotator = ~points["annotator"].isin(["all", "none"])
    entries = points["title"].mask(has_one_annotator, points["title"] + " with " + points["annotator"])
    board = Board(case.track, UNIFORM, intervals, case.data, [case], points.assign(method=entries), results.methods)

    yardstick = next(standing for standing in board.standings if standing.facts.name == YARDSTICK)
    rivals = [standing for standing in board.standings if standing.is_advisable and standing.facts.name != YARDSTICK]
    n_expert, n_total = case.headline
    size = f"With {n_expert:,} expert labels among {n_total:,} rows"
    is_beaten = rivals and (yardstick.fault or (rivals[0].merit / yardstick.merit).sign > 0)
    if not is_beaten:
        text = f"{size}, no unbiased method with sound intervals clearly beat the expert labels alone."
        if yardstick.fault:
            text += " Its intervals cover too seldom as well: label more rows."
        return Text(text, lead=f"Use {yardstick.title}.")

    best, *others = rivals
    text = (
        f"{size}, it has {times(best.merit.value)} the {MEASURES[board.measure].lower()} of the expert labels alone, "
        f"and its {intervals} 95% intervals cover {best.coverage:.1%} ({best.worst_coverage:.1%} for the worst term)."
    )
    tied = [standing.method for standing in others if standing.rank == best.rank]
    if tied:
        text += f" This run cannot tell it from {series(tied)}."
    return Text(text, lead=f"Use {best.method}.")


def _resampling_caveat(case: CaseFacts, results: Results) -> Text:
    """Warn that resampling a few expert rows is hard on the methods that rest on a model of the errors."""
    text = resampling_note(case)
    modelled = [
        method.name for method in results.methods.values() if method.debiases and "consistency" in method.known_failures
    ]
    if modelled:
        names = series(list(dict.fromkeys(modelled)))
        text += f" Chance patterns in those rows thus become real, which is unfair to {names}; use diagnose."
    return Text(text, is_aside=True)
