"""`diagnose`: how an annotator errs."""
