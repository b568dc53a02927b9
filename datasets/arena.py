import re

import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github

JUDGES = {"gpt4": "gpt-4-0125-preview", "claude3_opus": "claude-3-opus-20240229", "gpt35": "gpt-3.5-turbo"}
TARGET = "claude-instant-v1"  # its term comes first
BASELINE = "vicuna-13b"


class Arena(Dataset):
    """18,907 pairs of answers from 20 chatbots: which one won, as Bradley-Terry strengths against Vicuna 13B."""

    name = "arena"
    citation = "Chatzi, Straitouri, Thejaswi and Gomez Rodriguez (2024); Chatbot Arena"

    ties: bool = False  # True keeps the comparisons that users called a tie, as one half

    def load(self) -> Population:
        votes = _votes("human")
        if not self.ties:
            votes = votes[votes["winner"].isin(["model_a", "model_b"])]
        outcomes = votes["winner"].map({"model_a": 1, "model_b": 0})
        table = votes[["model_a", "model_b"]].assign(y=outcomes.fillna(0.5) if self.ties else outcomes.astype(int))
        for judge, file in JUDGES.items():
            table[judge] = _votes(file)["winner"].map({"model_a": 1, "tie": 0.5, "model_b": 0})
        models = [TARGET, *sorted(set(votes["model_a"]) - {BASELINE, TARGET})]
        terms = {"m_" + re.sub(r"\W", "_", model): model for model in models}
        for term, model in terms.items():
            table[term] = (votes["model_a"] == model).astype(int) - (votes["model_b"] == model)
        return Population(
            table.reset_index(drop=True),
            Question(f"y ~ {' + '.join(terms)}", "logit", labels=("y",)),
            [Annotator(judge, {"y": judge}) for judge in JUDGES],
            Provenance(
                gold=f"Chatbot Arena's users, {'with' if self.ties else 'without'} their ties",
                annotators="GPT-4, Claude 3 Opus and GPT-3.5, whose ties count as one half",
                licence="MIT",
            ),
        )


def _votes(judge: str) -> pd.DataFrame:
    # A question may be asked of several pairs, so the key is the comparison's number.
    return pd.read_json(FILES.fetch(f"{judge}.json"), lines=True).set_index("num")


FILES = PinnedFolder(
    "arena",
    github("Networks-Learning/prediction-powered-ranking", "af64521891fda0057d3b8766b830142a9fa54414", "data"),
    {
        "human.json": "5dacc3a3bf14e878c8ebab50919266d652d9934f1573188fcef3b61f4762b3ae",
        "gpt-4-0125-preview.json": "c97f185690160612e387b3dc8c309b459037126075b68e70312a4792895ea4cd",
        "claude-3-opus-20240229.json": "feaa70627a9531d98f6ed7b9bd02492bf5d983abad402c1d58f354a12b09d3ab",
        "gpt-3.5-turbo.json": "8aafbce912a5079026d34a98cebfe7dc3ce8126668b7a3b6ca6a55023e7338fd",
    },
)
