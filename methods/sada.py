import numpy as np

from debiasbench import EVERY_FEATURE, Estimate, Feature, Method, Sample, find_root, solve, weight_matrix


class SADA(Method):
    """Correct the experts' fit with every annotator at once, each weighted by what it adds.

    It solves L[s] + Σ M_k (U[ŝ_k] − L[ŝ_k]) = 0, with a matrix of weights M_k for each annotator.
    """

    name = "sada"
    citation = "Shan, Chen, Dong, Wang and Zhao (2025), arXiv:2509.21707"
    annotators = "all"
    supports = EVERY_FEATURE - {Feature.CLUSTERS, Feature.UNEQUAL_PROBABILITIES}

    def departure(self) -> str:
        return "Its weights take the annotators' variance from the expert rows, not from all rows."

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        labelled, unlabelled = sample.labelled, sample.unlabelled
        equation = labelled.gold.mean()
        expert = find_root(equation)
        predictions = [annotation.values for annotation in sample.annotations_with_answers]
        stacked = np.vstack([expert.row_scores(sample.all.scores(values)) for values in predictions])
        weights = weight_matrix(expert.group_scores(labelled.gold), stacked, sample)
        for values, matrix in zip(predictions, np.hsplit(weights, len(predictions)), strict=True):
            equation += matrix @ (unlabelled.scores(values).mean() - labelled.scores(values).mean())
        return solve(equation, start=expert).with_tuned_weights(len(stacked))
