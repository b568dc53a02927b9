"""Public data files, pinned by URL and checksum."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from debiasbench.core.errors import InputError

MIRROR_VARIABLE = "DEBIASBENCH_DATA"


def github(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


def fetch(folder: str, name: str, url: str, sha256: str) -> Path:
    """Return the verified file: from the mirror if one is set, else from the cache or, once, from `url`."""
    mirrored = from_mirror(folder, {name: sha256})
    if mirrored:
        return mirrored

    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=(10, 60))
    cache = pooch.os_cache("debiasbench") / folder
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", name, cache, downloader=downloader))
    except (OSError, ValueError) as error:
        problem = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
        raise InputError(
            f"Could not download {folder}/{name} from {url} ({problem}). Check the connection, "
            f"or set {MIRROR_VARIABLE} to a folder that holds {folder}/{name}."
        ) from error


@dataclass(frozen=True)
class PinnedFolder:
    """Several files of one data set that lie under one URL."""

    dataset: str
    url: str
    checksums: Mapping[str, str]  # By each file's path under the URL.

    def fetch(self, path: str) -> Path:
        """Return the verified file. The mirror and the cache write each slash of its path as two underscores."""
        return fetch(self.dataset, path.replace("/", "__"), f"{self.url}/{path}", self.checksums[path])


def from_mirror(folder: str, checksums: Mapping[str, str]) -> Path | None:
    """Return the first of these files that the mirror holds, verified, or None if no mirror is set."""
    mirror = os.environ.get(MIRROR_VARIABLE)
    if not mirror:
        return None
    for name, sha256 in checksums.items():
        path = Path(mirror).expanduser() / folder / name
        if path.is_file():
            if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
                raise InputError(
                    f"{path} has the wrong checksum (expected SHA-256 {sha256}). Replace it with the "
                    f"publisher's file, or unset {MIRROR_VARIABLE} to download it."
                )
            return path
    raise InputError(
        f"{MIRROR_VARIABLE} is set to {mirror}, which lacks {folder}/{next(iter(checksums))}. "
        f"Add the file, or unset {MIRROR_VARIABLE} to download it."
    )
