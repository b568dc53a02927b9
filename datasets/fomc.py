import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github

STANCES = {"dovish": 0, "hawkish": 1, "neutral": 2}
MODELS = {"gpt4": "gpt4_", "gpt35": "chatgpt_"}
SOURCES = {"minutes": "manual-mm-split.xlsx", "press": "manual-pc-split.xlsx", "speech": "manual-sp-split.xlsx"}
CRISES = [2001, 2002, 2003, 2008, 2009, 2010, 2020]  # This coding is ours, not the source's.


class Fomc(Dataset):
    """1,189 sentences of the Federal Reserve: dovish (0), hawkish (1) or neutral (2), on their source and year."""

    name = "fomc"
    citation = "Shah, Paturi and Chava (2023), ACL; LLM labels by Shah and Chava (2023)"

    def load(self) -> Population:
        gpt4, gpt35 = map(_answers, MODELS)
        table = gpt4.merge(gpt35, on=["text", "y"]).merge(_origins(), on="text")
        table["decades"] = (table["year"] - 2010) / 10
        table["crisis"] = table["year"].isin(CRISES).astype(int)
        return Population(
            table,
            Question("y ~ decades + crisis + C(source)", "multinomial", labels=("y",)),
            [Annotator(model, {"y": model}) for model in MODELS],
            Provenance(gold="the study's trained coders", annotators="GPT-4 and GPT-3.5", licence="CC BY-NC 4.0"),
        )


def _answers(model: str) -> pd.DataFrame:
    """A model's first answer to each sentence of three overlapping test sets, unless its gold is ambiguous."""
    rows = pd.concat(pd.read_csv(LABELS.fetch(name)) for name in LABELS.checksums if name.startswith(MODELS[model]))
    rows = rows.rename(columns={"original_sent": "text", "true_label": "y"})
    rows[model] = rows["text_output"].str.lower().str.extract("([a-z]+)", expand=False).map(STANCES)
    return rows.drop_duplicates(["text", "y"]).drop_duplicates("text", keep=False)[["text", "y", model]]


def _origins() -> pd.DataFrame:
    """The year and the kind of document of each sentence that has only one of each."""
    rows = pd.concat(
        pd.read_excel(SENTENCES.fetch(name), engine="calamine").assign(source=source)
        for source, name in SOURCES.items()
    )
    origins = rows.rename(columns={"sentence": "text"})[["text", "year", "source"]]
    return origins.drop_duplicates().drop_duplicates("text", keep=False)


LABELS = PinnedFolder(
    "fomc",
    github(
        "gtfintechlab/zero-shot-finance",
        "d8a6aad6db29eb7f85f73a50d1dc06d08b77bc91",
        "fomc_communication/data/llm_prompt_outputs",
    ),
    {
        "chatgpt_lab-manual-split-combine_5768_11_05_2023_32.csv": (
            "49166760ade8442ea489eaa4c92e2799fc14fe3ecbf4193e34d9bba5ac3bf366"
        ),
        "chatgpt_lab-manual-split-combine_78516_11_05_2023_31.csv": (
            "023596253226a12568234ac6f23dd65457d1b1baddaac37456f1d1765bf5deff"
        ),
        "chatgpt_lab-manual-split-combine_944601_11_05_2023_34.csv": (
            "e58b11a9b6b7d0481af5ea56f2a30eb68eeb95ea7f41af82e0d2b7da605f649c"
        ),
        "gpt4_lab-manual-split-combine_5768_06_07_2023_75.csv": (
            "8ffc6edce0d57b60ee49ee64737468409259bc50e57c130cda02032ac7cc2fce"
        ),
        "gpt4_lab-manual-split-combine_78516_06_07_2023_77.csv": (
            "8b8e52a274db8861c55157d0a7423859251be6dd6fb4cd3c026d3562a382a7bb"
        ),
        "gpt4_lab-manual-split-combine_944601_06_07_2023_79.csv": (
            "67225d551f7c7b9eb0d215923f3518c2cf3555a0472a1bd2e37cdc65bf17ba0e"
        ),
    },
)
SENTENCES = PinnedFolder(
    "fomc",
    github("gtfintechlab/fomc-hawkish-dovish", "98646987452b326507479cf641571b33814bb73f", "data/annotated_data"),
    {
        "manual-mm-split.xlsx": "71376b8cbe700978e5aa8d8159de8c17812c042346029714f4c8da1c4a356c6e",
        "manual-pc-split.xlsx": "a0f3aca90f20dfc51c70fe4e2f022472106825b205bd826d735186895f8f9ae7",
        "manual-sp-split.xlsx": "219214a716c25f1a5112fdfd61ca9d2d4dd2ca27f842d4e40338822a5179a233",
    },
)
