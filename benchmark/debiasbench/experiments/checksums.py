"""Checksums, by which stored fits are found again."""

import hashlib
import json
from functools import cache
from pathlib import Path

_SOLVER_FOLDERS = "concepts", "models", "estimation", "learners", "samplers", "analysis", "inputs", "trials"
_SOLVER_FILES = "studies.py", "experiments/draws.py", "experiments/resampling.py", "experiments/worker.py"


def checksum(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr, sort_keys=True).encode()).hexdigest()[:20]


@cache
def solver_checksum() -> str:
    """Of all shared code that a fit's numbers depend on."""
    package = Path(__file__).parents[1]
    paths = [path for folder in _SOLVER_FOLDERS for path in sorted((package / folder).rglob("*.py"))]
    return checksum([path.read_text("utf-8") for path in (*paths, *(package / name for name in _SOLVER_FILES))])


@cache
def package_checksum() -> str:
    """Of all of the package's code."""
    return checksum([path.read_text("utf-8") for path in sorted(Path(__file__).parents[1].rglob("*.py"))])
