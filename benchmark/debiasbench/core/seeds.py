"""Random generators whose numbers depend on nothing but their seeds."""

from zlib import crc32

import numpy as np


def generator(*parts: int | str) -> np.random.Generator:
    """A generator seeded by whole numbers and names."""
    return np.random.default_rng([crc32(part.encode()) if isinstance(part, str) else part for part in parts])
