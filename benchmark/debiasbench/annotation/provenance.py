"""The record of how a table was annotated, which is written beside it."""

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
_UNKNOWN_ORIGIN = '{"date": null}'  # An old cache may hold none.


def write_provenance(
    out: Path, settings: Mapping[str, object], prompts: Sequence[str], replies: Sequence[Reply | None]
) -> Path:
    """Write the record of the table `out`, and return its path.

    The answers are counted by their own origins, because cached ones may be older than this run.
    """
    by_prompt = dict(zip(prompts, replies, strict=True))
    by_prompt.pop("", None)  # Rows without text were not asked.
    origins = Counter(reply.origin or _UNKNOWN_ORIGIN for reply in by_prompt.values() if reply)

    record = {"debiasbench": version("debiasbench"), "date": today(), **settings}
    if "request" in record:
        record["request"] = without_secrets(record["request"])
    record["answers"] = [{"prompts": count, **json.loads(origin)} for origin, count in sorted(origins.items())]
    record["unanswered"] = len(by_prompt) - origins.total()

    path = out.with_name(f"{out.name}.provenance.json")
    write_file(path, json.dumps(record, indent=2, ensure_ascii=False, default=str) + "\n")
    return path


def without_secrets(value: Any) -> Any:
    """Return a request's fields as they may be written down. Some gateways take a provider's key in the request."""
    if isinstance(value, list):
        return list(map(without_secrets, value))
    if not isinstance(value, Mapping):
        return value
    return {name: "[key]" if _SECRET.search(str(name)) else without_secrets(item) for name, item in value.items()}
