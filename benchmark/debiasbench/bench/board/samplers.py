"""The samplers side by side, at the grid points that they share."""

import numpy as np
import pandas as pd

from debiasbench.bench.board.naming import describe_intervals
from debiasbench.bench.board.ranking import MIN_COVERAGE, ranked_points
from debiasbench.bench.store.results import Results
from debiasbench.core.records.design import first_slope
from debiasbench.render.blocks import Block, Row, Section, Table, Text, Value, number, percent, times


def sampler_sections(results: Results) -> list[Section]:
    points, sections = ranked_points(results), []
    points = points[(points["intervals"] == results.intervals[0]) & points["interval_efficiency"].notna()]
    for data in (sorts := dict.fromkeys(about.data for about in results.cases)):
        targets = {a.title: np.isin(a.terms, first_slope(a.terms)) for a in results.cases if a.data == data}
        own = points[points["case"].isin(targets)]
        designs = own.groupby("point")["design"].transform("nunique")
        if len(own := own[(designs == designs.max()) & (designs > 1)]):
            own = own.assign(**_on_target(own, targets))
            title = "Choosing the expert rows" + f", on {data} data" * (len(sorts) > 1)
            sections.append(Section(title, _blocks(own, results)))
    return sections


def _on_target(rows: pd.DataFrame, targets: dict[str, np.ndarray]) -> dict[str, list[float]]:
    pairs = [(row, targets[row.case]) for row in rows.itertuples()]
    return {
        "target": [(r.expert_term_interval_score[t].sum() / r.term_interval_score[t].sum()) ** 2 for r, t in pairs],
        "target_coverage": [r.term_coverage[t].mean() for r, t in pairs],
    }


def _blocks(rows: pd.DataFrame, results: Results) -> list[Block]:
    ratios, entry = ["target", "interval_efficiency", "srmse"], ["method", "design"]
    with np.errstate(divide="ignore"):
        rows = rows.assign(**np.log(rows[ratios]))
    by_case = rows.groupby([*entry, "dataset", "case"], sort=False)[[*ratios, "target_coverage"]].mean()
    means = by_case.groupby([*entry, "dataset"], sort=False).mean().groupby(entry, sort=False).mean()
    means = np.exp(means[ratios]).assign(worst=by_case["target_coverage"].groupby(entry).min())
    means = means[by_case.groupby(entry, sort=False).size() == rows["case"].nunique()]
    designs = list(rows["design"].unique())
    methods = means["target"].groupby("method").agg(["max", "size"]).query("size > 1").sort_values("max").index[::-1]

    def table(title: str, column: str, is_folded: bool) -> Table:
        def cell(value: float) -> Value:
            shown = {"worst": percent(value, is_bad=value < MIN_COVERAGE), "srmse": number(value)}
            return shown.get(column, times(value))

        lines = [Row([m, *(cell(means[column].get((m, design), np.nan)) for design in designs)]) for m in methods]
        return Table(title, ["Method", *designs], lines, is_folded=is_folded)

    sizes = " to ".join(f"{n:,}" for n in dict.fromkeys(rows["n_expert"].agg(["min", "max"])))
    count = rows["dataset"].nunique()
    scope = (
        f"Methods {describe_intervals(results.intervals[0], results)}, with {sizes} expert labels, on {count} data "
        f"set{'s' * (count > 1)}. The target term is a formula's first slope. The yardstick stays the expert labels "
        "alone, on a uniform sample. Only methods that suit every data set and several samplers are here."
    )
    return [
        Text(scope, is_aside=True),
        table("Interval efficiency on the target term", "target", False),
        table("The least coverage of a target term, where a failed fit is a miss", "worst", True),
        table("Interval efficiency over all terms", "interval_efficiency", True),
        table("sRMSE over all terms", "srmse", True),
    ]
