from typing import Literal

import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github
from debiasbench.inputs.text_counts import log_words

MODELS = {
    "gpt35": "gpt_mfrc_labels_full",
    "gpt35_fewshot": "gpt_fewshot_mfrc_labels_full",
    "gpt35_tuned": "gpt_FT_mfrc_labels_full",
    "llama2": "llama2_mfrc_labels_full",
    "bert": "mfrc_labels_normal_full",
}


class MoralFoundations(Dataset):
    """2,983 Reddit comments: whether one voices a moral foundation, on its length and a mention of French politics."""

    name = "moral-foundations"
    citation = "Abdurahman et al. (2024); the Moral Foundations Reddit Corpus (Trager et al. 2022)"

    foundation: Literal["care", "equality", "proportionality", "loyalty", "authority", "purity"] = "care"

    def load(self) -> Population:
        comments = pd.read_csv(FILES.fetch("data/preprocessed/mfrc_sample_full.csv"))
        table = comments[["text"]].assign(y=comments[self.foundation], log_words=log_words(comments["text"]))
        table["french_politics"] = table["text"].str.contains("macron|le pen|france|french", case=False).astype(int)
        for model, file in MODELS.items():  # The files align by row.
            table[model] = pd.read_csv(FILES.fetch(f"results/predictions/{file}.csv"))[self.foundation].astype(int)
        return Population(
            table,
            Question("y ~ french_politics + log_words", "logit", labels=("y",)),
            [Annotator(model, {"y": model}) for model in MODELS],
            Provenance(
                gold="the majority of the corpus's trained coders",
                annotators="GPT-3.5 (zero- and few-shot) and Llama 2; a GPT-3.5 and a BERT trained on this corpus",
            ),
        )


FILES = PinnedFolder(
    "moral-foundations",
    github("goytoom/LLMs_perils_opportunities", "c08dce1ba146fd24e56a4401619f3b9b9d4da3a9", "annotations"),
    {
        "data/preprocessed/mfrc_sample_full.csv": "28e9d3d16fd6df42ef4079863f4733b0f0453a11f991563f5b6141eb7228c18d",
        "results/predictions/gpt_mfrc_labels_full.csv": (
            "ddf5bbd558fba08b2b1e8b98e9c175d5e0677a062bc8b0a295170d7613fb16ae"
        ),
        "results/predictions/gpt_fewshot_mfrc_labels_full.csv": (
            "6d1436930979056bb205a04aa1380536f65d5019e63fd6cb4f0c50d6289c4021"
        ),
        "results/predictions/gpt_FT_mfrc_labels_full.csv": (
            "0e770796dd283792cd5157e5b5532fa52ee172756386848485bbe9c0c756dea3"
        ),
        "results/predictions/llama2_mfrc_labels_full.csv": (
            "e667fd61c41bf4b896a75a8e612cdf3efdf60b587a469c2a3fc1a32c01f06b61"
        ),
        "results/predictions/mfrc_labels_normal_full.csv": (
            "95420c9612e2bce6cf9f174a1150d3ceef00f9036f46434b6011b5334ab67786"
        ),
    },
)
