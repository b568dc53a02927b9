"""The record of how a table was annotated, written beside it."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from debiasbench.annotation.answers import Reply, today
from debiasbench.core.files import write_file

_SECRET = re.compile("key|secret|password|credential|authorization|token$", re.IGNORECASE)


def write_provenance(
    out: Path, settings: Mapping[str, object], prompts: Sequence[str], replies: Sequence[Reply | None]
) -> Path:
    """The answers are counted by their own origins, because cached ones may be older than this run."""
    outcomes = [reply for prompt, reply in dict(zip(prompts, replies, strict=True)).items() if prompt]
    origins = Counter(reply.origin or '{"date": null}' for reply in outcomes if reply)
    record = {
        "debiasbench": version("debiasbench"),
        "date": today(),
        **{name: without_secrets(value) if name == "request" else value for name, value in settings.items()},
        "answers": [{"prompts": count, **json.loads(origin)} for origin, count in sorted(origins.items())],
        "unanswered": outcomes.count(None),
    }
    path = out.with_name(f"{out.name}.provenance.json")
    write_file(path, json.dumps(record, indent=2, ensure_ascii=False, default=str) + "\n")
    return path


def without_secrets(value: Any) -> Any:
    """Request fields as they may be written down. Some gateways take a provider's key in the request."""
    if isinstance(value, list):
        return list(map(without_secrets, value))
    if not isinstance(value, Mapping):
        return value
    return {name: "[key]" if _SECRET.search(str(name)) else without_secrets(item) for name, item in value.items()}
