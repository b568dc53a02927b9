"""The adapters that commands use unless they are told otherwise. No other shared code names one."""

from typing import Any

YARDSTICK = "expert-only"  # every method is measured against it, on a uniform sample
UNIFORM = "uniform"
UNCORRECTED = "llm-only"
RECOMMENDED = "stacked"  # `estimate` shows it first, as the one to report
CORRECTIONS = ["dsl", "ppi++"]  # `estimate` shows them beside it; `diagnose` uses the first
MISCLASSIFICATION = "bals"  # the correction whose assumption `diagnose` tests
WITH_BASELINE, WITH_SCORES = "loop-baseline", "loop"  # in a trial
NEXT_ROUND = "optimal"  # the sampler of `plan --select`
BENCHMARKED = [UNCORRECTED, "ppi", "ppi++", "dsl", RECOMMENDED, WITH_BASELINE, WITH_SCORES]

QUESTIONS: list[Any] = [
    "beats-experts",
    {"versus": {"title": "How does DSL compare with PPI++ and PPI?", "method": "dsl", "rivals": ["ppi++", "ppi"]}},
    "more-llm-labels",
    {
        "standard-errors": {
            "track": "experiment",
            "columns": {YARDSTICK: "No covariates", WITH_BASELINE: "Baseline", WITH_SCORES: "+ {annotator}"},
        }
    },
]

COLOURS = {YARDSTICK: "#333333", UNCORRECTED: "#c0392b", "ppi": "#e69f00", "ppi++": "#0072b2", "dsl": "#009e73"}
