"""The manual of version 0.1 gave this path for `debiasbench.CrossFitter`."""

from debiasbench import CrossFitter

__all__ = ["CrossFitter"]
