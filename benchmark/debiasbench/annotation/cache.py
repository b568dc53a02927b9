"""Replies on disk, each committed as it arrives. Prompts are stored only as a hash."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from debiasbench.annotation.answers import Reply
from debiasbench.core.errors import InputError

FORMAT_VERSION = 1
_CREATE = f"""
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, text TEXT NOT NULL, confidence REAL) WITHOUT ROWID;
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
# A table that format 1 may lack. Version 0.1 ignores it, and so can share a cache with this one.
_CREATE_ORIGINS = "CREATE TABLE IF NOT EXISTS origins (key BLOB PRIMARY KEY, origin TEXT) WITHOUT ROWID"


class Cache:
    """The replies that one model gave under one set of settings. Threads may take turns to use it."""

    def __init__(self, database: sqlite3.Connection, settings: Mapping[str, object]) -> None:
        self._database = database
        self._settings = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).digest()

    def under(self, settings: Mapping[str, object]) -> "Cache":
        return Cache(self._database, settings)

    def find(self, prompts: Iterable[str]) -> dict[str, Reply]:
        query = "SELECT text, confidence FROM replies WHERE key = ?"
        if self._database.execute("SELECT 1 FROM sqlite_master WHERE name = 'origins'").fetchone():
            query = "SELECT text, confidence, origin FROM replies LEFT JOIN origins USING (key) WHERE key = ?"
        rows = ((prompt, self._database.execute(query, [self._key(prompt)]).fetchone()) for prompt in prompts)
        return {prompt: Reply(*row) for prompt, row in rows if row}

    def store(self, prompt: str, reply: Reply) -> None:
        key = self._key(prompt)
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(_CREATE_ORIGINS)
            database.execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", [key, reply.text, reply.confidence])
            database.execute("INSERT OR IGNORE INTO origins VALUES (?, ?)", [key, reply.origin])

    def _key(self, prompt: str) -> bytes:
        return hashlib.sha256(self._settings + prompt.encode()).digest()


@contextmanager
def open_cache(path: Path, settings: Mapping[str, object]) -> Iterator[Cache]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)) as database:
            query = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
            version, tables = database.execute(query).fetchone()
            if not tables:
                database.executescript(_CREATE)
            elif version != FORMAT_VERSION:
                raise InputError(
                    f"{path} is not an annotation cache of format {FORMAT_VERSION} (its format is {version}). "
                    "Use the debiasbench that wrote it, or name another file with --cache."
                )
            database.execute("PRAGMA synchronous = NORMAL")  # with WAL, a commit survives a killed process
            yield Cache(database, settings)
    except (sqlite3.Error, FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot use {path} as the cache: {error}. Name another file with --cache.") from error
