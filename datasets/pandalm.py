import numpy as np
import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github


class PandaLM(Dataset):
    """999 pairs of responses: a tie (0), the first (1) or the second (2), on their lengths and on which is LLaMA's."""

    name = "pandalm"
    citation = "Wang et al. (2023), PandaLM"

    def load(self) -> Population:
        pairs = _read("testset-v1.json")
        table = pairs[["instruction"]].assign(item=pairs.groupby(["instruction", "input"]).ngroup())
        # Two of the three raters always agree, so their median is their majority.
        table["y"] = pairs[["annotator1", "annotator2", "annotator3"]].median(axis=1).astype(int)
        answers = _read("gpt-3.5-turbo-testset-v1.json")["gpt_result"].astype(str)
        table["gpt35"] = answers.where(answers.isin(["1", "2"]), "0").astype(int)
        table["pandalm"] = _read("pandalm-7b-testset-v1.json")["pandalm_result"]
        first, second = (np.log1p(pairs[column].map(str).str.len()) for column in ("response1", "response2"))
        table["log_length_ratio"] = first - second
        is_llama = (pairs["cmp_key"].str.split("_", expand=True) == "llama-7b").astype(int)
        table["llama"] = is_llama[0] - is_llama[1]
        return Population(
            table.reset_index(drop=True),
            Question("y ~ log_length_ratio + llama", "multinomial", labels=("y",), cluster="item"),
            [Annotator(judge, {"y": judge}) for judge in ("gpt35", "pandalm")],
            Provenance(
                gold="the majority of three human raters",
                annotators="GPT-3.5, whose 25 unusable answers count as ties, and PandaLM-7B",
                licence="Apache-2.0",
            ),
        )


def _read(name: str) -> pd.DataFrame:
    return pd.read_json(FILES.fetch(name), dtype=False).set_index("idx")


FILES = PinnedFolder(
    "pandalm",
    github("WeOpenML/PandaLM", "3871806e72b4832f815ecafd24d3503c73403f48", "data"),
    {
        "testset-v1.json": "cc154f9067c7382d7ea86f8f246511a5e1ac87e1fddd845c5938d789505b07a4",
        "gpt-3.5-turbo-testset-v1.json": "4c00aa7b3eeae504050a037422ba6f5b0a2ee041680f47bb77b8a4b549b128e3",
        "pandalm-7b-testset-v1.json": "9a40b62a7bb2aa87ca77eb8bfcb51539b5a62f974ce91678d30e834d65ed0a7e",
    },
)
