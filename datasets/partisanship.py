from typing import Literal

import pandas as pd
from pydantic import field_validator

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.core.errors import unknown
from debiasbench.inputs.downloads import fetch, github
from debiasbench.inputs.text_counts import COUNT_TERMS, text_counts

FOLDER = github("cssmodels/llm", "777a8507e6779811a27c068cb243ca8bcb4c8cfb", "Data/countries")
# The file, the right-of-centre party as gold and as GPT-4 write it, and the checksum.
COUNTRIES = {
    "US": (
        "US_sample_tweets_llm.pkl",
        "Republican",
        "Republican",
        "225999d80e0908276725a9ff0908c74cb513ac13eac55423fd2081f69617433b",
    ),
    "Australia": (
        "tweet_process_AUSTRALIA.pkl",
        "Liberal Party of Australia",
        "Liberal",
        "2d0ab3f19b454323d06c79e5579acfabb30d5949baf26c015b35d4e338a7fa81",
    ),
    "Canada": (
        "tweet_process_canada.pkl",
        "Conservative",
        "Conservative",
        "516f527c71f41a819fbafce46fdac9a695135a73e0d8fd8b463585a4f0a3da2b",
    ),
    "Denmark": (
        "tweet_process_DENMARK.pkl",
        "The Liberal Party",
        "Venstre",
        "7c419ec2ad0d99894314587c7bbbb3f1461ab06b17ff5e671a8e6bda752bc732",
    ),
    "Germany": (
        "tweet_process_germany.pkl",
        "CDU",
        "CDU",
        "75c4994c47e64500e7ad8786fb75606fdbcdd3c6ca138eb072803bde888aba3e",
    ),
    "NZ": (
        "tweet_process_NZ.pkl",
        "National Party",
        "National",
        "1ffa2820c2b49c60a8e90d368566963f76acfd83d15d7ea1cba1d051f0a06b68",
    ),
    "Poland": (
        "tweet_process_Poland.pkl",
        "Law and Justice",
        "PiS",
        "b26b4306ad1796b2a8382fdf21c3c3d88b02aeca14352bf7b95ce48b3d6144ee",
    ),
    "Spain": (
        "tweet_process_spain.pkl",
        "PP",
        "PP",
        "047dfd2164d1fb8637a30dea783ff28703d94b0ceb05338e3431c8448f0689d5",
    ),
    "Sweden": (
        "tweet_process_sweden.pkl",
        "Mod",
        "M",
        "ad0917c1fde31571b1ad94df423bddf8b480b1673c8e28f46a1fc79de311e475",
    ),
    "Turkey": (
        "tweet_process_TURKEY.pkl",
        "AK Parti",
        "AK Parti",
        "4e922a215b894097c52fb96c5188e152c930c11b7d8c828abbd2c6024b00434b",
    ),
    "UK": (
        "tweet_process_UK.pkl",
        "Conservative",
        "Conservative",
        "962b005a36b7713c88dd17adba67bd236ee207879cf0bd13ffb0208b007c4c7b",
    ),
}
QUESTIONS = {
    "party": Question(f"right ~ {COUNT_TERMS}", "logit", labels=("right",)),
    "covid": Question("covid ~ right", "linear", labels=("right",)),
    "length": Question("words ~ right", "linear", labels=("right",)),
}


class Partisanship(Dataset):
    """4,600 politicians' tweets from 11 countries: whether the author is right of centre, as outcome or regressor."""

    name = "partisanship"
    citation = "Törnberg (2024), Social Science Computer Review"

    country: str = "all"
    question: Literal["party", "covid", "length"] = "party"

    @field_validator("country")
    @classmethod
    def _is_known(cls, country: str) -> str:
        if country != "all" and country not in COUNTRIES:
            raise unknown("country", country, ["all", *COUNTRIES])
        return country

    def load(self) -> Population:
        countries = list(COUNTRIES) if self.country == "all" else [self.country]
        models = ["gpt-4", "gpt-3.5"] if self.country == "US" else ["gpt-4"]
        return Population(
            pd.concat(map(self._read, countries), ignore_index=True),
            QUESTIONS[self.question],
            [Annotator(model, {"right": model}) for model in models],
            Provenance(gold="the politician's party", annotators=" and ".join(models).upper()),
        )

    def _read(self, country: str) -> pd.DataFrame:
        file, party, gpt4_party, sha256 = COUNTRIES[country]
        # Unpickling runs code, which is safe only because `fetch` has verified the checksum.
        tweets = pd.read_pickle(fetch(self.name, file, f"{FOLDER}/{file}", sha256)).reset_index(drop=True)
        table = text_counts(tweets["text"])
        table["right"] = (tweets["party"] == party).astype(int)
        table["covid"] = tweets["text"].str.contains("covid|coronavirus", case=False).astype(int)
        gpt4 = tweets["gpt4"] if country == "US" else tweets["gpt4_temp02"].str[0]
        table["gpt-4"] = (gpt4 == gpt4_party).astype(int)
        if country == "US":  # free-text answers are left without a label
            table["gpt-3.5"] = tweets["gpt35_guess"].map({"Republican": 1, "Democrat": 0})
        return table
