"""The studio's state: one SQLite file beside the run folders."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from racecar_rl.errors import InputError

FILE = "studio.sqlite"
FORMAT_VERSION = 1
Row = dict[str, Any]

_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value JSON_TEXT NOT NULL);
CREATE TABLE people (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    key TEXT NOT NULL UNIQUE,
    reading_key TEXT NOT NULL UNIQUE,
    code TEXT UNIQUE,
    is_locked INTEGER NOT NULL DEFAULT 0,
    is_removed INTEGER NOT NULL DEFAULT 0,
    draft JSON_TEXT
);
CREATE TABLE tracks (id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, rows JSON_TEXT NOT NULL);
CREATE TABLE races (id INTEGER PRIMARY KEY, rules JSON_TEXT NOT NULL, closes REAL);
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner INTEGER NOT NULL,
    kind TEXT NOT NULL,
    race INTEGER,
    state TEXT NOT NULL DEFAULT 'waiting',
    attempts INTEGER NOT NULL DEFAULT 0,
    label JSON_TEXT NOT NULL,
    outcome JSON_TEXT,
    task JSON_TEXT NOT NULL,
    replay JSON_TEXT
);
CREATE INDEX jobs_by_owner ON jobs (owner, kind);
CREATE INDEX jobs_by_state ON jobs (state, kind);
CREATE INDEX jobs_by_race ON jobs (race, kind);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
sqlite3.register_converter("JSON_TEXT", json.loads)


class Database:
    """One connection for all threads. It holds the file's lock, so a folder has one studio at a time."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)  # it holds everyone's keys
            self._connection = sqlite3.connect(
                path, 1, sqlite3.PARSE_DECLTYPES, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            self._connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
            if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}. Upgrade racecar_rl to open it.")
            self._connection.execute("PRAGMA journal_mode = WAL")
            if not version:
                self._connection.executescript(_SCHEMA)
        except sqlite3.Error as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise InputError(f"Another studio is using {path.parent}.") from None
            raise InputError(f"Cannot open {path}: {error}.") from error
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error

    def rows(self, statement: str, *values: Any) -> list[Row]:
        """Dictionaries and lists among the values are stored as JSON."""
        plain = [json.dumps(x, separators=(",", ":")) if isinstance(x, dict | list) else x for x in values]
        with self._lock:
            return [dict(row) for row in self._connection.execute(statement, plain)]

    def row(self, statement: str, *values: Any) -> Row | None:
        return next(iter(self.rows(statement, *values)), None)

    def value(self, statement: str, *values: Any) -> Any:
        return next(iter((self.row(statement, *values) or {}).values()), None)

    def insert(self, table: str, **row: Any) -> int:
        statement = f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        with self._lock:
            self.rows(statement, *row.values())
            return self.value("SELECT last_insert_rowid()")

    def update(self, table: str, number: int, **changes: Any) -> None:
        columns = ", ".join(f"{name} = ?" for name in changes)
        self.rows(f"UPDATE {table} SET {columns} WHERE id = ?", *changes.values(), number)

    def setting(self, name: str) -> Any:
        return self.value("SELECT value FROM settings WHERE name = ?", name)

    def set(self, name: str, value: Any) -> None:
        self.insert("settings", name=name, value=json.dumps(value))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No other thread reads or writes meanwhile. An error undoes the block's changes."""
        with self._lock, self._connection:
            self._connection.execute("BEGIN")
            yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()
