"""Measure `stacked`, `stacked-shrink` and active labelling against the better of `dsl` and `ppi++`.

Usage: python scripts/own_methods.py [DATA SET …]. Results are kept in results/own-methods-*, so it resumes.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from debiasbench.experiments.config import Config
from debiasbench.experiments.ranking import efficiency
from debiasbench.experiments.runner import execute, prepare
from debiasbench.experiments.store import claim

REAL = ["offensiveness", "implicit-offensiveness", "partisanship", "misinfo", "amazon", "politeness", "sentiment"]
DATASETS: dict[str, Any] = {name: name for name in REAL} | {
    "simulated, strong effects": {"simulated": {"effect_size": 2, "accuracy": 0.9}},
    "simulated, strong effects and bias": {"simulated": {"effect_size": 2, "accuracy": 0.65, "dependence": 1}},
}
OURS = {"stacked": ("uniform", "stacked"), "shrink": ("uniform", "stacked-shrink"), "active": ("active", "stacked")}


def measure(name: str) -> list[dict[str, Any]]:
    config = Config(
        repetitions=2000,
        datasets=[DATASETS[name]],
        methods=["dsl", "ppi++", "stacked", "stacked-shrink"],
        designs=("uniform", "active"),
        experiments=[{"expert-share": {"experts": [200, 500]}}],
    )
    study = prepare(config)
    [case] = study.cases
    first = case.about.annotators[0]
    case.arms[1:] = [
        arm
        for arm in case.arms[1:]
        if (arm.design, arm.method.name) in OURS.values() or (arm.design, arm.annotator) == ("uniform", first)
    ]
    with claim(folder := Path("results") / f"own-methods-{list(DATASETS).index(name)}"):
        metrics = execute(study, folder, cpu_count()).metrics.query("intervals == 'guarded'")
    records = []
    for n, rows in metrics.groupby("n_expert"):
        rival = rows[rows["method"].isin(["dsl", "ppi++"])].nlargest(1, "efficiency")
        for title, (design, method) in OURS.items():
            own = rows[(rows["design"] == design) & (rows["method"] == method)]
            gain = efficiency(own.assign(expert_loss=list(rival["loss"])))
            measures = own[["coverage", "bias", "failure_rate"]].iloc[0].to_dict()
            records.append(
                {"data": name, "n": n, "method": title, "gain": gain.value, "error": gain.log_error, **measures}
            )
    return records


if __name__ == "__main__":
    found = pd.DataFrame([record for name in sys.argv[1:] or DATASETS for record in measure(name)])
    print(found.round(3).to_string(index=False))
    real = found[found["data"].isin(REAL)]
    print("\nGeometric mean gain on real data:")
    print(np.exp(np.log(real["gain"]).groupby([real["method"], real["n"]]).mean()).round(2).unstack())
