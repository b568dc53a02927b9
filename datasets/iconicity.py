import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github


class Iconicity(Dataset):
    """14,772 English words: how much one sounds like its meaning, from 1 to 7, on its length and how many know it."""

    name = "iconicity"
    citation = "Trott (2024); ratings by Winter, Lupyan, Perry, Dingemanse and Perlman (2024)"

    def load(self) -> Population:
        words = _read("raw/iconicity/iconicity.csv").rename(columns={"rating": "y"})
        answers = _read("processed/iconicity/iconicity_gpt-4.csv").rename(columns={"gpt4_rating": "gpt4"})
        table = words[["word", "y", "prop_known"]].merge(answers[["word", "gpt4"]].drop_duplicates("word"), on="word")
        table = table[table["gpt4"].between(1, 7)].dropna(ignore_index=True)
        return Population(
            table.assign(letters=table["word"].str.len()),
            Question("y ~ letters + prop_known", "linear", labels=("y",)),
            [Annotator("gpt4", {"y": "gpt4"})],
            Provenance(gold="the mean of the study's human raters", annotators="GPT-4"),
        )


def _read(path: str) -> pd.DataFrame:
    # Only an empty cell is missing, since "null" and "none" are among the words.
    return pd.read_csv(FILES.fetch(path), keep_default_na=False, na_values=[""])


FILES = PinnedFolder(
    "iconicity",
    github("seantrott/llm_norms", "bd244b441e58f9ab3ffd554d9576eda4e10a9b59", "data"),
    {
        "raw/iconicity/iconicity.csv": "d66bef6a070c845dc11acaa2dfab95cae1f5db83efd687ec18f2f23a31fe6150",
        "processed/iconicity/iconicity_gpt-4.csv": "7c3ab2495bd2eb6fef16ebf0ddc4e42b007e16975960c72b5f8e911a3a23231e",
    },
)
