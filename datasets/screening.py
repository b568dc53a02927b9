import warnings
from typing import Literal

import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import fetch, github

URL = github(
    "wilkox/GPTscreenR", "ee1f74c4a878cdbfbf8071e517b301438e757355", "validation/summary/pooled_validation_results.rds"
)
SHA256 = "75eb83cb2624113de3d96e00f1f4835d7da2ddd1594eef551a466f2c766525b9"


class Screening(Dataset):
    """1,147 titles and abstracts: whether a scoping review kept the paper, on which of six reviews it is."""

    name = "screening"
    citation = "Wilkins (2023), GPTscreenR"

    question: Literal["regression", "share"] = "regression"

    def load(self) -> Population:
        import rdata

        path = fetch(self.name, "pooled_validation_results.rds", URL, SHA256)
        with warnings.catch_warnings(action="ignore"):  # There is one for each of R's classes that pandas lacks.
            papers = rdata.read_rds(path).reset_index(drop=True)
        table = pd.DataFrame(
            {
                "review": papers["study"].astype(str),
                "text": papers["title"].astype(str) + "\n" + papers["abstract"].astype(str),
                "y": papers["human_includes"].astype(int),
                "gpt4": papers["GPT_includes"].astype(int),
            }
        )
        formula, model = ("y ~ 1", "linear") if self.question == "share" else ("y ~ C(review)", "logit")
        return Population(
            table,
            Question(formula, model, labels=("y",)),
            [Annotator("gpt4", {"y": "gpt4"})],
            Provenance(
                gold="the authors of each review; half is their decision on title and abstract",
                annotators="GPT-4",
                licence="MIT",
            ),
        )
