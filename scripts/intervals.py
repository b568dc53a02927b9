"""The figures of docs/intervals.md: coverage on the simulated hard cases, and coverage and width on real data.

Usage: python scripts/intervals.py hard|real|clusters|useless [DRAWS]. Results are kept in results/, so it resumes.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from scipy.special import ndtr

from debiasbench import Dataset, Population
from debiasbench.bench.runner.config import Config, read_config
from debiasbench.bench.runner.interval_scores import interval_score
from debiasbench.bench.runner.runner import execute, prepare
from debiasbench.bench.store.folder import claim
from debiasbench.core.adapters.registry import Registry

METHODS = ["stacked", "dsl", "ppi++"]
TUNING = ["offensiveness", "implicit-offensiveness", "partisanship", "misinfo", "amazon", "politeness", "sentiment"]
HELD_OUT = ["arena", "trec-relevance", "mqm-zh-en", "hanna", "qa-correctness", "pandalm", "moral-foundations"]
HELD_OUT += ["danish-bills", "uk-environment", "fomc", "iconicity", "screening"]
CLUSTERED = ["hanna", "qa-correctness", "pandalm", "mqm-zh-en", "trec-relevance"]
CELL = ["dataset", "variant", "design", "n_expert", "method", "intervals"]


def run(config: Config, keep: Any = lambda case, contender: True) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The metrics, and every fit and term."""
    study = prepare(config)
    for case in study.cases:
        case.contenders[1:] = [contender for contender in case.contenders[1:] if keep(case, contender)]
    folder = Path("results") / config.name
    with claim(folder):
        metrics = execute(study, folder, cpu_count()).metrics
    columns = [*CELL, "repetition", "term", "ci_low", "ci_high", "reference", "reference_se"]
    return metrics, pd.read_parquet(folder / "estimates.parquet", columns=columns, dtype_backend="pyarrow")


def ends(fits: pd.DataFrame) -> np.ndarray:
    """The intervals' ends, measured from the reference in its standard errors."""
    low, high, reference, error = fits[["ci_low", "ci_high", "reference", "reference_se"]].astype(float).to_numpy().T
    return np.array([low - reference, high - reference]) / error


def geometric_mean(ratios: pd.Series) -> float:
    return np.exp(np.log(ratios).mean())


def hard(draws: int) -> None:
    config = read_config("hard-cases", repetitions=draws, intervals=["guarded", "published"])
    contenders = [*((name, "guarded") for name in METHODS), ("dsl", "published")]
    _, fits = run(config, lambda case, contender: (contender.method.name, contender.intervals) in contenders)
    fits = fits[fits["method"].isin(METHODS)]
    low, high = ends(fits)
    failed = np.isnan(low)
    fits = fits.assign(worst=np.where(failed, np.nan, (low <= 0) & (high >= 0)), failed=failed)
    by_term = fits.assign(open=np.isinf(high - low)).groupby([*CELL, "term"])[["worst", "failed", "open"]].mean()
    cells = by_term.groupby(CELL).agg({"worst": "min", "failed": "max", "open": "max"}).droplevel(["dataset", "design"])
    guarded = cells.xs("guarded", level="intervals")
    table = pd.concat([cells["worst"].unstack(["intervals", "method"]), guarded[["failed", "open"]].unstack()], axis=1)
    print((100 * table).round(1).to_string())
    print("\nThe worst term of all:", (100 * cells["worst"].groupby(["intervals", "method"]).min()).round(1), sep="\n")


