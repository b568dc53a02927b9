from dataclasses import replace

import numpy as np

from debiasbench import (
    EVERY_FEATURE,
    Estimate,
    FitError,
    Method,
    Predictions,
    Root,
    Sample,
    Stacker,
    find_root,
    solve,
    widened,
    without_curvature_bias,
)

CALIBRATED_SHARE = 0.2  # of the shrinkage target; the rest is the full learner's prediction


class Stacked(Method):
    """DSL with gold predicted from every annotator, their confidence and the covariates."""

    name = "stacked"
    citation = "debiasbench"
    annotators = "all"
    supports = EVERY_FEATURE

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        gold = sample.labelled.gold.mean()
        if sample.is_fully_labelled:
            return solve(gold)
        predictions = Stacker(sample).predict()
        root = find_root(gold + sample.contrast.scores(predictions.held_out).mean(), start=predictions.own_fit)
        return self.finish(sample, without_curvature_bias(root), predictions)

    def finish(self, sample: Sample, root: Root, predictions: Predictions) -> Estimate:
        return root.estimate(widened(root.influence(root.equation)))


class StackedShrink(Stacked):
    """Stacked, pulled toward the fit on calibrated labels: a smaller error, at the price of some bias."""

    name = "stacked-shrink"
    biased = True

    def finish(self, sample: Sample, root: Root, predictions: Predictions) -> Estimate:
        """Positive-part James–Stein. The intervals stay those of `stacked`."""
        estimate = super().finish(sample, root, predictions)
        calibrated = {
            name: fitted + CALIBRATED_SHARE * (predictions.calibrated[name] - fitted)
            for name, fitted in predictions.fitted.items()
        }
        try:
            target = find_root(sample.all.scores(calibrated).mean(), start=root)
        except FitError:
            return estimate
        # Both fits see the same texts, so their gap is noisy only through which rows experts labelled.
        errors, rows = sample.labelled.gold - sample.labelled.scores(predictions.held_out), sample.expert_rows
        noise = root.group_scores(errors) * (sample.labelled.shares * np.sqrt(1 - sample.probabilities))[rows]
        gap = target.coefficients - estimate.coefficients
        pressure = np.linalg.solve(root.bread, gap)
        distance = pressure @ np.linalg.pinv(noise @ noise.T, hermitian=True) @ pressure
        pull = min(1.0, max(len(gap) - 2, 0) / distance) if distance > 0 else 0.0
        return replace(estimate.moved(pull * gap), interval_centres=estimate.coefficients).with_diagnostics(pull=pull)
