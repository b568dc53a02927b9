"""Rebuild the model-labelled scores of `recidivism`: one row for each row of the trial's file, in order.

Usage: python scripts/build_recidivism_scores.py. Needs the `local` extra and the trial's data.
"""

from typing import Any

import statsmodels.formula.api as smf

import debiasbench
from debiasbench import Dataset
from debiasbench.core.adapters.registry import BUILTIN, Registry
from debiasbench.core.files import write_file

MODEL = "google/flan-t5-base"
SCORE = "flan_t5_score"
CHARGES = {"dist": "selling", "pwid": "intent to sell"}
DRUGS = {name: name for name in ("marijuana", "cocaine", "crack", "heroin", "pcp")} | {"otherdrug": "other drugs"}
RECORDS = {"feldrug": "drug felony", "fel": "felony", "drug": "drug", "": "minor"}


def describe(row: Any) -> str:
    """A defendant's baseline columns, in words."""

    def those(names: dict[str, str]) -> str:
        return " and ".join(words for column, words in names.items() if row[column])

    def worst(event: str) -> str:
        return next((words for kind, words in RECORDS.items() if row[f"prior{kind}{event}"]), "no")

    person = f"{'non-Black' if row['nonblack'] else 'Black'} {'woman' if row['female'] else 'man'}, {row['age']}"
    charge = f"{those(CHARGES) or 'having'} {those(DRUGS) or 'drugs'}{' and another crime' if row['nondrug'] else ''}"
    return f"{person}, charged with {charge}, {worst('arr')} prior arrest, {worst('con')} prior conviction"


def main() -> None:
    population = Registry().create(Dataset, "recidivism", {}).load()
    outcome, _, terms = population.question.formula.partition(" ~ ")
    covariates, treatment = terms.split(" + "), population.question.treatment
    table = population.table[[outcome, treatment, *covariates]]
    scored = debiasbench.annotate(
        table.assign(description=table.apply(describe, axis="columns")),
        "{description}",
        annotator="instruct",
        model=MODEL,
        qualities={SCORE: "defendants is more likely to be arrested again"},
        outcome=outcome,
        treatment=treatment,
        group_size=20,  # tenths of each fold, as the study used ten groups
        covariates=covariates,
        pairs=2,
    )
    write_file(
        BUILTIN / "datasets" / "data" / "recidivism-scores.csv",
        scored[[SCORE]].to_csv(index=False, lineterminator="\n"),
    )

    print(smf.ols(f"{outcome} ~ {terms} + {SCORE}", scored).fit(cov_type="HC3").summary2().tables[1].loc[[SCORE]])
    design: dict[str, Any] = {
        "treatment": treatment,
        "treatment_probability": population.question.treatment_probability,
    }
    methods = ["expert-only", "loop-baseline", "loop"]
    fits = debiasbench.estimate(
        scored, population.question.formula, scores=[SCORE], methods=methods, intervals="published", **design
    )
    print(fits.to_frame().to_string(index=False))


if __name__ == "__main__":
    main()
