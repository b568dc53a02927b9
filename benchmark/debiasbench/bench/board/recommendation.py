"""Which method to use on a user's own table."""

from debiasbench.bench.board.naming import MEASURES
from debiasbench.bench.board.ranking import Board, ranked_points
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import Results, at_grid_point, resampling_note
from debiasbench.core.defaults import UNIFORM, YARDSTICK
from debiasbench.core.notes import series
from debiasbench.render.blocks import Section, Text, times


def recommendation_sections(results: Results) -> list[Section]:
    own = [about for about in results.cases if about.data == "own"]
    return [Section(f"Recommendation for {a.title}", [_advice(a, results), *_caveats(a, results)]) for a in own]


def _caveats(about: CaseFacts, results: Results) -> list[Text]:
    if about.expert_rows == about.rows:
        return []
    text = resampling_note(about)
    facts = results.methods.values()
    if modelled := list(dict.fromkeys(m.name for m in facts if m.debiases and "consistency" in m.known_failures)):
        text += f" Chance patterns in those rows thus become real, which is unfair to {series(modelled)}; use diagnose."
    return [Text(text, is_aside=True)]


def _advice(about: CaseFacts, results: Results) -> Text:
    """By the leaderboard's own ranking, with each method and annotator as an entry."""
    (n, total), intervals = about.headline, about.intervals[0]
    rows = at_grid_point(ranked_points(results), about.headline)
    rows = rows[(rows["case"] == about.title) & (rows["intervals"] == intervals) & (rows["design"] == UNIFORM)]
    if rows.empty:
        return Text("There is none: it needs unlabelled rows, and expert-only must succeed on half of the draws.")
    names = rows["title"].mask(~rows["annotator"].isin(["all", "none"]), rows["title"] + " with " + rows["annotator"])
    board = Board(about.track, UNIFORM, intervals, about.data, [about], rows.assign(method=names), results.methods)
    baseline = next(standing for standing in board.standings if standing.facts.name == YARDSTICK)
    sound = [standing for standing in board.standings if standing.is_advisable and standing.facts.name != YARDSTICK]
    size = f"With {n:,} expert labels among {total:,} rows"
    if not sound or ((sound[0].merit / baseline.merit).sign <= 0 and not baseline.fault):
        text = f"{size}, no unbiased method with sound intervals clearly beat the expert labels alone."
        text += " Its intervals cover too seldom as well: label more rows." * bool(baseline.fault)
        return Text(text, lead=f"Use {baseline.title}.")
    best = sound[0]
    text = (
        f"{size}, it has {times(best.merit.value)} the {MEASURES[board.measure].lower()} of the expert labels alone, "
        f"and its {intervals} 95% intervals cover {best.coverage:.1%} ({best.worst_coverage:.1%} for the worst term)."
    )
    if tied := [standing.method for standing in sound[1:] if standing.rank == best.rank]:
        text += f" This run cannot tell it from {series(tied)}."
    return Text(text, lead=f"Use {best.method}.")
