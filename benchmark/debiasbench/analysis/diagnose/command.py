"""`diagnose`: how each annotator errs, and what that does to the analysis."""

from typing import Any

import numpy as np

from debiasbench.analysis.diagnose.errors import profile_errors
from debiasbench.analysis.diagnose.result import Diagnosis
from debiasbench.analysis.method_choice import find_methods
from debiasbench.analysis.options import AnalysisOptions
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.defaults import CORRECTIONS, MISCLASSIFICATION, UNCORRECTED
from debiasbench.core.errors import InputError
from debiasbench.core.fitting import fit_all
from debiasbench.core.options import documented
from debiasbench.core.progress import showing_progress
from debiasbench.inputs.reader import Source
from debiasbench.questions import studies
from debiasbench.questions.table import UserTable


@documented(AnalysisOptions)
@showing_progress()
def diagnose(data: Source, formula: str, **keywords: Any) -> Diagnosis:
    """Describe each annotator's errors on the expert rows, and say whether they depend on the other variables.

    Example:
        diagnose("posts.csv", "shares ~ offensive + age", labels={"offensive": "gpt4"}).verdicts
    """
    options = AnalysisOptions.read({"data": data, "formula": formula, **keywords})
    registry = Registry(options.plugins)
    population, sample = studies.load(UserTable.of(data, options), registry)
    labels = [name for name, label in sample.labels.items() if label.classes]
    if not (labels and sample.annotation_with_answers):
        raise InputError("diagnose describes errors in classes, but no --label has any. For quantities, use estimate.")
    if any(np.ptp(sample.gold_values[name], axis=1).min() == 0 for name in labels):
        raise InputError("diagnose needs expert labels of every class.")

    by_annotator = [sample.with_annotations((annotation,)) for annotation in sample.annotations]
    profiles = [profile_errors(view, label, options.alpha) for label in labels for view in by_annotator]
    methods = find_methods([UNCORRECTED, MISCLASSIFICATION, CORRECTIONS[0]], registry)
    fits = fit_all(sample, methods, options.seed, options.intervals)
    return Diagnosis(population, sample, profiles, fits, options.alpha, options.intervals)
