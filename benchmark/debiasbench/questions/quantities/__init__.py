"""What is asked of a table beyond coefficients: effects, predictions, contrasts and groups' shares."""
