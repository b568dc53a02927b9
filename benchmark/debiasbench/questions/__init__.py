"""From a table and its options to a `Sample`: the formula, the labels' coding, the checks and the labelling folder."""
