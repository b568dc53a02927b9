import numpy as np
import pandas as pd

from debiasbench import Population
from debiasbench.questions.trials.private import PrivateTrial

STUDENTS = 19_053
SCHOOLS = 147
FLAGS = {"sex": 0.5, "frl": 0.45, "spec_speced": 0.08, "spec_gifted": 0.06, "spec_esl": 0.05}  # stand-in shares


class CognitiveTutor(PrivateTrial):
    """A school-randomised trial of an algebra curriculum. Not public: simulated unless you give its file."""

    name = "cognitive-tutor"
    citation = "Pane, Griffin, McCaffrey and Karam (2014), Educational Evaluation and Policy Analysis 36(2)"
    required = ("y_yirt", "treatment", "school", "xirt", "state", "grdlvl", "race", *FLAGS)
    score_sets = {"score": ("score",)}

    def load(self) -> Population:
        formula = f"y_yirt ~ xirt + C(state) + C(grdlvl) + C(race) + {' + '.join(FLAGS)}"
        return self.population(self.read(), formula=formula, cluster="school", treatment_probability=0.5)

    def stand_in(self, rng: np.random.Generator) -> pd.DataFrame:
        school = np.arange(STUDENTS) % SCHOOLS
        readiness, quality = rng.normal(0, [[0.5], [0.2]], (2, SCHOOLS))[:, school]
        table = pd.DataFrame({name: (rng.random(STUDENTS) < share).astype(int) for name, share in FLAGS.items()})
        table = table.assign(
            school=school,
            treatment=rng.integers(2, size=SCHOOLS)[school],
            state=school % 7,
            grdlvl=school % 2,
            race=rng.choice(4, STUDENTS, p=[0.45, 0.25, 0.25, 0.05]),
            xirt=rng.normal(readiness, 0.85),
        )
        expected = 0.65 * table["xirt"] - 0.1 * table["frl"] - 0.2 * table["spec_speced"] + 0.3 * table["spec_gifted"]
        # An LLM that sees only the covariates can only restate them, with noise.
        score = (expected + rng.normal(0, 0.5, STUDENTS)).rank(pct=True)
        return table.assign(score=score, y_yirt=rng.normal(expected + quality + 0.1 * table["treatment"], 0.65))
