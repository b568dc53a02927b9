"""The benchmark: `run`, `compare` and `check`, and the commands on their stored results."""
