"""A config's questions, answered in words from the boards that pool all tracks."""

from collections import defaultdict
from collections.abc import Sequence

from debiasbench.bench.board.naming import MEASURES, describe_intervals, titles_by_dataset
from debiasbench.bench.board.plateaus import describe_plateaus
from debiasbench.bench.board.ranking import Board, Standing
from debiasbench.bench.board.standings import held_out
from debiasbench.bench.store.report_questions import BeatsExperts, MoreLLMLabels, Versus
from debiasbench.bench.store.results import Results
from debiasbench.core.defaults import YARDSTICK
from debiasbench.core.notes import series
from debiasbench.render.blocks import Section, Text, times

# These words are by the sign of one method's advantage over another.
_PLACES = {1: "ahead", 0: "level", -1: "behind"}
_RELATIONS = {1: "ahead of", 0: "level with", -1: "behind"}


def findings_sections(pooled: Sequence[Board], results: Results) -> list[Section]:
    """Answer the config's questions. The overview compares rival methods, except on a user's own data."""
    users_boards = [board for board in pooled if board.data == "own"]
    texts = answer_questions(pooled, results, BeatsExperts, MoreLLMLabels)
    texts += answer_questions(users_boards, results, Versus)
    for boards in reversed(_by_data(pooled).values()):
        leads = _held_out_leads(boards[0])
        if leads:
            texts.append(Text(leads, lead="Does a lead hold on other data?"))
    return [Section("Findings", texts)] if texts else []


def answer_questions(pooled: Sequence[Board], results: Results, *kinds: type) -> list[Text]:
    """Answer the questions of these kinds, for each kind of data. One whose methods did not run is left out."""
    questions = [question for question in results.manifest.questions if isinstance(question, kinds)]
    by_data = _by_data(pooled)
    texts = []
    for data, boards in by_data.items():
        for question in questions:
            title = question.title
            if isinstance(question, Versus):
                title = title or f"How does {question.method} compare with {series(question.rivals)}?"
                answer = _versus(question, boards, results)
            elif isinstance(question, BeatsExperts):
                answer = _against_experts(boards[0])
            else:
                method = _best_correction(boards[0])
                answer = describe_plateaus(method, boards[0], results) if method else ""
            if answer:
                texts.append(Text(answer, lead=f"{title} ({data} data)" if len(by_data) > 1 else title))
    return texts


def _by_data(pooled: Sequence[Board]) -> dict[str, list[Board]]:
    """Return each kind of data's boards under its first design: one for each kind of interval."""
    by_data: dict[str, list[Board]] = defaultdict(list)
    for board in pooled:
        boards = by_data[board.data]
        if not boards or board.design == boards[0].design:
            boards.append(board)
    return by_data


def _best_correction(board: Board) -> str | None:
    for standing in board.standings:
        if standing.is_advisable and standing.facts.debiases:
            return standing.method
    return None


def _against_experts(board: Board) -> str:
    """Say which of the ranked corrections beat the expert labels alone."""
    corrections = [standing for standing in board.standings if standing.rank and standing.facts.debiases]
    if not corrections:
        return ""
    named = defaultdict(list)
    for standing in corrections:
        if standing.fault:
            named["faulty"].append(standing.method)
        else:
            place = _PLACES[board.advantage(standing.method, YARDSTICK).sign]
            named[place].append(f"{standing.method} ({times(standing.merit.value)})")

    if named["ahead"]:
        sentences = ["Yes." if len(named["ahead"]) == len(corrections) else "Yes, with the right method."]
    else:
        sentences = ["Not clearly." if named["level"] else "No."]
    templates = {
        "ahead": "An expert label goes further with {}.",
        "level": "This run cannot tell {} from expert labels alone.",
        "behind": "Expert labels alone do better than {}.",
        "faulty": "The line rules out {}.",
    }
    sentences += [template.format(series(named[place])) for place, template in templates.items() if named[place]]
    best = _best_correction(board)
    if named["ahead"] and best:
        sentences += _by_dataset(board, best, YARDSTICK)
    return " ".join(sentences)


def _versus(question: Versus, boards: Sequence[Board], results: Results) -> str:
    """Compare a method with its rivals, in one sentence for each kind of interval."""
    sentences = []
    for board in boards:
        method = _best_named(board, question.method)
        rivals = list(filter(None, (_best_named(board, name) for name in question.rivals)))
        if not (method and rivals):
            continue
        comparisons = []
        for rival in rivals:
            gain = board.advantage(method, rival)
            measure = MEASURES[board.measure].lower()
            comparisons.append(f"{_RELATIONS[gain.sign]} {rival} ({times(gain.value)} its {measure})")
        how = describe_intervals(board.intervals, results).capitalize()
        sentences.append(f"{how}, {method} is {series(comparisons)}.")
        if board is boards[0] and len({case.track for case in board.cases}) == 1:
            sentences += _by_dataset(board, method, rivals[0])
    return " ".join(sentences)


def _best_named(board: Board, name: str) -> str | None:
    """Return the highest-placed method that answered and has this name, or this name and these options."""
    for standing in board.standings:
        if standing.merit.value > 0 and name in (standing.title, standing.method, standing.facts.name):
            return standing.method
    return None


def _by_dataset(board: Board, method: str, rival: str) -> list[str]:
    """Say on which data sets a method is ahead of a rival, level or behind, if there are several."""
    datasets = titles_by_dataset(board.cases)
    if len(datasets) == 1:
        return []
    gains = {dataset: board.advantage(method, rival, cases) for dataset, cases in datasets.items()}
    parts = []
    for sign, place in _PLACES.items():
        names = [dataset for dataset, gain in gains.items() if gain.value > 0 and gain.sign == sign]
        if names:
            parts.append(f"{place} on {'every data set' if len(names) == len(datasets) else series(names)}")
    return [f"Against {rival}, {method} is {'; '.join(parts)}."]


def _held_out_leads(board: Board) -> str:
    """Say how each method whose constants were chosen on some of these data sets does on them, and on the others."""
    unseen = held_out(board)
    seen = [case.title for case in board.cases if case.title not in unseen]
    sentences = []
    for standing in board.standings:
        if standing.is_advisable and standing.facts.tuned_on:
            on_seen = _least_lead(board, standing, seen)
            on_unseen = _least_lead(board, standing, unseen)
            if on_seen and on_unseen:
                sentences.append(
                    f"{standing.method} has {on_seen} on the data that set its constants, and {on_unseen} on the rest."
                )
    return " ".join(sentences)


def _least_lead(board: Board, standing: Standing, cases: Sequence[str]) -> str:
    """Describe a method's lead on these cases over the closest sound, untuned rival that sees no more annotators."""
    leads = {}
    for rival in board.standings:
        if rival.is_sound and not rival.facts.tuned_on and rival.combines <= standing.combines:
            lead = board.advantage(standing.method, rival.method, cases).value
            if lead > 0:  # It is NaN where the two never met.
                leads[rival.method] = lead
    if not leads:
        return ""
    closest = min(leads, key=leads.__getitem__)
    return f"{times(leads[closest])} the {MEASURES[board.measure].lower()} of {closest}"
