import numpy as np

from debiasbench import EVERY_FEATURE, Estimate, Method, Sample, find_root


class PPI(Method):
    """Fit on the predictions, then subtract the bias measured on the expert rows.

    It solves U[ŝ] + L[s − ŝ] = 0, where s is the score on gold and ŝ that on the predictions.
    """

    name = "ppi"
    citation = "Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023), Science 382(6671)"
    supports = EVERY_FEATURE
    is_projectable = False  # Its variance grows again as the unlabelled rows run out.

    def departure(self) -> str:
        return "For least squares it solves one equation, where ppi-python adds two fits."

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        labelled, unlabelled = sample.labelled, sample.unlabelled
        root = find_root(unlabelled.predicted.mean() + (labelled.gold - labelled.predicted).mean())
        return root.pooled().estimate()
