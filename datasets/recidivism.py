import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.core.adapters.registry import BUILTIN
from debiasbench.inputs.downloads import fetch, from_mirror, github

URL = github("jaylinlowe/llm-rct", "2e7f644e7bd3ea046332c0490ea015807e008e20", "Recidivism/judges.csv")
# The published file also holds case numbers and dates, so a mirror may keep only the columns below.
SHA256 = {
    "judges-baseline-columns.csv": "24487fc48b2e08228c2b05efd85bff172095e0d03d31b768b8f41afd5d82122c",
    "judges.csv": "9aaa29fb8ccd15b36a5c872df9bfe17895881598784b9edcccc41cc44ac1ca2e",
}
COVARIATES = [
    *("age", "female", "nonblack", "marijuana", "cocaine", "crack", "heroin", "pcp", "otherdrug", "nondrug"),
    *("priorarr", "priorfelarr", "priordrugarr", "priorfeldrugarr", "priorcon", "priorfelcon", "priordrugcon"),
    *("priorfeldrugcon", "pwid", "dist"),
]
HARSHER_JUDGES = [3, 4, 6, 9]  # of nine calendars, those that incarcerate most


class Recidivism(Dataset):
    """1,003 defendants assigned to judges at random: the effect of a harsher judge on rearrest."""

    name = "recidivism"
    citation = "Green and Winik (2010), Criminology 48(2)"

    def load(self) -> Population:
        path = from_mirror(self.name, SHA256) or fetch(self.name, "judges.csv", URL, SHA256["judges.csv"])
        columns = ["calendar", "laterarr", *COVARIATES]
        table = pd.read_csv(path, usecols=columns)[columns]
        table["harsher_judge"] = table["calendar"].isin(HARSHER_JUDGES).astype(int)
        question = Question(
            f"laterarr ~ {' + '.join(COVARIATES)}",
            "linear",
            labels=("laterarr",),
            treatment="harsher_judge",
            treatment_probability=len(HARSHER_JUDGES) / 9,
        )
        # A defendant's share of wins serves as a covariate, and as the predicted chance of rearrest.
        table = table.join(pd.read_csv(BUILTIN / "datasets" / "data" / "recidivism-scores.csv"))
        annotator = Annotator("flan-t5", {"laterarr": "flan_t5_score"}, scores=("flan_t5_score",))
        provenance = Provenance(
            gold="rearrest within four years", annotators="model-labelled pairwise, by flan-t5-base"
        )
        return Population(table, question, [annotator], provenance)
