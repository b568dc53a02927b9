"""`estimate`: a corrected regression."""
