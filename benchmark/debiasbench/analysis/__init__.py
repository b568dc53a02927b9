"""The analysis of one table: `estimate`, `shares`, `diagnose` and `plan`."""
