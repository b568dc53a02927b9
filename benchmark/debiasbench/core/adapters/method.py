"""The adapter for a debiasing method."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np

from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.adapters.containment import contained
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Feature, Sample

EVERY_FEATURE = frozenset(Feature)


class Method(Adapter):
    """A way to estimate a model's coefficients from a sample. Its typed fields are its options.

    Example:
        class ExpertOnly(Method):
            name = "expert-only"

            def fit(self, sample, rng):
                return solve(sample.labelled.gold.mean())
    """

    kind = "method"
    annotators: ClassVar[Literal["none", "one", "all"]] = "one"
    supports: ClassVar[frozenset[Feature]] = frozenset()
    debiases: ClassVar[bool] = True  # False for a baseline
    uses_gold: ClassVar[bool] = True  # False if it ignores the expert labels
    biased: ClassVar[bool] = False  # True if it accepts bias for a smaller error; it is then never recommended
    is_projectable: ClassVar[bool] = True  # False if its variance is not a/N + b(1/n − 1/N), which `plan` assumes
    known_failures: ClassVar[Mapping[str, str]] = {}  # the reason for each check that it is known to fail
    takes_bias_step: ClassVar[bool] = False  # True if `fit` honours `bias_step` itself; otherwise that follows the fit
    tuned_on: ClassVar[tuple[str, ...]] = ()  # the data sets on which its constants were chosen

    bias_step: bool = False  # removes the bias that noise causes through a curved mean
    one_annotator: bool = False  # a method that combines annotators is fitted with each alone instead

    @abstractmethod
    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        """Estimate the coefficients, or raise a `FitError` that says why there are none."""

    def departure(self) -> str:
        """A sentence on how this differs from the method in its paper, if it does."""
        return ""

    def caveat(self, sample: Sample) -> str | None:
        """Why its estimate may be wrong on this sample. By default, a known failure bears on every sample."""
        return next(iter(self.known_failures.values()), None)

    def unsupported(self, sample: Sample) -> str | None:
        """Why the method does not apply to samples like this one, if it does not."""
        if self.annotators != "none" and not sample.annotation_with_answers:
            return "needs an annotator's prediction of the label"
        return self.lacking_support(sample)

    def why_inapplicable(self, sample: Sample) -> str | None:
        """What `unsupported` says. A plug-in that raises or exits there is named."""
        with contained(f"Asking whether the method {self.name!r} applies"):
            return self.unsupported(sample)

    def lacking_support(self, sample: Sample) -> str | None:
        missing = sorted(feature.value for feature in sample.features - self.supports)
        return f"does not support {' or '.join(missing)}" if missing else None

    @property
    def _takes_one(self) -> bool:
        return self.annotators == "one" or (self.annotators == "all" and self.one_annotator)

    def views(self, sample: Sample) -> dict[str, Sample]:
        """The samples to fit, by annotator: one for each annotator, or one with "all" or "none"."""
        names: list[str] = [self.annotators]
        if self._takes_one:
            names = [annotation.name for annotation in sample.annotations] or ["none"]
        return {name: self.view(sample, name) for name in names}

    def view(self, sample: Sample, annotator: str) -> Sample:
        """The sample with only the annotators that the method is to see."""
        if self._takes_one:
            return sample.with_annotations(tuple(each for each in sample.annotations if each.name == annotator))
        return sample.with_annotations(sample.annotations if self.annotators == "all" else ())
