from pathlib import Path

import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github

JUDGES = {
    "umbrela": "willia-umbrela1",
    "olz_gpt4o": "Olz-gpt4o",
    "rmit_gpt4o": "RMITIR-GPT4o",
    "rmit_llama70b": "RMITIR-llama70B",
    "rmit_llama8b": "RMITIR-llama38b",
}


class TrecRelevance(Dataset):
    """4,423 passages for 25 queries: relevance from 0 to 3, on the query's length and its range of TREC ids."""

    name = "trec-relevance"
    citation = "Rahmani et al. (2025), LLMJudge; TREC 2023 Deep Learning track"

    def load(self) -> Population:
        table = _grades(TASK.fetch("llmjudge_test_qrel_idx.txt")).to_frame("y")
        for judge, file in JUDGES.items():
            table[judge] = _grades(SUBMISSIONS.fetch(f"{file}.txt")).clip(0, 3)  # Two grades are off the scale.
        queries = pd.read_table(TASK.fetch("llm4eval_query_2024.txt"), names=["qid", "query"])
        ids = pd.read_table(TASK.fetch("ids-mapping-files/qid_to_qidx.txt"), names=["trec_qid", "qid"])
        table = table.reset_index().merge(queries, on="qid").merge(ids, on="qid")
        table["query_words"] = table["query"].str.split().str.len()
        table["id_3m"] = (table["trec_qid"] >= 3_000_000).astype(int)
        return Population(
            table,
            Question("y ~ query_words + id_3m", "linear", labels=("y",), cluster="qid"),
            [Annotator(judge, {"y": judge}) for judge in JUDGES],
            Provenance(
                gold="TREC's assessors",
                annotators="five submissions to the LLMJudge challenge",
                licence="MIT for the LLM labels; none stated for the assessors'",
            ),
        )


def _grades(path: Path) -> pd.Series:
    return pd.read_csv(path, sep=r"\s+", names=["qid", "iteration", "pid", "grade"], index_col=["qid", "pid"])["grade"]


TASK = PinnedFolder(
    "trec-relevance",
    github("llm4eval/LLMJudge", "81159c68260d383f8da1dad8a14f6d914a9054a9", "data"),
    {
        "llmjudge_test_qrel_idx.txt": "3a2169a62cecf8725acf402be3222f53399fd5b3467f9f734aa3b2bbd583426c",
        "llm4eval_query_2024.txt": "bb36ba8599142ff86e8fbeaebc90d78cbbe2857e08592005dcf190c863ed3628",
        "ids-mapping-files/qid_to_qidx.txt": "e9d460eda0d8a12fd5dc40f85d406d6014ebb37f9aba458841675922599bc16b",
    },
)
SUBMISSIONS = PinnedFolder(
    "trec-relevance",
    github("llm4eval/LLMJudge-benchmark", "968a1f9c962fddfc6508faa2d45e3e7edd1c3829", "submissions/scores"),
    {
        "willia-umbrela1.txt": "a7a40aca152a13313b7e39e5356d876f3f7b0d1d8f3ddadc3c4185bde350db01",
        "Olz-gpt4o.txt": "e65ddf334d30d653a1421824eed4fa931a04afd709fddba49a1efbbc41d0973e",
        "RMITIR-GPT4o.txt": "7b2a67e6b6215f84377c5b9b3b622aeae6fff54e03806f7b90caec36379293d6",
        "RMITIR-llama70B.txt": "305113980beeb1e2b11e7bd8dc28e0ef9e29096280f4c1f675c846e34d8df5fe",
        "RMITIR-llama38b.txt": "0d36c19426faab14cff71d3179f10f5fd520b10a2944d75b54106d432df024b4",
    },
)
