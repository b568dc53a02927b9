"""Predicting gold from what is known on every row: folds, cross-fitting, ridge regression and stacking."""
