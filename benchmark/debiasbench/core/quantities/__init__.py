"""The statistics of what papers report beyond coefficients: averages of predictions, and joint tests."""
