"""Guarded intervals: what the sandwich cannot see in a small sample, added to any method's own intervals."""
