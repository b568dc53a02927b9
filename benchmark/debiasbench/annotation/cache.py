"""Replies in an SQLite file, each committed as it arrives. Prompts are stored only as a hash."""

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
# A cache may lack this table, which is added on the first write. Version 0.1 ignores it, and so can share the file.
_CREATE_ORIGINS = "CREATE TABLE IF NOT EXISTS origins (key BLOB PRIMARY KEY, origin TEXT) WITHOUT ROWID"


class ReplyCache:
    """The replies that one model gave under one set of settings. Threads may take turns to use it."""

    def __init__(self, database: sqlite3.Connection, settings: Mapping[str, object]) -> None:
        self._database = database
        self._settings_hash = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).digest()

    def with_settings(self, settings: Mapping[str, object]) -> "ReplyCache":
        """Return the replies that the same file holds under other settings."""
        return ReplyCache(self._database, settings)

    def find(self, prompts: Iterable[str]) -> dict[str, Reply]:
        """Return the reply to each of the prompts that has one."""
        query = "SELECT text, confidence FROM replies WHERE key = ?"
        if self._database.execute("SELECT 1 FROM sqlite_master WHERE name = 'origins'").fetchone():
            query = "SELECT text, confidence, origin FROM replies LEFT JOIN origins USING (key) WHERE key = ?"
        found = {}
        for prompt in prompts:
            row = self._database.execute(query, [self._key(prompt)]).fetchone()
            if row:
                found[prompt] = Reply(*row)
        return found

    def store(self, prompt: str, reply: Reply) -> None:
        """Commit a reply, unless another run has stored one for this prompt."""
        key = self._key(prompt)
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(_CREATE_ORIGINS)
            database.execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", [key, reply.text, reply.confidence])
            database.execute("INSERT OR IGNORE INTO origins VALUES (?, ?)", [key, reply.origin])

    def _key(self, prompt: str) -> bytes:
        return hashlib.sha256(self._settings_hash + prompt.encode()).digest()


@contextmanager
def open_cache(path: Path, settings: Mapping[str, object]) -> Iterator[ReplyCache]:
    """Open a cache, creating it if need be. The database's errors within the block become one message."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)) as database:
            query = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
            version, n_tables = database.execute(query).fetchone()
            if not n_tables:
                database.executescript(_CREATE)
            elif version != FORMAT_VERSION:
                raise InputError(
                    f"{path} is not an annotation cache of format {FORMAT_VERSION} (its format is {version}). "
                    "Use the debiasbench that wrote it, or name another file with --cache."
                )
            database.execute("PRAGMA synchronous = NORMAL")  # With WAL, a commit then survives a killed process.
            yield ReplyCache(database, settings)
    except (sqlite3.Error, FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot use {path} as the cache: {error}. Name another file with --cache.") from error
