"""Which method to use on a user's own table. It is the one that `estimate` reports, unless another clearly beats it."""

from shlex import quote

import pandas as pd

from debiasbench.bench.board.naming import MEASURES
from debiasbench.bench.board.ranking import TRACKS, Board, Standing, ranked_points
from debiasbench.bench.store.folder import RANKING_FILE
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import Results, at_grid_point, resampling_note
from debiasbench.core.adapters.registry import BUILTIN
from debiasbench.core.defaults import RECOMMENDED, UNIFORM, YARDSTICK
from debiasbench.core.notes import series
from debiasbench.render.blocks import Section, Text, times


def recommendation_sections(results: Results) -> list[Section]:
    """Return a section for each of a user's own tables."""
    sections = []
    for case in results.cases:
        if case.data == "own":
            texts = [_recommendation(case, results)]
            if case.is_resampled:
                texts.append(_resampling_caveat(case, results))
            sections.append(Section(f"Recommendation for {case.title}", texts))
    return sections


def headline_board(case: CaseFacts, results: Results) -> Board | None:
    """Return the ranking at the headline size, in which each method and annotator is an entry."""
    intervals = case.intervals[0]
    points = at_grid_point(ranked_points(results), case.headline)
    points = points[(points["case"] == case.title) & (points["intervals"] == intervals) & (points["design"] == UNIFORM)]
    if points.empty:
        return None
    has_one_annotator = ~points["annotator"].isin(["all", "none"])
    entries = points["title"].mask(has_one_annotator, points["title"] + " with " + points["annotator"])
    return Board(case.track, UNIFORM, intervals, case.data, [case], points.assign(method=entries), results.methods)


def choice(board: Board) -> Standing | None:
    """Return the best sound entry that clearly beats the default, or else the default.

    If the default did not run or is not sound, the best entry must clearly beat the expert labels alone. Coverage on
    resamples depends on which rows were labelled, so there it does not by itself rule the default out.
    """
    [case] = board.cases
    sound = [standing for standing in board.standings if standing.is_advisable]
    by_title = {standing.title: standing for standing in (board.standings if case.is_resampled else sound)}
    fallback = by_title.get(RECOMMENDED) or by_title.get(YARDSTICK)
    winners = [standing for standing in sound if not fallback or (standing.merit / fallback.merit).sign > 0]
    return winners[0] if winners else fallback


def _recommendation(case: CaseFacts, results: Results) -> Text:
    board = headline_board(case, results)
    if board is None:
        return Text("There is none: it needs unlabelled rows, and expert-only must succeed on half of the draws.")
    n_expert, n_total = case.headline
    size = f"With {n_expert:,} expert labels among {n_total:,} rows"
    chosen = choice(board)
    if chosen is None:
        return Text(f"{size}, no method's intervals cover often enough, nor the experts' own.", lead="Label more rows.")

    gain = f"it has {times(chosen.merit.value)} the {MEASURES[board.measure].lower()} of the expert labels alone, and "
    sentences = [
        f"{size}, {'' if chosen.title == YARDSTICK else gain}its {board.intervals} 95% intervals cover "
        f"{chosen.coverage:.1%} ({chosen.worst_coverage:.1%} for the worst term)."
    ]
    if chosen.fault:
        sentences.append("That is too seldom, and no other method is clearly better: label more rows.")
    level = [
        standing.method
        for standing in board.standings
        if standing.is_advisable and standing is not chosen and not (standing.merit / chosen.merit).sign
    ]
    if level:
        sentences.append(f"This run cannot tell it from {series(level)}.")
    sentences += _against_default(board, chosen, bool(level))
    if level:
        sentences += _on_similar_data(board)
    return Text(" ".join(sentences), lead=f"Use {chosen.method}.")


def _against_default(board: Board, chosen: Standing, is_in_tie: bool) -> list[str]:
    """Say how the advice stands to that of `estimate`."""
    default = next((standing for standing in board.standings if standing.title == RECOMMENDED), None)
    if chosen is default:
        return ["So keep to it, since it is the one that estimate reports."] if is_in_tie else []
    if default is None:
        applies = all(skipped.method != RECOMMENDED for case in board.cases for skipped in case.not_applicable)
        was_left_out = applies and board.track != "experiment"
        return [f"estimate reports {RECOMMENDED}, which was not in this run."] if was_left_out else []
    why = default.fault or f"it has only {times(default.merit.value)}"
    return [f"By default estimate reports {RECOMMENDED}, but here {why}. Give it --method {quote(chosen.title)}."]


def _on_similar_data(board: Board) -> list[str]:
    """Give the published leaderboard's figures for these methods, on its real data sets of the same track."""
    published = pd.read_csv(BUILTIN / "leaderboard" / RANKING_FILE)
    is_alike = (published["track"] == board.track) & (published["intervals"] == board.intervals)
    ranked = published[is_alike & (published["design"] == UNIFORM) & published["rank"].notna()]
    ranked = ranked.assign(name=ranked["method"].str.partition(":")[0]).drop_duplicates("name")
    names = {standing.facts.name for standing in board.standings if standing.is_advisable}
    figures = [f"{row.name} has {times(row.interval_efficiency)}" for row in ranked.itertuples() if row.name in names]
    track = TRACKS[board.track].lower()
    return [f"On the leaderboard's real data sets of this kind ({track}), {series(figures)}."] if figures else []


def _resampling_caveat(case: CaseFacts, results: Results) -> Text:
    """Warn that resampling a few expert rows is hard on the methods that rest on a model of the errors."""
    text = (
        f"{resampling_note(case)} The margins include which rows were labelled, so more repetitions do not close them."
    )
    modelled = [
        method.name for method in results.methods.values() if method.debiases and "consistency" in method.known_failures
    ]
    if modelled:
        names = series(list(dict.fromkeys(modelled)))
        text += f" Chance patterns in those rows become real, which is unfair to {names}; use diagnose."
    return Text(text, is_aside=True)
