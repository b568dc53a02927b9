"""`run validity`: put each setup's tables through the code of `estimate` or `shares`, and count what holds."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.bench.runner.entries import resolve_methods
from debiasbench.bench.runner.parallel import run_tasks
from debiasbench.bench.store.checksums import checksum, package_checksum
from debiasbench.bench.store.folder import VALIDITY_FILE, OutputFolder, claim
from debiasbench.bench.validity.config import ValidityConfig
from debiasbench.bench.validity.report import Validity
from debiasbench.bench.validity.setups import ValiditySetup
from debiasbench.bench.validity.tables import as_sample, fully_labelled, partly_labelled, whole_population
from debiasbench.bench.validity.tally import CoverageHit, measure
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry, source_checksum
from debiasbench.core.errors import InputError
from debiasbench.core.files import atomic, write_file
from debiasbench.core.notes import note
from debiasbench.core.records.estimate import Estimate, Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.core.seeds import generator
from debiasbench.questions.quantities.breakdown import Groups
from debiasbench.questions.quantities.findings import JOINT_TEST, Findings, Request, find_estimates, find_shares
from debiasbench.questions.quantities.shares import group_contrasts, labelled_by_group
from debiasbench.render.blocks import percent
from debiasbench.render.formats import to_csv

_LOOKS = 250, 500, 750, 1_000, 1_500  # draws, after which a method that is clear of the target stops
_HEAVY_TAIL_DRAWS = 500
_MOST_CONTRASTS = 5
_ROUNDING = 1e-8


@dataclass(frozen=True)
class SetupSimulation:
    """One setup, as a source of draws."""

    setup: ValiditySetup
    methods: Sequence[Method]  # with the yardstick first
    seed: int
    intervals: Intervals = "guarded"

    @cached_property
    def truth(self) -> dict[str, float]:
        """The terms' values on the whole population."""
        table = whole_population(self.setup)
        by_class = self.find(table, as_sample(self.setup, table), [], self.methods[:1], "published")
        truth: dict[str, float] = {}
        for prefix, found in by_class.items():
            wanted = {*found.shown, *found.contrasts}
            for fit in [*found.fits, *found.tested]:
                if fit.estimate:
                    values = zip(fit.estimate.terms, fit.estimate.coefficients.tolist(), strict=True)
                    truth |= {prefix + term: value for term, value in values if term in wanted}
        return truth

    @cached_property
    def hypotheses(self) -> list[str]:
        """True ones, on the differences of the last few neighbouring terms. `shares` has its own differences."""
        neighbours = [] if self.setup.quantity == "shares" else list(pairwise(self.truth))[-_MOST_CONTRASTS:]
        return [f"`{b}` - `{a}` = {self.truth[b] - self.truth[a]:.13f}" for a, b in neighbours]

    def table_and_sample(self, number: int) -> tuple[pd.DataFrame, Sample]:
        rng = generator(self.seed, self.setup.title, number)
        table = fully_labelled(self.setup, rng)
        return table, partly_labelled(self.setup, as_sample(self.setup, table), rng)

    def find(
        self,
        table: pd.DataFrame,
        sample: Sample,
        hypotheses: Sequence[str],
        methods: Sequence[Method],
        intervals: Intervals,
    ) -> dict[str, Findings]:
        """What the command finds, by the prefix of its terms' names: the class for `shares`, and none otherwise."""
        quantity = self.setup.quantity
        if quantity != "shares":
            request = Request(quantity, ["g"] if quantity == "predictions" else [], hypotheses=hypotheses)
            return {"": find_estimates(table, sample, request, methods, self.seed, intervals)}
        groups = Groups.of(table, ["g"])
        is_seen = labelled_by_group(sample, groups) > 0
        contrasts = group_contrasts(groups, is_seen, differences=True, hypotheses=[])
        by_class = find_shares(sample, groups, contrasts, methods, self.seed, intervals)
        return {f"{name}: ": found for name, found in by_class}

    def draw(self, number: int, titles: Collection[str]) -> Iterator[CoverageHit]:
        """Yield which answers of these methods hold the truth. The yardstick is always fitted, as the commands do."""
        yardstick, *others = self.methods
        methods = [yardstick, *(method for method in others if method.title in titles)]
        table, sample = self.table_and_sample(number)
        if not sample.n_expert:
            raise InputError("The sampler drew no cluster, so the table has no expert label.")
        for prefix, found in self.find(table, sample, self.hypotheses, methods, self.intervals).items():
            withheld = {*found.local, *found.blind}
            for fit in [*found.fits, *found.tested]:
                if fit.estimate and fit.method.title in titles:
                    for term, holds in self._intervals_hold(fit.estimate, prefix, withheld):
                        yield fit.method.title, term, holds
            for fit, p_value in found.joint_tests() if self.hypotheses else ():
                if fit.method.title in titles:
                    yield fit.method.title, JOINT_TEST, p_value >= 0.05

    def _intervals_hold(self, estimate: Estimate, prefix: str, withheld: set[str]) -> Iterator[tuple[str, bool]]:
        for term, low, high in zip(estimate.terms, *estimate.interval(0.05), strict=True):
            truth = 0.0 if term in self.hypotheses else self.truth.get(prefix + term)
            if truth is not None and term not in withheld and not np.isnan(low):
                yield prefix + term, bool(low - _ROUNDING <= truth <= high + _ROUNDING)

    def to_frame(self, most_draws: int) -> pd.DataFrame:
        """The coverage of each method and term. With a heavy tail, the yardstick's is measured too."""
        is_heavy = self.setup.is_heavy_tailed_mean
        titles = [method.title for method in self.methods[0 if is_heavy else 1 :]]
        # A heavy tail is not held to the target. Its methods are compared on the same draws instead.
        looks = [_HEAVY_TAIL_DRAWS] if is_heavy else [*_LOOKS, most_draws]
        with warnings.catch_warnings(action="ignore"), contained(f"Running the setup {self.setup.title}"):
            figures = measure(self.draw, titles, [min(look, most_draws) for look in looks])
        return pd.DataFrame(self.setup.choices | {"heavy_tail": is_heavy}, figures.index).join(figures)


