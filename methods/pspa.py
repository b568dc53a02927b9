from typing import Literal

import numpy as np

from debiasbench import EVERY_FEATURE, Equation, Estimate, Method, Root, Sample, evaluated, find_root, weights_by_term


class PSPA(Method):
    """PPI++ with one weight per coefficient, in one step from the experts' fit.

    Its equation is L[s] + diag(ω)(U[ŝ] − L[ŝ]) = 0, where each ω minimises the variance of its coefficient.
    """

    name = "pspa"
    citation = "Miao, Miao, Wu, Zhao and Lu (2023), arXiv:2311.14220"
    supports = EVERY_FEATURE
    known_failures = {"covariate-units": "with a label as regressor, its authors cap the weights in those units"}

    weights: Literal["scores", "influences"] = "scores"  # what the weights multiply; the authors take the scores

    def departure(self) -> str:
        return "" if self.weights == "scores" else "Our variant: it weights the influence functions, not the scores."

    def caveat(self, sample: Sample) -> str | None:
        is_capped = self.weights == "scores" and sample.design.regressors.labels
        return super().caveat(sample) if is_capped else None

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        expert = find_root(sample.labelled.gold.mean())
        correction = sample.unlabelled.predicted.mean() - sample.labelled.predicted.mean()
        influence = expert.influence(expert.equation)
        noise = expert.influence(correction)
        omega = weights_by_term(influence, noise).clip(0, 1)
        if self.weights == "scores":
            return one_step(sample, expert, correction, omega).with_tuned_weights(1)
        estimate = expert.estimate(influence + omega[:, None] * noise).moved(omega * expert.shift(correction))
        return estimate.with_tuned_weights(1)


def one_step(sample: Sample, expert: Root, correction: Equation, omega: np.ndarray) -> Estimate:
    """A Newton step on L[s] + diag(ω)(U[ŝ] − L[ŝ]), with the scores in the formula's units."""
    to_formula = sample.design.to_formula
    to_solver = np.linalg.inv(to_formula)

    def curvatures(root: Root) -> np.ndarray:
        return np.abs(np.linalg.eigvalsh(to_solver.T @ root.hessian @ to_solver))

    if sample.design.regressors.labels:  # The authors cap ω here, so that the equation's H stays positive.
        predicted = evaluated(sample.labelled.predicted.mean(), expert.theta)
        omega = np.minimum(omega, curvatures(expert).min() / curvatures(predicted).max())
    equation = expert.equation + (to_formula.T * omega @ to_solver.T) @ correction

    def at(theta: np.ndarray) -> Root:
        root = evaluated(equation, theta)
        return root.pooled() if sample.design.model.name == "linear" else root

    step = to_solver @ at(expert.theta).shift(equation)
    return at(expert.theta + step).estimate()
