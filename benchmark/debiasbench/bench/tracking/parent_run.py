"""Results as MLflow's parent run, which stands for the whole study."""

import re
from collections.abc import Sequence

from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.board.ranking import Board
from debiasbench.bench.tracking.contents import Contents, MetricValue, legal_names, milliseconds

_LONGEST_DESCRIPTION = 7000  # MLflow cuts a tag at 8,000 characters.
_WHERE_THE_REST_IS = "The whole report is under **Artifacts**, as `leaderboard.html` and `leaderboard.md`."


def parent_run(leaderboard: Leaderboard) -> Contents:
    """No metric has the name of a child's, so that sorting or searching by one of those finds curves alone."""
    results = leaderboard.stored
    params = {
        "seed": results.manifest.seed,
        "repetitions": results.manifest.repetitions,
        "datasets": ", ".join(about.title for about in results.cases),
        "methods": ", ".join(results.methods),
    }
    n_fits = results.shown["repetitions"].sum()
    n_failed = round(results.shown["failure_rate"] @ results.shown["repetitions"])
    metrics = [("fits", n_fits, 0), ("failed_fits", n_failed, 0), *_rankings(leaderboard.boards)]
    return Contents(results.name, params, metrics, round(milliseconds(results.metrics).sum()))


def description(markdown: str) -> str:
    """Return as many of the report's first sections as fit whole."""
    rankings = markdown.partition("\n## Results by data set\n")[0]
    kept = ""
    for section in re.split(r"(?m)^(?=## )", rankings):
        if len(kept) + len(section) > _LONGEST_DESCRIPTION:
            break
        kept += section
    return f"{kept}\n{_WHERE_THE_REST_IS}".strip()


def _rankings(boards: Sequence[Board]) -> list[MetricValue]:
    """Return each track's first ranking, under names such as `real-binary/coverage/dsl`."""
    first: dict[str, Board] = {}
    for board in boards:
        first.setdefault(f"{board.data}-{board.track}", board)

    values = []
    for track, board in first.items():
        methods = legal_names(standing.method for standing in board.standings)
        for standing in board.standings:
            figures = {
                "interval_efficiency": standing.interval_efficiency.value,
                "interval_efficiency_se": standing.interval_efficiency.std_error,
                "efficiency": standing.efficiency.value,
                "coverage": standing.coverage,
                "srmse": standing.srmse,
            }
            if standing.rank is not None:
                figures["rank"] = standing.rank
            values += [(f"{track}/{name}/{methods[standing.method]}", value, 0) for name, value in figures.items()]
    return values
