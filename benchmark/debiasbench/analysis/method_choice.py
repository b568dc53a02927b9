"""Which methods an analysis fits."""

from collections.abc import Iterable, Sequence

from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.defaults import UNCORRECTED, YARDSTICK
from debiasbench.core.options import AdapterSpec
from debiasbench.core.records.sample import Sample
from debiasbench.questions.studies import study_of


def find_methods(specs: Iterable[AdapterSpec], registry: Registry) -> list[Method]:
    """The yardstick and these methods, each once."""
    methods = [registry.resolve(Method, spec) for spec in (YARDSTICK, *specs)]
    return list({method.title: method for method in methods}.values())


def methods_to_show(sample: Sample, asked: Sequence[Method], registry: Registry) -> list[Method]:
    """The yardstick and any uncorrected fit, and then the methods that were asked for, or else the study's defaults."""
    uncorrected = [UNCORRECTED] if sample.annotation_with_answers else []
    corrections = asked or study_of(sample.question).default_methods(sample)
    return find_methods([*uncorrected, *corrections], registry)
