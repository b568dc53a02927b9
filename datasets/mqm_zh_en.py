import numpy as np
import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.inputs.downloads import PinnedFolder, github

METRICS = {"gemba_mqm": "GEMBA-MQM-src", "metricx": "MetricX-23-refA", "xcomet": "XCOMET-XXL-refA"}


class MqmZhEn(Dataset):
    """17,655 translations from Chinese: error points (0 is perfect, lower is worse), on domain, length and system."""

    name = "mqm-zh-en"
    citation = "Freitag et al. (2023), the WMT23 metrics task"

    def load(self) -> Population:
        table = _scores("human-scores/zh-en.mqm.seg.score").to_frame("y")
        for metric, file in METRICS.items():
            table[metric] = _scores(f"metric-scores/zh-en/{file}.seg.score")
        segments = pd.read_table(FILES.fetch("documents/zh-en.docs"), names=["domain", "doc"])
        segments["source"] = FILES.fetch("sources/zh-en.txt").read_bytes().decode().removesuffix("\n").split("\n")
        # Not every segment was rated, and two of the metrics do not score the translation that is their reference.
        table = table.dropna().reset_index().join(segments, on="segment")
        table["log_chars"] = np.log(table["source"].str.len())
        table["gpt4_system"] = (table["system"] == "GPT4-5shot").astype(int)
        table["nllb_system"] = table["system"].str.startswith("NLLB").astype(int)
        return Population(
            table,
            Question("y ~ gpt4_system + nllb_system + C(domain) + log_chars", "linear", labels=("y",), cluster="doc"),
            [Annotator(metric, {"y": metric}) for metric in METRICS],
            Provenance(
                gold="professional translators, for Google",
                annotators="GEMBA-MQM, MetricX-23 and XCOMET-XXL, the last on a scale from 0 to 1",
                licence="Apache-2.0 for Google's ratings; the repository that they are fetched from has GPL-3.0",
            ),
        )


def _scores(path: str) -> pd.Series:
    """Scores by system and segment. Each system's lines are in the order of the source file."""
    lines = pd.read_csv(FILES.fetch(path), sep=r"\s+", names=["system", "score"], na_values="None")
    lines["segment"] = lines.groupby("system").cumcount()
    return lines.set_index(["system", "segment"])["score"]


FILES = PinnedFolder(
    "mqm-zh-en",
    github(
        "wmt-conference/ErrorSpanAnnotation",
        "e7f88b51a5d36dd5a9c9c1d80556f69637716cd4",
        "data/mt-metrics-eval-v2/wmt23",
    ),
    {
        "documents/zh-en.docs": "088991483dd31bc3d5e7b46c75b3c6ceeff77935e02c98cffe04eb393b3c0098",
        "sources/zh-en.txt": "d91ce2717cdfbf63041289f9d31f07545a8d80c4a6fd4d0bf9a1126b0d6b063a",
        "human-scores/zh-en.mqm.seg.score": "faa729fc596f61928b00f5c661945d508e53a0eba4c2f19b2e73538ec0bd27d2",
        "metric-scores/zh-en/GEMBA-MQM-src.seg.score": (
            "00c11aa1d82d6927837c74fd4f262798bdfb8b2caf07f2833976c8e6a3eeabbd"
        ),
        "metric-scores/zh-en/MetricX-23-refA.seg.score": (
            "ce700d4032d5d225b28ac90fd1f82ce03d4ca00054ee88f8f774eab485a5cc59"
        ),
        "metric-scores/zh-en/XCOMET-XXL-refA.seg.score": (
            "e2fa6fae7264054c6e3dc220bb582ede7a5c1a602c367951a2bbb0c400473bad"
        ),
    },
)
