"""Which variable an average marginal effect belongs to."""

from collections.abc import Iterable

from debiasbench.core.records.design import Design
from debiasbench.core.records.sample import Sample
from debiasbench.questions.design import as_formula_sample


def class_prefixes(design: Design) -> list[str]:
    """An outcome with classes has each quantity once for each class, whose name then comes first."""
    return [f"{name}:" for name in design.outcome.classes] if design.model.has_classes else [""]


def effects_by_variable(sample: Sample, names: Iterable[str]) -> dict[str, list[str]]:
    """Sort effects that are named `class:variable: level vs reference | group`, where only the variable is required.

    Classes and levels may hold any character, so a name is matched against the known classes and variables.
    """
    prefixes = class_prefixes(sample.design)
    names = list(names)
    effects = {}
    for variable in as_formula_sample(sample).right_side.columns:
        whole = {prefix + variable for prefix in prefixes}
        starts = tuple(start + separator for start in whole for separator in (": ", " | "))
        effects[variable] = [name for name in names if name in whole or name.startswith(starts)]
    return effects
