"""What papers report beyond coefficients: marginal effects, predictions, contrasts and groups' shares."""
