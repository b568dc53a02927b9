"""Guarded intervals: what the sandwich cannot see in a small sample, added to any method's own intervals.

`guard.py` puts the allowances together. Each of the other files works one of them out.
"""
