import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github
from debiasbench.inputs.text_counts import log_words

MODELS = {
    "gpt4o": "gpt-4o-2024-11-20",
    "gpt4o_mini": "gpt-4o-mini-2024-07-18",
    "llama33_70b": "llama3.3",
    "qwen25_72b": "qwen2.5_72b",
    "llama32_3b": "llama3.2",
}


class UkEnvironment(Dataset):
    """1,000 Acts of the UK Parliament: whether one is on energy or the environment, on its year and title's length."""

    name = "uk-environment"
    citation = "González-Bustamante (2024), TextClass Benchmark; the Comparative Agendas Project"

    def load(self) -> Population:
        # The files align by row.
        table = pd.DataFrame({"text": pd.read_csv(SAMPLE.fetch("X_test.csv")).squeeze()})
        table["y"] = pd.read_csv(SAMPLE.fetch("y_test.csv")).squeeze()
        for model, file in MODELS.items():
            table[model] = pd.read_csv(LABELS.fetch(f"{file}.csv"))["annotation"]
        # The sample has no ids, so an Act's year is found by its two titles.
        acts = pd.read_csv(ACTS.fetch("uk_actsofparliament_v1_2_1.csv"))
        years = dict(zip(acts["description"] + ". " + acts["long_title"].fillna(""), acts["year"], strict=True))
        table["decades"] = (table["text"].map(years) - 1960) / 10
        table["log_words"] = log_words(table["text"])
        return Population(
            table,
            Question("y ~ decades + log_words", "logit", labels=("y",)),
            [Annotator(model, {"y": model}) for model in MODELS],
            Provenance(
                gold="the Comparative Agendas Project's coders; the source oversampled Acts on these topics",
                annotators="GPT-4o, GPT-4o mini, Llama 3.3 70B, Qwen 2.5 72B and Llama 3.2 3B",
                licence="CC BY-NC-SA 4.0; CC BY 4.0 for the LLM labels",
            ),
        )


SAMPLE = PinnedFolder(
    "uk-environment",
    github(
        "bgonzalezbustamante/TextClass-Benchmark", "75d5a411312d6dc85e4685089e28f1f25eb51295", "data/sust_finance/UK"
    ),
    {
        "X_test.csv": "c685a69210a1a2d2898dcb40df674af33959a11b506093ff1deadc331403d800",
        "y_test.csv": "f30ccfcb3260fbb1193fd2e9d6ac69f60159d4bd530ddaebcb208f3e3ea2810d",
    },
)
ACTS = PinnedFolder(
    "uk-environment",
    github(
        "bgonzalezbustamante/TextClass-Benchmark",
        "75d5a411312d6dc85e4685089e28f1f25eb51295",
        "data/comparative_agendas_project/UK",
    ),
    {
        "uk_actsofparliament_v1_2_1.csv": "a6d259c419546b9832dc7947e2c0d1dabc1d4d9b35689cf6bb6035ebd6b3ba51",
    },
)
LABELS = PinnedFolder(
    "uk-environment",
    github(
        "bgonzalezbustamante/TextClass-Benchmark",
        "75d5a411312d6dc85e4685089e28f1f25eb51295",
        "data/sust_finance_EN_cycle_13",
    ),
    {
        "gpt-4o-2024-11-20.csv": "16d42314e941291600a1bd56aab607ce34460be82cf5280e4b0b4a11736633de",
        "gpt-4o-mini-2024-07-18.csv": "961901044a9d465f178e85aacabda3a6b3bf5bc43718ca619fe8300526e40ec5",
        "llama3.3.csv": "3d080764dd299fe6ccb5c986b95fffbf4558652e0d7deb7f7d62809cd6b77d7a",
        "qwen2.5_72b.csv": "d20abc97037f8867c5be60a7bcb84489b002f49ee1709e033a71fcd6c5d513c3",
        "llama3.2.csv": "cd7ba54b178d4f1c615bd947af921a46474a6ac2acd158ef98167aee19ea43e4",
    },
)
