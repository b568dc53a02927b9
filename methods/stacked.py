from dataclasses import replace

import numpy as np

from debiasbench import (
    EVERY_FEATURE,
    Equation,
    Estimate,
    FitError,
    Method,
    Predictions,
    Root,
    Sample,
    Stacker,
    coefficient_limits,
    find_root,
    solve,
    without_curvature_bias,
)

CALIBRATED_SHARE = 0.2  # of the shrinkage target; the rest is the full learner's prediction
FLATTER = 1.5  # A root is checked if its bread is this much larger than that of the annotators' own fit.
ASTRAY = 2  # standard errors of the one-step estimate


class Stacked(Method):
    """DSL with gold predicted from every annotator, their confidence and the covariates.

    It solves L[s] + (A − L)[g] = 0, where s is the score on gold and g that on its held-out prediction. Where that has
    no root, or only one far out, it takes one Newton step from the fit on the predictions.
    """

    name = "stacked"
    citation = "debiasbench, after the design-based estimator of Egami, Hinck, Stewart and Wei (2023)"
    annotators = "all"
    supports = EVERY_FEATURE
    takes_bias_step = True
    tuned_on = (
        *("offensiveness", "implicit-offensiveness", "partisanship", "misinfo"),
        *("amazon", "politeness", "sentiment"),
    )

    bias_step: bool = True

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        gold = sample.labelled.gold.mean()
        if sample.is_fully_labelled:
            return solve(gold)
        predictions = Stacker(sample).predict()
        equation = gold + sample.contrast.scores(predictions.held_out).mean()
        try:
            root = find_root(equation, start=predictions.own_fit)
            is_flat = is_flatter(root, predictions.own_fit)
            if self.bias_step:
                root = without_curvature_bias(root, sample)
            estimate = self.finish(sample, root.estimate(), root, predictions)
            if is_flat and sample.predictions_give_hessian:
                steady = one_step(sample, equation, predictions)
                if is_astray(root.estimate(), steady):
                    estimate = steady
        except FitError:
            estimate = one_step(sample, equation, predictions) if sample.predictions_give_hessian else solve(gold)
        within_limits = estimate.coefficients.clip(*coefficient_limits(sample))
        return estimate.moved(within_limits - estimate.coefficients)

    def finish(self, sample: Sample, estimate: Estimate, root: Root, predictions: Predictions) -> Estimate:
        return estimate


def one_step(sample: Sample, equation: Equation, predictions: Predictions) -> Estimate:
    """The fit on the predictions always has a root, and one Newton step from there corrects it to first order."""
    root = find_root(sample.all.scores(predictions.fitted).mean(), start=predictions.own_fit)
    return root.estimate(root.influence(equation)).moved(root.shift(equation)).with_diagnostics(one_step=1)


def is_flatter(root: Root, other: Root) -> bool:
    """Whether some coefficient answers far more strongly to a change in its equation."""
    return bool((np.abs(root.bread).sum(axis=1) > FLATTER * np.abs(other.bread).sum(axis=1)).any())


def is_astray(solved: Estimate, steady: Estimate) -> bool:
    """An equation that only just has a root puts it far out, or gives it a huge variance."""
    gaps = np.maximum(np.abs(solved.coefficients - steady.coefficients), solved.std_errors)
    return bool((gaps > ASTRAY * steady.std_errors).any())


class StackedShrink(Stacked):
    """Stacked, pulled toward the fit on calibrated labels: a smaller error, at the price of some bias."""

    name = "stacked-shrink"
    biased = True

    def finish(self, sample: Sample, estimate: Estimate, root: Root, predictions: Predictions) -> Estimate:
        """Positive-part James–Stein: move by the share (p − 2)/d of the gap, where d is its Mahalanobis distance.

        The intervals stay those of `stacked`.
        """
        calibrated = {
            name: fitted + CALIBRATED_SHARE * (predictions.calibrated[name] - fitted)
            for name, fitted in predictions.fitted.items()
        }
        try:
            target = find_root(sample.all.scores(calibrated).mean(), start=root)
        except FitError:
            return estimate
        # Both fits see the same texts, so their gap is noisy only through which rows experts labelled.
        errors = sample.labelled.gold - sample.labelled.scores(predictions.held_out)
        weights = sample.labelled.shares * np.sqrt(1 - sample.probabilities)
        noise = root.group_scores(errors) * weights[sample.expert_rows]
        gap = target.coefficients - estimate.coefficients
        score_gap = np.linalg.solve(root.bread, gap)
        distance = score_gap @ np.linalg.pinv(noise @ noise.T, hermitian=True) @ score_gap
        pull = min(1.0, max(len(gap) - 2, 0) / distance) if distance > 0 else 0.0
        return replace(estimate.moved(pull * gap), interval_centres=estimate.coefficients).with_diagnostics(pull=pull)
