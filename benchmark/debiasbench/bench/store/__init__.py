"""A run's folder: its metrics, the record of what they are about, and the files that hold them."""
