"""Rebuild the `sentiment` data set: 2,000 texts from each domain, labelled by three open models.

Usage: python scripts/build_sentiment.py vaderSentiment-3.3.2.tar.gz. Needs the `local` extra.
"""

import gzip
import sys
from pathlib import Path
from typing import Any

import pandas as pd
from vader_corpus import read_corpus

import debiasbench
from debiasbench.core.adapters.registry import BUILTIN
from debiasbench.core.files import write_file

LABELS = ["negative", "positive"]
PROMPT = "Is this text positive or negative?\n{text}"
EXAMPLES = pd.DataFrame(
    {"text": ["What a lovely afternoon that was.", "The handle broke within a week."], "answer": LABELS[::-1]}
)
ANNOTATORS: dict[str, dict[str, Any]] = {
    "distilbert": {
        "annotator": "classifier",
        "model": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "prompt": "{text}",
    },
    "flan-t5": {"annotator": "instruct", "model": "google/flan-t5-base", "prompt": PROMPT},
    "smollm2": {
        "annotator": "instruct",
        "model": "HuggingFaceTB/SmolLM2-360M-Instruct",
        "prompt": PROMPT,
        "examples": EXAMPLES,
    },
}
MARKS = {
    "negation": r"(?i)\b(?:no|not|never|nothing|none|nor|without|cannot)\b|n't",
    "exclamation": "!",
    "question": r"\?",
}


def main(source: Path) -> None:
    table = read_corpus(source, per_domain=2_000)
    table["words"] = table["text"].str.split().str.len()
    for name, pattern in MARKS.items():
        table[name] = table["text"].str.contains(pattern).astype(int)
    for name, options in ANNOTATORS.items():
        table = debiasbench.annotate(table, labels=LABELS, name=name, **options)
        table[name] = table[name].map(LABELS.index)
    text = table.drop(columns="text").round(4).to_csv(index=False, lineterminator="\n")
    write_file(BUILTIN / "datasets" / "data" / "sentiment.csv.gz", gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
