"""The samplers side by side, at the grid points that they share."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from debiasbench.bench.board.averaging import geometric_mean, point_weights
from debiasbench.bench.board.naming import coverage_cell, describe_intervals, describe_range
from debiasbench.bench.board.ranking import ranked_points
from debiasbench.bench.store.records import CaseFacts
from debiasbench.bench.store.results import Results
from debiasbench.core.records.design import first_slope
from debiasbench.render.blocks import Block, Row, Section, Table, Text, Value, number, times


def sampler_sections(results: Results) -> list[Section]:
    """Return a section for each kind of data on which several samplers ran."""
    points = ranked_points(results)
    points = points[(points["intervals"] == results.intervals[0]) & points["interval_efficiency"].notna()]
    kinds_of_data = dict.fromkeys(case.data for case in results.cases)
    sections = []
    for data in kinds_of_data:
        cases = [case for case in results.cases if case.data == data]
        rows = points[points["case"].isin([case.title for case in cases])]
        n_designs = rows.groupby("grid_point")["design"].transform("nunique")
        if n_designs.max() > 1:
            shared = _with_target_term(rows[n_designs == n_designs.max()], cases)
            title = "Choosing the expert rows"
            if len(kinds_of_data) > 1:
                title += f", on {data} data"
            sections.append(Section(title, _sampler_tables(shared, results)))
    return sections


def _with_target_term(points: pd.DataFrame, cases: Sequence[CaseFacts]) -> pd.DataFrame:
    """Add each point's interval efficiency and coverage on the first slope, at which `targeted` aims."""
    targets = {case.title: np.isin(case.terms, first_slope(case.terms)) for case in cases}
    efficiencies = []
    coverages = []
    for point in points.itertuples():
        target = targets[point.case]
        ratio = point.expert_term_interval_score[target].sum() / point.term_interval_score[target].sum()
        efficiencies.append(ratio**2)
        coverages.append(point.term_coverage[target].mean())
    return points.assign(target=efficiencies, target_coverage=coverages)


def _sampler_means(points: pd.DataFrame) -> pd.DataFrame:
    """Return the figures of each method and sampler that ran on every case, averaged as the ranking averages."""
    records = []
    for (method, design), rows in points.groupby(["method", "design"]):
        if rows["case"].nunique() == points["case"].nunique():
            weights = point_weights(rows)
            ratios = ["target", "interval_efficiency", "srmse"]
            means = [geometric_mean(rows[name].to_numpy(), weights) for name in ratios]
            worst = rows.groupby("case")["target_coverage"].mean().min()
            records.append([method, design, *means, worst])
    return pd.DataFrame(records, columns=["method", "design", "target", "interval_efficiency", "srmse", "worst"])


def _sampler_tables(points: pd.DataFrame, results: Results) -> list[Block]:
    means = _sampler_means(points)
    designs = list(points["design"].unique())
    # Methods that ran with several samplers are shown, from the best on the target term down.
    by_method = means.groupby("method")["target"]
    methods = by_method.max()[by_method.size() > 1].sort_values().index[::-1]

    def sampler_table(title: str, column: str, show: Callable[[float], Value]) -> Table:
        values = means.pivot(index="method", columns="design", values=column).reindex(index=methods, columns=designs)
        rows = [Row([method, *map(show, values.loc[method])]) for method in methods]
        return Table(title, ["Method", *designs], rows, is_folded=column != "target")

    n_datasets = points["dataset"].nunique()
    scope = (
        f"Methods {describe_intervals(results.intervals[0], results)}, with {describe_range(points['n_expert'])} "
        f"expert labels, on {n_datasets} data {'sets' if n_datasets > 1 else 'set'}. The target term is a formula's "
        "first slope. The yardstick stays the expert labels alone, on a uniform sample. Only methods that suit every "
        "data set and several samplers are here."
    )
    return [
        Text(scope, is_aside=True),
        sampler_table("Interval efficiency on the target term", "target", times),
        sampler_table("The least coverage of a target term, where a failed fit is a miss", "worst", coverage_cell),
        sampler_table("Interval efficiency over all terms", "interval_efficiency", times),
        sampler_table("sRMSE over all terms", "srmse", number),
    ]
