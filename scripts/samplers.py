"""The figures of docs/labelling.md: `stacked` with each sampler at n = 300, on the real data sets.

Usage: python scripts/samplers.py real|useless [DRAWS]. Results are kept in results/, so it resumes.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from intervals import HELD_OUT, TUNING, Shuffled, run

from debiasbench.bench.runner.config import Config
from debiasbench.core.records.design import first_slope


def measure(name: str, draws: int, is_useless: bool) -> list[dict[str, Any]]:
    """Gains are over the better of `dsl` and `ppi++` on a uniform sample; with a useless annotator, `stacked`."""
    designs = {"uniform": "uniform", "term": "targeted", "all": "optimal"}
    designs |= {} if is_useless else {"active": "active"}
    config = Config(
        name=f"samplers-{name}{'-useless' * is_useless}",
        repetitions=draws,
        datasets=[Shuffled(source=name) if is_useless else name],
        methods=["stacked", *["dsl", "ppi++"] * (not is_useless)],
        designs=tuple(designs.values()),
        intervals=["guarded", "published"],
        experiments=[{"expert-share": {"experts": [300]}}],
    )

    def is_needed(case: Any, contender: Any) -> bool:
        terms[:] = case.about.terms
        if contender.method.name == "stacked":
            return bool(contender.intervals == "guarded")
        return bool(
            (contender.sampler.title, contender.intervals, contender.annotator)
            == ("uniform", "published", case.about.annotators[0])
        )

    terms: list[str] = []
    metrics = run(config, is_needed)[0].set_index(["method", "design"])
    is_target = np.isin(terms, first_slope(terms))
    rivals = metrics.loc[[(rival, "uniform") for rival in (["stacked"] if is_useless else ["dsl", "ppi++"])]]
    records = []
    for title, design in designs.items():
        row = metrics.loc["stacked", design]
        for scope, kept in ("term", is_target), ("all", np.ones(len(terms), dtype=bool)):
            best = min(np.nansum(scores[kept]) for scores in rivals["term_interval_score"])
            gain = (best / np.nansum(row["term_interval_score"][kept])) ** 2
            covered = row["term_coverage"][kept]
            measures = {"gain": gain, "coverage": covered.mean(), "worst": covered.min(), "failed": row["failure_rate"]}
            records.append({"data": name, "design": title, "scored": scope, **measures})
    return records


if __name__ == "__main__":
    count = int(sys.argv[2]) if sys.argv[2:] else 2_000
    found = pd.DataFrame([row for name in TUNING + HELD_OUT for row in measure(name, count, sys.argv[1] == "useless")])
    for values in "gain", "worst":
        print(found.pivot(index="data", columns=["design", "scored"], values=values).round(3).to_string(), end="\n\n")
    parts = found.assign(part=np.where(found["data"].isin(TUNING), "tuning", "held out"))
    summary = (
        pd.concat([parts, found.assign(part="both")])
        .groupby(["design", "scored", "part"])
        .agg(
            gain=("gain", lambda gains: np.exp(np.log(gains).mean())),
            least=("gain", "min"),
            coverage=("coverage", "mean"),
            worst=("worst", "min"),
            failed=("failed", "max"),
        )
    )
    print(summary.round(3).to_string())
