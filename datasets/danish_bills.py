from typing import Literal

import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.core.errors import unknown
from debiasbench.inputs.downloads import PinnedFolder, github

# The source's Llama 3.2 3B is left out, since it never gives some of the topics.
MODELS = {
    "gpt4o": "gpt-4o-2024-11-20",
    "gpt4o_mini": "gpt-4o-mini-2024-07-18",
    "llama33_70b": "llama3.3",
    "qwen25_72b": "qwen2.5_72b",
}
ENVIRONMENT = 7


class DanishBills(Dataset):
    """2,266 titles of Danish bills: the share on one topic, by default the environment, or the odds of all 21."""

    name = "danish-bills"
    citation = "González-Bustamante (2024), TextClass Benchmark; the Comparative Agendas Project"

    topic: int | Literal["all"] = ENVIRONMENT

    def load(self) -> Population:
        # The files align by row.
        topics = pd.read_csv(BILLS.fetch("y_test.csv")).set_axis(["y"], axis=1)
        for model, file in MODELS.items():
            topics[model] = pd.to_numeric(pd.read_csv(LABELS.fetch(f"{file}.csv"))["annotation"], errors="coerce")
        known = [*sorted(set(topics["y"])), "all"]
        if self.topic not in known:
            raise unknown("topic", str(self.topic), map(str, known))
        table = topics if self.topic == "all" else (topics == self.topic).astype(int)
        return Population(
            table.assign(text=pd.read_csv(BILLS.fetch("X_test.csv")).squeeze()),
            Question("y ~ 1", "multinomial" if self.topic == "all" else "linear", labels=("y",)),
            [Annotator(model, {"y": model}) for model in MODELS],
            Provenance(
                gold="the Comparative Agendas Project's coders",
                annotators="GPT-4o, GPT-4o mini, Llama 3.3 70B and Qwen 2.5 72B",
                licence="CC BY-NC-SA 4.0; CC BY 4.0 for the LLM labels",
            ),
        )


BILLS = PinnedFolder(
    "danish-bills",
    github(
        "bgonzalezbustamante/TextClass-Benchmark",
        "75d5a411312d6dc85e4685089e28f1f25eb51295",
        "data/comparative_agendas_project/DK",
    ),
    {
        "X_test.csv": "40c6dd8677d913be58f85c4a6ddded90049844d41182f3d6af5b53451b478127",
        "y_test.csv": "07b7a11865655aa0b5abad6e9948874709c962325d44a845ba6d1b6a3581c093",
    },
)
LABELS = PinnedFolder(
    "danish-bills",
    github(
        "bgonzalezbustamante/TextClass-Benchmark", "75d5a411312d6dc85e4685089e28f1f25eb51295", "data/policy_DA_cycle_11"
    ),
    {
        "gpt-4o-2024-11-20.csv": "a502650af7a5b5fa9004c387eb65e85686fbe7b1fe342becd309fa490335e64e",
        "gpt-4o-mini-2024-07-18.csv": "85268502e0cf71db451313702041bd625b9c6ea0a3bbbdf61449281a3e7e5595",
        "llama3.3.csv": "5eaba691c4fc50d9e2b1032027e1d4e07aed5487a95bf5c50be8efb72ee60644",
        "qwen2.5_72b.csv": "46dca4d1a73593946fc77557aeff7d1bdf9021e58438070a7d53354d84af3ee2",
    },
)
