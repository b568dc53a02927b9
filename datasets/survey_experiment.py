import json
from statistics import fmean

import pandas as pd

from debiasbench import Annotator, Dataset, Population, Provenance, Question
from debiasbench.core.errors import unknown
from debiasbench.inputs.downloads import fetch, github

FOLDER = github("jaabmar/HAIPW", "e0d343c375c8112b40a2cb7bf5d362b48a69a57f", "HAIPW/faheyS78")
FILES = {
    "gpt-4o": ("df_gpt4o.csv", "7d93c4b0101258073170212e57d0fc657b68744969c1c82d36b35849e8b553f0"),
    "claude-3.5-haiku": ("df_claude_haiku.csv", "255e10d6a20cad9518f6ab2a43b448f0b3b4cb0a86751b9512031cbaf0c01976"),
    "llama-3-70b": ("df_llama.csv", "b7060bb8845f4c13a378910076b101ff73ba8630b9cefd524c138bc8d68c8855"),
}
UNKNOWN_CODES = [-1, 77, 98, 99]


class SurveyExperiment(Dataset):
    """A survey experiment with 998 respondents, whose answers three LLMs predicted for both arms."""

    name = "survey-experiment"
    citation = "Fahey et al. (2023); predictions by De Bartolomeis et al. (2025)"

    covariates: tuple[str, ...] = ("AGE", "GENDER", "EDUC5")

    def load(self) -> Population:
        files = {
            model: pd.read_csv(fetch(self.name, name, f"{FOLDER}/{name}", sha256))
            for model, (name, sha256) in FILES.items()
        }
        table = files["gpt-4o"][["Y", "T"]].copy()
        known = files["gpt-4o"].loc[:, "PARTYID7":"PHONESERVICE"]
        for name in self.covariates:
            if name not in known:
                raise unknown("covariate", name, known)
            values = known[name].mask(known[name].isin(UNKNOWN_CODES) & (name != "AGE"))
            table[name] = values.fillna(values.mean())
        annotators = []
        for model, file in files.items():
            # The files' own Y0hat and Y1hat do not always match their lists of responses.
            control, treated = (file[f"Y{arm}hat_responses"].map(json.loads).map(fmean) for arm in (0, 1))
            arms = (f"{model} control", f"{model} treated")
            table[arms[0]], table[arms[1]] = control, treated
            score = f"{model} score"
            table[score] = (control + treated) / 2
            table[model] = treated.where(table["T"] == 1, control)
            annotators.append(Annotator(model, {"Y": model}, scores=(score,), by_arm=arms))
        formula = f"Y ~ {' + '.join(self.covariates) or 1}"
        return Population(
            table,
            Question(formula, "linear", labels=("Y",), treatment="T", treatment_probability=0.5),
            [*annotators, Annotator("all-scores", scores=tuple(a.scores[0] for a in annotators))],
            Provenance(
                gold="the respondents' answers", annotators="GPT-4o, Claude 3.5 Haiku and Llama 3 70B", licence="MIT"
            ),
        )
