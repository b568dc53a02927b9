"""Checksums, by which stored fits are found again."""

import hashlib
import json
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
_SOLVER_FOLDERS = "core", "inputs", "questions"
_SOLVER_FILES = "draws.py", "reference.py", "resampling.py", "worker.py"


def checksum(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr, sort_keys=True).encode()).hexdigest()[:20]


@cache
def solver_checksum() -> str:
    """Of all shared code that a fit's numbers depend on."""
    paths = [path for folder in _SOLVER_FOLDERS for path in sorted((_PACKAGE / folder).rglob("*.py"))]
    paths += [_PACKAGE / "bench" / "runner" / name for name in _SOLVER_FILES]
    return checksum([path.read_text("utf-8") for path in paths])


@cache
def package_checksum() -> str:
    """Of all of the package's code."""
    return checksum([path.read_text("utf-8") for path in sorted(_PACKAGE.rglob("*.py"))])
