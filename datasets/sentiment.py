import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.core.adapters.registry import BUILTIN

ANNOTATORS = ["flan-t5", "distilbert", "smollm2"]


class Sentiment(Dataset):
    """8,000 tweets and review and editorial sentences: positive sentiment, on domain, negation and length."""

    name = "sentiment"
    citation = "Hutto and Gilbert (2014), VADER, ICWSM"

    def load(self) -> Population:
        table = pd.read_csv(BUILTIN / "datasets" / "data" / "sentiment.csv.gz", dtype={"id": str})
        table["positive"] = (table["rating"] > 0).astype(int)
        return Population(
            table,
            Question("positive ~ C(domain) + negation + words", "logit", labels=("positive",)),
            [Annotator(name, {"positive": name}, confidence=f"{name}_confidence") for name in ANNOTATORS],
            Provenance(
                gold="Hutto and Gilbert's human raters (positive: a mean rating above 0)",
                annotators="model-labelled with `debiasbench annotate`, by flan-t5-base, "
                "DistilBERT tuned on SST-2 and SmolLM2-360M-Instruct",
                licence="MIT",
            ),
        )
