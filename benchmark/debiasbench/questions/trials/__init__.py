"""Randomised trials: their units, re-randomisation, and the LOOP estimator."""
