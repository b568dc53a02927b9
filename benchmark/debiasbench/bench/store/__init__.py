"""A run's folder: its fits, its metrics, and the record of what they are about."""