def real(draws: int) -> None:
    def config(name: str, experts: list[int], repetitions: int) -> Config:
        settings: dict[str, Any] = {"datasets": TUNING + HELD_OUT, "intervals": ["guarded", "published"]}
        experiments = [{"expert-share": {"experts": experts}}]
        return Config(name=name, repetitions=repetitions, methods=METHODS, experiments=experiments, **settings)

    def is_first(case: Any, contender: Any) -> bool:
        return contender.annotator in ("all", case.about.annotators[0])

    def is_needed(case: Any, contender: Any) -> bool:
        return is_first(case, contender) and (contender.method.name, contender.intervals) != ("stacked", "published")

    metrics, fits = run(config("intervals-real", [100, 300], draws), is_needed)
    fits = fits[fits["ci_low"].notna()]
    low, high = ends(fits)
    by_term = fits.assign(covered=ndtr(high) - ndtr(low)).groupby([*CELL, "term"])["covered"].agg(["mean", "sem"])
    by_term["low"] = by_term["mean"] + 2 * by_term["sem"] < 0.9
    table = by_term.groupby(CELL).agg(coverage=("mean", "mean"), worst=("mean", "min"), clearly_low=("low", "sum"))
    table = table.astype(float).reset_index().astype(dict.fromkeys(CELL, object))
    table = metrics[[*CELL, "interval_efficiency", "failure_rate"]].merge(table, on=CELL)
    rivals = table[(table["intervals"] == "published") & table["method"].isin(METHODS[1:])]
    best = rivals.groupby(["dataset", "n_expert"])["interval_efficiency"].max().rename("best")
    table = table.join(best, on=["dataset", "n_expert"]).assign(gain=lambda t: t["interval_efficiency"] / t["best"])
    print(table[table["method"] == "stacked"].drop(columns=["variant", "design", "intervals"]).round(3).to_string())
    table["data"] = np.where(table["dataset"].isin(TUNING), "tuning", "held out")
    summary = table.groupby(["data", "n_expert", "intervals", "method"]).agg(
        coverage=("coverage", "mean"),
        worst=("worst", "min"),
        clearly_low=("clearly_low", "sum"),
        failed=("failure_rate", "mean"),
        least_efficiency=("interval_efficiency", "min"),
        efficiency=("interval_efficiency", geometric_mean),
        gain=("gain", geometric_mean),
        least_gain=("gain", "min"),
    )
    print(summary.round(3).to_string())

    _, fits = run(config("intervals-width", [500], 50), is_first)
    fits = fits[fits["method"].isin(METHODS)]
    widths = fits.assign(width=np.diff(ends(fits), axis=0)[0]).set_index([*CELL, "repetition", "term"])["width"]
    by_kind = widths.unstack("intervals")
    ratios = (by_kind["guarded"] / by_kind["published"]).groupby(["dataset", "method"]).median().unstack()
    print("\nMedian width at n = 500, guarded over published:", ratios.round(3), sep="\n")
    print(ratios.groupby(np.where(ratios.index.isin(TUNING), "tuning", "held out")).median().round(3))


def clusters(draws: int) -> None:
    """`stacked` over published `expert-only`, when both have the labels of the same whole clusters."""
    design, kinds = "uniform:whole_clusters=True", {"stacked": "guarded", "expert-only": "published"}
    config = Config(
        name="intervals-clusters",
        repetitions=draws,
        datasets=CLUSTERED,
        methods=["stacked"],
        designs=(design,),
        intervals=["guarded", "published"],
        experiments=[{"expert-share": {"experts": [100, 300]}}],
    )
    fits = run(
        config,
        lambda case, contender: (
            contender.sampler.title == design and kinds[contender.method.name] == contender.intervals
        ),
    )[1]
    fits = fits[fits["design"] == design]
    low, high = ends(fits)
    fits = fits.assign(score=interval_score(low, high, is_truth=False), covered=ndtr(high) - ndtr(low))
    paired = fits.set_index(["dataset", "n_expert", "term", "repetition", "method"])[["score", "covered"]].unstack()
    # As on the leaderboard, a failure or an open interval is charged the experts' score.
    scores = paired["score"].replace(np.inf, np.nan).dropna(subset="expert-only")
    totals = scores.fillna({"stacked": scores["expert-only"]}).groupby(["dataset", "n_expert"]).sum()
    by_term = paired["covered"].groupby(["dataset", "n_expert", "term"]).mean()
    table = by_term.groupby(["dataset", "n_expert"]).min().add_prefix("worst term of ")
    table["answered"] = paired["covered", "stacked"].notna().groupby(["dataset", "n_expert"]).mean()
    print(table.assign(efficiency=(totals["expert-only"] / totals["stacked"]) ** 2).round(3).to_string())


class Shuffled(Dataset):
    """A real data set with one annotator, whose answers are put in a random order."""

    name = "shuffled"
    source: str

    def load(self) -> Population:
        population = Registry().resolve(Dataset, self.source).load()
        table, first = population.table.copy(), population.annotators[0]
        for column in first.columns.values():
            table[column] = table[column].sample(frac=1, random_state=0).set_axis(table.index)
        return replace(population, table=table, annotators=[replace(first, confidence=None)])


def useless(draws: int) -> None:
    datasets, experiments = (
        [Shuffled(source=name) for name in TUNING + HELD_OUT],
        [{"expert-share": {"experts": [100, 300]}}],
    )
    config = Config(
        name="intervals-useless", repetitions=draws, methods=["stacked"], datasets=datasets, experiments=experiments
    )
    metrics = run(config)[0].query("intervals == 'guarded'")
    values = ["interval_efficiency", "coverage", "worst_coverage"]
    print(metrics.pivot(index="variant", columns=["method", "n_expert"], values=values).round(3).to_string())


if __name__ == "__main__":
    studies = {"hard": hard, "real": real, "clusters": clusters, "useless": useless}
    studies[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 2_000)