def run_validity(config: ValidityConfig, out: str | Path | None, jobs: int) -> Validity:
    """Simulate every setup of the config, and store the figures."""
    registry = Registry(config.plugins)
    [intervals] = config.intervals
    methods = [entry.method for entry in resolve_methods(config.methods, registry)]
    if len(methods) < 2:
        raise InputError(f"Name a method to test beside {methods[0].title}.")
    setups = config.setups(registry)
    path = Path(out or Path("results") / config.name)
    kept = path.resolve() / "setups"
    tasks = [(SetupSimulation(setup, methods, config.seed, intervals), config.repetitions, kept) for setup in setups]
    with claim(path), closing(run_tasks(_resumed, tasks, jobs)) as finished:
        frames = {}
        for number, frame in finished:
            frames[number] = frame
            worst = f"at worst {percent(frame['coverage'].min())} in {frame['draws'].max():,} draws"
            note(f"Setup {len(frames)} of {len(setups)} ({setups[number].title}): {worst}")
        validity = Validity(pd.concat([frames[number] for number in sorted(frames)], ignore_index=True))
        _store(validity, OutputFolder(path))
    return validity


def _resumed(simulation: SetupSimulation, most_draws: int, folder: Path) -> pd.DataFrame:
    """The setup's figures, which are kept in this folder under a checksum of all that they depend on."""
    setup = simulation.setup
    adapters = [*simulation.methods, setup.sampler, *([setup.model] if setup.model else [])]
    code = package_checksum(), [(source_checksum(adapter), adapter.options_key) for adapter in adapters]
    titles = setup.title, [method.title for method in simulation.methods]
    path = folder / f"{checksum(code, titles, simulation.seed, simulation.intervals, most_draws)}.parquet"
    if path.exists():
        return pd.read_parquet(path)
    figures = simulation.to_frame(most_draws)
    with atomic(path) as partial:
        figures.to_parquet(partial)
    return figures


def _store(validity: Validity, folder: OutputFolder) -> None:
    if (folder.path / VALIDITY_FILE).exists():
        note(f"The last {VALIDITY_FILE} is now in {folder.set_aside([VALIDITY_FILE])}.")
    folder.register(VALIDITY_FILE)
    write_file(folder.path / VALIDITY_FILE, to_csv(validity.to_frame()))
    note(f"Every figure is in {folder.path / VALIDITY_FILE}")
