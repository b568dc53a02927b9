"""Time fits against ppi-python, in one process, on one thread and on the same draws.

Usage: python scripts/speed.py [logit] [families] [protocol]. Needs the `test` extra and the real data sets.
"""

import subprocess
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import ppi_py
from threadpoolctl import threadpool_limits

from debiasbench import Dataset, Estimate, Method, Sample, encode
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.adapters.sampler import choose
from debiasbench.core.fitting import attempt
from debiasbench.core.records.estimate import Intervals

REGISTRY = Registry()
KINDS: list[Intervals] = ["published", "guarded"]
PEERS = {"logit": ppi_py.ppi_logistic_ci, "linear": ppi_py.ppi_ols_ci, "poisson": ppi_py.ppi_poisson_ci}


def seconds(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def load(name: str, **options: Any) -> Sample:
    whole = encode(REGISTRY.create(Dataset, name, options).load())
    return whole.with_annotations(whole.annotations[:1])


def peer_fit(sample: Sample) -> Callable[[], object]:
    """ppi-python's fit, with its arrays prepared beforehand, in the formula's own units."""
    _, gold, x, predicted, labelled, _ = sample.arrays()
    arrays = x[labelled], gold, predicted[labelled], x[~labelled], predicted[~labelled]

    def fit() -> None:
        with suppress(np.linalg.LinAlgError):  # as with our own failures, the time until then counts
            PEERS[sample.design.model.name](*arrays, alpha=0.05)

    return fit


def our_fit(method: Method, intervals: Intervals, sample: Sample, rng: np.random.Generator) -> object:
    estimate = attempt(method, method.view(sample, sample.annotation.name), rng, intervals)
    return estimate.interval() if isinstance(estimate, Estimate) else estimate


def mean_times(whole: Sample, n: int, names: Sequence[tuple[str, Intervals]], draws: int) -> list[float]:
    """Of ppi-python and then each method. An extra first draw pays for ppi-python's compilation."""
    rng = np.random.default_rng(0)
    samples = [whole.draw(None, choose(whole.n_total, n, rng)) for _ in range(draws + 1)]
    fits: list[list[Callable[[], object]]] = [[peer_fit(sample) for sample in samples]]
    for name, intervals in names:
        method = REGISTRY.create(Method, name, {})
        fits.append([partial(our_fit, method, intervals, sample, rng) for sample in samples])
    return [float(np.mean([seconds(fit) for fit in by_draw][1:])) for by_draw in fits]


def report(title: str, peer: float, *ours: float) -> list[float]:
    print(f"{title:28}{1000 * peer:9.1f} ms" + "".join(f"{1000 * t:10.2f} ms {peer / t:5.0f}×" for t in ours))
    return [peer / time for time in ours]


def logit() -> None:
    names = [(name, intervals) for intervals in KINDS for name in ("ppi++", "dsl", "stacked")]
    print(f"{'mean time per fit':28}{'ppi-python':>12}" + "".join(f"{', '.join(name):>20}" for name in names))
    ratios = []
    for dataset in "misinfo", "amazon", "politeness", "partisanship":
        whole = load(dataset)
        for n in 200, 1_000:
            ratios.append(report(f"{dataset}, n = {n:,}", *mean_times(whole, n, names, draws=30)))
    print(f"{'geometric mean':40}" + "".join(f"{geometric_mean(r):19.0f}×" for r in zip(*ratios, strict=True)))


def families() -> None:
    print(f"{'simulated, 10% labelled':28}{'ppi-python':>12}{'ppi++, published':>20}{'ppi++, guarded':>20}")
    for model in ("linear", "poisson"):
        for rows, draws in (1_000, 30), (10_000, 10), (100_000, 2), (1_000_000, 1):
            whole = load("simulated", model=model, rows=rows)
            names = [("ppi++", intervals) for intervals in KINDS]
            report(f"{model}, {rows:,} rows", *mean_times(whole, rows // 10, names, draws))


def protocol() -> None:
    yardstick = np.mean([mean_times(load("misinfo"), n, [], draws=15)[0] for n in (200, 1_000)])
    command = [sys.executable, "-m", "debiasbench"]
    times = {}
    for jobs in (2, 1):
        with TemporaryDirectory() as folder:
            (Path(folder) / "misinfo.yaml").write_text("{datasets: [misinfo], intervals: published}")
            arguments = [*command, "run", "misinfo.yaml", "--jobs", str(jobs)]
            times[jobs] = seconds(partial(subprocess.run, arguments, cwd=folder, check=True, capture_output=True))
    print(f"protocol on misinfo: {times[2]:.1f} s, or {times[2] / yardstick:.0f} fits of {1000 * yardstick:.0f} ms")
    print(f"two workers against one ({times[1]:.1f} s): {times[1] / times[2]:.2f}×")
    helps = [seconds(partial(subprocess.run, [*command, "--help"], capture_output=True)) for _ in range(9)]
    print(f"--help: {np.median(helps):.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (logit, families, protocol)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in sys.argv[1:] or parts:
            parts[name]()
