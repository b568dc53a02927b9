import numpy as np
import pandas as pd
from pydantic import Field

from debiasbench import Population
from debiasbench.core.errors import unknown
from debiasbench.questions.trials.private import PrivateTrial

# The stand-in's papers and assignment probability per journal; they add up to the published 1,248.
JOURNALS = {
    "Science": (393, 0.13),
    "Neurophysiology": (278, 0.13),
    "Genetics": (211, 0.5),
    "Applied Physiology": (201, 0.13),
    "FASEB": (165, 0.5),
}
QUALITIES = tuple(f"quality_{i}" for i in range(1, 11))


class OpenAccess(PrivateTrial):
    """A trial of open access on log citations, by journal. Not public: simulated unless you give its file."""

    name = "open-access"
    citation = "Davis (2011), FASEB Journal 25(7)"
    required = ("citations", "treatment", "journal", "pages", "authors", "review", "self_archived")
    score_sets = {"citation": ("citation_score",), "qualities": QUALITIES, "all-scores": ("citation_score", *QUALITIES)}

    journal: str = "Science"
    treatment_probability: float | None = Field(None, gt=0, lt=1)  # by default, the file's share of treated papers

    def load(self) -> Population:
        table = self.read()
        if self.journal not in set(table["journal"]):
            raise unknown("journal", self.journal, table["journal"].unique())
        papers = table[table["journal"] == self.journal]
        citations = pd.to_numeric(papers["citations"], errors="coerce")
        if self.path:
            treated_share = pd.to_numeric(papers["treatment"], errors="coerce").mean()
        else:
            _, treated_share = JOURNALS[self.journal]
        return self.population(
            papers.assign(log_citations=np.log1p(citations)),
            formula="log_citations ~ pages + authors + review + self_archived",
            treatment_probability=self.treatment_probability or treated_share,
        )

    def stand_in(self, rng: np.random.Generator) -> pd.DataFrame:
        sizes, probabilities = np.array(list(JOURNALS.values())).T
        journal = np.arange(len(JOURNALS)).repeat(sizes.astype(int))
        rows = len(journal)
        merit = rng.normal(size=rows)
        table = pd.DataFrame(
            {
                "journal": np.array(list(JOURNALS))[journal],
                "treatment": (rng.random(rows) < probabilities[journal]).astype(int),
                "pages": 3 + rng.poisson(6, rows),
                "authors": 1 + rng.poisson(4, rows),
                "review": (rng.random(rows) < 0.08).astype(int),
                "self_archived": (rng.random(rows) < 0.05).astype(int),
            }
        )
        expected = 1.8 + 0.03 * table["pages"] + 0.05 * table["authors"] + 0.5 * table["review"] + 0.5 * merit
        table["citations"] = rng.poisson(np.exp(rng.normal(expected, 0.5)))
        for score, noise in {"citation_score": 1.0, **dict.fromkeys(QUALITIES, 2.5)}.items():
            table[score] = pd.Series(rng.normal(merit, noise)).groupby(journal).rank(pct=True)
        return table
