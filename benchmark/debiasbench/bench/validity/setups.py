"""The choices that a user has, and a small set of combinations in which every pair of them meets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, get_args

import numpy as np

from debiasbench.bench.validity.shapes import SHAPES
from debiasbench.core.adapters.model import Model
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.models.linear import Linear
from debiasbench.core.models.quantile import Quantile

Role = Literal["outcome", "regressor", "both"]
Structure = Literal["plain", "strata", "weights", "clusters", "few-clusters", "two-way", "absorbed", "units"]
Estimand = Literal["coefficients", "effects", "predictions", "shares"]
Choice = tuple[str, str]  # such as ("design", "weights")


@dataclass(frozen=True)
class ValiditySetup:
    """One combination of choices. Each also tests contrasts of its terms and, in `estimate`, their joint test."""

    shape: str
    model: Model | None  # `shares` takes none
    role: Role
    sampler: Sampler
    structure: Structure  # how the rows were sampled and grouped, which configs and results call the design
    quantity: Estimand
    experts: int
    terms: str | None = None  # the formula's right side, in place of the role's usual one
    subset: bool = False  # whether the question is about the rows inside a subset by a simulated label

    @property
    def choices(self) -> dict[str, str]:
        return {
            "shape": self.shape,
            "model": self.model.title if self.model else "",
            "role": self.role,
            "sampler": self.sampler.title,
            "design": self.structure,
            "quantity": self.quantity,
            "experts": str(self.experts),
            "terms": self.terms or "",
            "subset": "by a label" if self.subset else "",
        }

    @property
    def title(self) -> str:
        """The draws' seeds depend on this text."""
        return ", ".join(filter(None, self.choices.values()))

    @property
    def is_heavy_tailed_mean(self) -> bool:
        """No interval can cover a mean that rests on values which the sample lacks. A quantile does not."""
        is_quantile_of_label = isinstance(self.model, Quantile) and self.role != "regressor"
        return SHAPES[self.shape].has_heavy_tail and not is_quantile_of_label

    def pairs(self) -> Iterator[tuple[Choice, Choice]]:
        """The pairs of choices that meet here. A model's variants, such as its quantiles, count as one choice."""
        choices = self.choices | {"model": self.model.name if self.model else "", "terms": ""}
        made = [(kind, choice) for kind, choice in choices.items() if choice]
        for first, second in combinations(made, 2):
            # A model meets a shape only where the label is its outcome.
            if self.role != "regressor" or (first[0], second[0]) != ("shape", "model"):
                yield first, second


def clash(setup: ValiditySetup) -> str | None:
    """Why the commands do not take this question, if they do not. The tests hold these rules to their refusals."""
    shape = SHAPES[setup.shape]
    model = setup.model
    if setup.subset and setup.structure in ("absorbed", "units"):
        return "a subset by a label takes no absorbed effects or units"
    if (model is None) != (setup.quantity == "shares"):
        return "shares, and only shares, take no model"
    if model is None:
        is_offered = shape.has_classes and setup.role == "outcome" and setup.structure not in ("absorbed", "units")
        return None if is_offered else "shares need an outcome with classes, and take no absorbed effects or units"
    is_linear = type(model) is Linear
    suits_label = model.outcome in shape.outcomes or (is_linear and "binary" in shape.outcomes)
    if setup.role != "regressor" and not suits_label:
        return "the model cannot take this shape as its outcome"
    if setup.structure == "absorbed" and not (is_linear and setup.role != "both" and setup.quantity != "predictions"):
        return "absorbed effects need a linear model with labels on one side, and give no predictions"
    takes_means = is_linear if setup.role == "regressor" else model.is_canonical and not model.has_classes
    if setup.structure == "units" and not (takes_means and setup.role != "both" and setup.quantity == "coefficients"):
        return "units need a model of a mean with labels on one side, and give coefficients only"
    return None


def offered_setups(models: Sequence[Model], samplers: Sequence[Sampler], experts: Sequence[int]) -> list[ValiditySetup]:
    shapes = [name for name, shape in SHAPES.items() if shape.is_crossed]
    choices = product(
        shapes, [*models, None], get_args(Role), samplers, get_args(Structure), get_args(Estimand), experts
    )
    setups = (ValiditySetup(*combination) for combination in choices)
    return [setup for setup in setups if not clash(setup)]


def covering(
    candidates: Sequence[ValiditySetup],
    given: Iterable[ValiditySetup],
    can_draw: Callable[[ValiditySetup], bool],
    rng: np.random.Generator,
) -> list[ValiditySetup]:
    """Few of the candidates, which with the `given` setups hold every pair that any candidate does.

    Each step takes the candidate with the most pairs that have not met yet. `can_draw` says whether its sampler applies
    to its shape and structure.
    """
    numbers: dict[tuple[Choice, Choice], int] = {}
    pairs = [[numbers.setdefault(pair, len(numbers)) for pair in setup.pairs()] for setup in candidates]
    owners = np.repeat(np.arange(len(candidates)), [len(of_setup) for of_setup in pairs])
    every_pair = np.concatenate(pairs)
    is_unmet = np.ones(len(numbers), dtype=bool)
    is_unmet[[numbers[pair] for setup in given for pair in setup.pairs() if pair in numbers]] = False

    draws = np.array([f"{setup.shape} {setup.structure} {setup.sampler.title}" for setup in candidates])
    can_be_drawn = np.ones(len(candidates), dtype=bool)
    chosen: list[ValiditySetup] = []
    while True:
        gains = np.bincount(owners, is_unmet[every_pair]) * can_be_drawn
        if not gains.any():
            return chosen
        best = rng.choice(np.flatnonzero(gains == gains.max()))
        if can_draw(candidates[best]):
            chosen.append(candidates[best])
            is_unmet[pairs[best]] = False
        else:
            can_be_drawn &= draws != draws[best]
