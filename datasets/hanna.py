import json
from typing import Literal

import numpy as np
import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import fetch, github

URL = github("dig-team/hanna-benchmark-asg", "282f27536a5d05ad4ce14298abcd70c45668fed2", "hanna_metric_scores_llm.csv")
SHA256 = "d0ce43f9b5cc12894f8b7bf3f7b4da06d19cdbea2c989dd3f173f2240dfee26d"
JUDGES = {"chatgpt": "ChatGPT", "beluga13b": "Beluga-13B", "mistral7b": "Mistral-7B", "llama13b": "Llama-13B"}
CODES = {
    "coherence": "CH",
    "complexity": "CX",
    "empathy": "EM",
    "engagement": "EG",
    "relevance": "RE",
    "surprise": "SU",
}


class Hanna(Dataset):
    """1,056 stories for 96 prompts: a rating from 1 to 5, on length and on whether a person wrote the story."""

    name = "hanna"
    citation = "Chhun, Colombo, Suchanek and Clavel (2022), HANNA; LLM ratings by Chhun, Suchanek and Clavel (2024)"

    criterion: Literal["coherence", "complexity", "empathy", "engagement", "relevance", "surprise"] = "coherence"

    def load(self) -> Population:
        columns = {self.criterion.title(): "y", "Text length ¤§": "length"}
        columns |= {f"{model} {CODES[self.criterion]} 1": judge for judge, model in JUDGES.items()}
        systems = pd.read_csv(fetch(self.name, "hanna_metric_scores_llm.csv", URL, SHA256), index_col="Model")
        # The file has a row for each system, and each cell is a list over the prompts.
        lists = systems[list(columns)].rename(columns=columns).map(json.loads)
        table = lists.explode(list(lists)).astype(float).reset_index(names="system")
        table[list(JUDGES)] = table[list(JUDGES)].clip(1, 5)  # Failed answers pull a few means below the scale.
        table["prompt"] = table.groupby("system").cumcount()
        table["human_written"] = (table["system"] == "Human").astype(int)
        table["log_length"] = np.log(table["length"])
        return Population(
            table,
            Question("y ~ human_written + log_length", "linear", labels=("y",), cluster="prompt"),
            [Annotator(judge, {"y": judge}) for judge in JUDGES],
            Provenance(gold="the mean of three crowd raters", annotators=", ".join(JUDGES.values()), licence="MIT"),
        )
