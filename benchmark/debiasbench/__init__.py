"""Benchmark and apply methods that correct regressions on LLM labels.

Names are imported on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from debiasbench.analysis.misclassification import corrected_answers as corrected_answers
    from debiasbench.analysis.misclassification import error_rates as error_rates
    from debiasbench.analysis.misclassification import has_one_binary_regressor as has_one_binary_regressor
    from debiasbench.commands.annotate import annotate as annotate
    from debiasbench.commands.catalogue import catalogue as list
    from debiasbench.commands.check import check as check
    from debiasbench.commands.compare import compare as compare
    from debiasbench.commands.diagnose import diagnose as diagnose
    from debiasbench.commands.estimate import estimate as estimate
    from debiasbench.commands.example import example as example
    from debiasbench.commands.plan import plan as plan
    from debiasbench.commands.results import leaderboard as leaderboard
    from debiasbench.commands.results import log as log
    from debiasbench.commands.results import verify as verify
    from debiasbench.commands.run import run as run
    from debiasbench.commands.shares import shares as shares
    from debiasbench.concepts.arrays import Floats as Floats
    from debiasbench.concepts.dataset import Dataset as Dataset
    from debiasbench.concepts.dataset import Population as Population
    from debiasbench.concepts.dataset import Provenance as Provenance
    from debiasbench.concepts.equation import Equation as Equation
    from debiasbench.concepts.equation import Scores as Scores
    from debiasbench.concepts.estimate import Estimate as Estimate
    from debiasbench.concepts.method import EVERY_FEATURE as EVERY_FEATURE
    from debiasbench.concepts.method import Method as Method
    from debiasbench.concepts.model import Model as Model
    from debiasbench.concepts.question import Annotator as Annotator
    from debiasbench.concepts.question import Question as Question
    from debiasbench.concepts.sample import Arrays as Arrays
    from debiasbench.concepts.sample import Feature as Feature
    from debiasbench.concepts.sample import Sample as Sample
    from debiasbench.concepts.sampler import Experts as Experts
    from debiasbench.concepts.sampler import Sampler as Sampler
    from debiasbench.concepts.sampler import Selection as Selection
    from debiasbench.errors import FitError as FitError
    from debiasbench.errors import InputError as InputError
    from debiasbench.estimation.bias_step import without_curvature_bias as without_curvature_bias
    from debiasbench.estimation.controls import weight_matrix as weight_matrix
    from debiasbench.estimation.controls import weights_by_term as weights_by_term
    from debiasbench.estimation.guard.boundaries import coefficient_limits as coefficient_limits
    from debiasbench.estimation.guard.intervals import guarded as guarded
    from debiasbench.estimation.sandwich import Root as Root
    from debiasbench.estimation.sandwich import by_unit as by_unit
    from debiasbench.estimation.solving import evaluated as evaluated
    from debiasbench.estimation.solving import find_root as find_root
    from debiasbench.estimation.solving import solve as solve
    from debiasbench.estimation.splits import solve_splits as solve_splits
    from debiasbench.learners.crossfit import CrossFitter as CrossFitter
    from debiasbench.learners.crossfit import ExtraFeature as ExtraFeature
    from debiasbench.learners.crossfit import extra_features as extra_features
    from debiasbench.learners.crossfit import make_regressor as make_regressor
    from debiasbench.learners.stacking import Predictions as Predictions
    from debiasbench.learners.stacking import Stacker as Stacker
    from debiasbench.reports.estimates import table as table
    from debiasbench.studies import encode as encode
    from debiasbench.trials.loop import forest_imputer as forest_imputer
    from debiasbench.trials.loop import least_squares_imputer as least_squares_imputer
    from debiasbench.trials.loop import loop_estimate as loop_estimate

    __all__ = ["list"]  # for type checkers only: `import *` must not shadow the built-in

_MODULES = {
    "analysis.misclassification": ["corrected_answers", "error_rates", "has_one_binary_regressor"],
    "commands.annotate": ["annotate"],
    "commands.catalogue": ["list"],
    "commands.check": ["check"],
    "commands.compare": ["compare"],
    "commands.diagnose": ["diagnose"],
    "commands.estimate": ["estimate"],
    "commands.example": ["example"],
    "commands.plan": ["plan"],
    "commands.results": ["leaderboard", "log", "verify"],
    "commands.run": ["run"],
    "commands.shares": ["shares"],
    "concepts.arrays": ["Floats"],
    "concepts.dataset": ["Dataset", "Population", "Provenance"],
    "concepts.equation": ["Equation", "Scores"],
    "concepts.estimate": ["Estimate"],
    "concepts.method": ["EVERY_FEATURE", "Method"],
    "concepts.model": ["Model"],
    "concepts.question": ["Annotator", "Question"],
    "concepts.sample": ["Arrays", "Feature", "Sample"],
    "concepts.sampler": ["Experts", "Sampler", "Selection"],
    "errors": ["FitError", "InputError"],
    "estimation.bias_step": ["without_curvature_bias"],
    "estimation.guard.boundaries": ["coefficient_limits"],
    "estimation.guard.intervals": ["guarded"],
    "estimation.controls": ["weight_matrix", "weights_by_term"],
    "estimation.sandwich": ["Root", "by_unit"],
    "estimation.solving": ["evaluated", "find_root", "solve"],
    "estimation.splits": ["solve_splits"],
    "learners.crossfit": ["CrossFitter", "ExtraFeature", "extra_features", "make_regressor"],
    "learners.stacking": ["Predictions", "Stacker"],
    "reports.estimates": ["table"],
    "studies": ["encode"],
    "trials.loop": ["forest_imputer", "least_squares_imputer", "loop_estimate"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'debiasbench' has no attribute {name!r}")
    return getattr(import_module(f"debiasbench.{_HOMES[name]}"), "catalogue" if name == "list" else name)


def __dir__() -> Any:
    return sorted(_HOMES)
