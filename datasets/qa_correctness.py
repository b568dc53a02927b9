from typing import Literal

import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github
from debiasbench.inputs.text_counts import log_words

JUDGES = {"gpt4": "gpt-4", "bem": "BEM"}


class QaCorrectness(Dataset):
    """1,488 answers to 301 questions: whether one is acceptable, on its length and the kind of question."""

    name = "qa-correctness"
    citation = "Kamalloo, Dziri, Clarke and Rafiei (2023), ACL"

    question: Literal["regression", "share"] = "regression"

    def load(self) -> Population:
        # The files align by line, and "Acceptable?" is the verdict of each file's own judge.
        files = {
            column: pd.read_table(FILES.fetch(f"NQ301_{judge}.tsv"), keep_default_na=False)
            for column, judge in {"y": "human", **JUDGES}.items()
        }
        table = files["y"][["id", "Question", "Model answer"]].set_axis(["qid", "question", "answer"], axis=1)
        for column, file in files.items():
            table[column] = file["Acceptable?"].map({"No": 0, "Yes": 1})
        table["log_words"] = log_words(table["answer"])
        for word in ("who", "when"):
            table[word] = table["question"].str.startswith(word).astype(int)
        formula, model = ("y ~ 1", "linear") if self.question == "share" else ("y ~ log_words + who + when", "logit")
        return Population(
            table.dropna(ignore_index=True),
            Question(formula, model, labels=("y",), cluster="qid"),
            [Annotator(judge, {"y": judge}) for judge in JUDGES],
            Provenance(gold="the study's human raters", annotators="GPT-4 and BEM, a trained matcher", licence="MIT"),
        )


FILES = PinnedFolder(
    "qa-correctness",
    github("ehsk/OpenQA-eval", "8b9317d0f0c92b52e1c71c0168dff74b5f76a5f4", "data"),
    {
        "NQ301_human.tsv": "45ea9fa6106eb3a094efef41de12ce5b0bc88522cf310bcdf99277d4d297890e",
        "NQ301_gpt-4.tsv": "90ac9b7d868726908802d42d8f846b2f61e8bda557c352d8188a8965d9437ac6",
        "NQ301_BEM.tsv": "b755ff7fbad3b6909ba22ba5f45e9e01aef4512f1a1a5d3eb4124d4851efaf55",
    },
)
