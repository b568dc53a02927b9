"""From how many rows more LLM labels stop helping, at a fixed number of expert labels."""

from collections import defaultdict
from statistics import median

import numpy as np

from debiasbench.bench.board.ranking import Board
from debiasbench.bench.store.results import GRID_POINT, Results

_NEGLIGIBLE_GAIN = 0.1
_FEWEST_SIZES = 3  # A curve needs this many values of N above n.


def describe_plateaus(method: str, board: Board, results: Results) -> str:
    """Say where a method's efficiency levels off along the llm-size experiment, if the board's cases have one."""
    cases = [case for case in board.cases if "llm-size" in case.experiments]
    if not cases:
        return ""
    plateaus = defaultdict(list)
    for case in cases:
        rows = results.rows(case, board.intervals)
        rows = rows[(rows["method"] == method) & (rows["design"] == board.design) & (rows["efficiency"] > 0)]
        # These are geometric means over the annotators.
        efficiencies = np.exp(np.log(rows.set_index(GRID_POINT)["efficiency"]).groupby(GRID_POINT).mean())
        grid_points = [(n, total) for n, total in case.experiments["llm-size"] if n < total]
        for n_expert, curve in efficiencies[efficiencies.index.isin(grid_points)].groupby("n_expert"):
            if len(curve) >= _FEWEST_SIZES:
                totals = curve.index.get_level_values("n_total").tolist()
                plateaus[n_expert].append(find_plateau(n_expert, totals, curve.tolist()))
    if not plateaus:
        return "The llm-size grid is too short to say; it needs three sizes above the number of expert labels."

    sentences = [f"With {n:,} expert labels, {_summarise(plateaus[n], n)}." for n in sorted(plateaus)]
    sentences.append(f"This follows {method}, and counts a gain in efficiency of under {_NEGLIGIBLE_GAIN:.0%} as none.")
    return " ".join(sentences)


def find_plateau(n_expert: int, totals: list[int], efficiencies: list[float]) -> int | None:
    """Return the first N from which the rest of a curve gains little, or None if it rises to the end.

    The curve is smoothed by a least-squares fit of the form that the squared error has in large samples:

        1 / efficiency = a + b / N

    It starts at N = n, where the efficiency is one. A plateau at n means that LLM labels do not help at all.
    """
    sizes = np.array([n_expert, *totals])
    slope, intercept = np.polyfit(1 / sizes, 1 / np.array([1.0, *efficiencies]), 1)
    errors = intercept + slope / sizes
    if errors[-1] <= 0:
        return None
    first = np.argmax(errors <= errors[-1] * (1 + _NEGLIGIBLE_GAIN))
    return int(sizes[first]) if first < len(totals) else None


def _summarise(plateaus: list[int | None], n_expert: int) -> str:
    """Describe the plateaus of all cases at one number of expert labels."""

    def how_often(n_cases: int) -> str:
        return f" on {n_cases} of {len(plateaus)} questions" if len(plateaus) > 1 else ""

    parts = []
    sizes = sorted(size for size in plateaus if size and size > n_expert)
    if sizes:
        typical = float(f"{median(sizes):.2g}")
        spread = f" (range {sizes[0]:,} to {sizes[-1]:,})" if sizes[0] < sizes[-1] else ""
        parts.append(f"the gain levels off at about {typical:,.0f} rows{how_often(len(sizes))}{spread}")
    if None in plateaus:
        parts.append(f"the gain is still rising at the largest size{how_often(plateaus.count(None))}")
    if n_expert in plateaus:
        parts.append(f"more LLM labels do not help{how_often(plateaus.count(n_expert))}")
    return "; ".join(parts)
