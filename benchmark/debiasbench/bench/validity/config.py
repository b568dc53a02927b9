"""A config with the key `validity`, and the setups that it asks for."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from debiasbench.bench.runner.config import RunSettings
from debiasbench.bench.validity.setups import Estimand, Role, Structure, ValiditySetup, clash, covering, offered_setups
from debiasbench.bench.validity.shapes import SHAPES
from debiasbench.bench.validity.tables import ROWS, as_sample, fully_labelled
from debiasbench.core.adapters.adapter import Validated
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.registry import Kind, Registry
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.defaults import CORRECTIONS, RECOMMENDED, UNIFORM
from debiasbench.core.errors import InputError, find_name
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.seeds import generator

_FEWEST_EXPERTS = 20


class NamedSetup(Validated):
    shape: str
    model: str = "linear"
    role: Role = "outcome"
    sampler: str = UNIFORM
    design: Structure = "plain"
    quantity: Estimand = "coefficients"
    experts: int = Field(300, ge=_FEWEST_EXPERTS, le=ROWS)
    terms: str | None = Field(None, coerce_numbers_to_str=True)
    subset: bool = False

    def resolve(self, registry: Registry) -> ValiditySetup:
        shape = find_name("shape", self.shape, SHAPES)
        model = None if self.quantity == "shares" else registry.resolve(Model, self.model)
        sampler = registry.resolve(Sampler, self.sampler)
        setup = ValiditySetup(
            shape, model, self.role, sampler, self.design, self.quantity, self.experts, self.terms, self.subset
        )
        reason = clash(setup) or _why_sampler_refuses(setup)
        if reason:
            raise InputError(f"The commands do not offer the setup {setup.title}: {reason}.")
        return setup


class Choices(Validated):
    """The value of the key `validity`."""

    setups: list[Any] = Field(default_factory=list)  # those that always run
    pairs: bool = True  # whether to add setups until every pair of choices has met
    models: list[str] = Field(default_factory=list)  # variants, beside every model at its defaults
    samplers: list[str] = Field(default_factory=list)  # the same for samplers
    experts: list[int] = Field([100, 300], min_length=1)

    def resolve(self, registry: Registry, seed: int) -> list[ValiditySetup]:
        named = [NamedSetup.configure(entry, "a setup of 'validity'").resolve(registry) for entry in self.setups]
        if not self.pairs:
            return named
        if not all(_FEWEST_EXPERTS <= experts <= ROWS for experts in self.experts):
            raise InputError(f"'experts' in 'validity' must lie between {_FEWEST_EXPERTS} and {ROWS:,}.")
        models = _every(Model, self.models, registry)
        samplers = _every(Sampler, self.samplers, registry)
        candidates = offered_setups(models, samplers, self.experts)
        in_subsets = (replace(setup, subset=True) for setup in candidates)
        rng = generator(seed)
        setups = named
        for offered in candidates, [setup for setup in in_subsets if not clash(setup)]:
            setups = setups + covering(offered, setups, lambda setup: not _why_sampler_refuses(setup), rng)
        return setups


class ValidityConfig(RunSettings):
    methods: list[Any] = Field([RECOMMENDED, *CORRECTIONS], min_length=1)
    intervals: tuple[Intervals, ...] = Field(("guarded",), min_length=1, max_length=1)
    validity: dict[str, Any] | None

    def setups(self, registry: Registry) -> list[ValiditySetup]:
        setups = Choices.configure(self.validity or {}, "'validity'").resolve(registry, self.seed)
        if not setups:
            raise InputError("'validity' has no setup. List some under 'setups', or leave out 'pairs: false'.")
        return setups


def _every(kind: type[Kind], variants: list[str], registry: Registry) -> list[Kind]:
    """Each adapter of this kind that needs no option, and then the variants."""
    names = [
        name
        for name, adapter in registry.all(kind).items()
        if not any(field.is_required() for field in adapter.model_fields.values())
    ]
    return [registry.resolve(kind, entry) for entry in dict.fromkeys([*names, *variants])]


def _why_sampler_refuses(setup: ValiditySetup) -> str | None:
    reason = setup.sampler.unsupported(as_sample(setup, fully_labelled(setup, generator(0))))
    return reason and f"its sampler {reason}"
