"""A CSV table of numbers that grows by rows, through resumes too."""

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence

from racecar_rl.errors import InputError
from racecar_rl.settings.table import parse_numbers
from racecar_rl.store.interface import Store
from racecar_rl.store.set_aside import copy_aside


class NumberTable:
    """The stored table may be empty or damaged, or a spreadsheet may have saved it. The rows that can be read
    stay, and a file that holds anything else is set aside before it is written over."""

    def __init__(self, store: Store, key: str, order: Sequence[str], digits: int) -> None:
        """The stored rows are sorted by the columns `order`."""
        self._store = store
        self._key = key
        self._digits = digits
        self._columns: list[str] = []
        self._lines: list[str] = []
        self.earlier: list[dict[str, float]] = []
        """The stored rows, which the new ones will follow."""
        data = store.get(key) or b""
        with contextlib.suppress(InputError):
            self.earlier = parse_numbers(data, store.where(key), order)
        self._stored_columns = list(self.earlier[0]) if self.earlier else []
        if data != self._encode(self._stored_columns, self._lines_of(self.earlier, self._stored_columns)):
            copy_aside(store, key)

    def add(self, row: Mapping[str, float]) -> None:
        """The first new row decides the columns."""
        if not self._columns:
            self._columns = list(row)
            self._lines = self._lines_of(self.earlier, self._columns)
            if not set(self._stored_columns) <= set(row):
                copy_aside(self._store, self._key)
        self._lines += self._lines_of([row], self._columns)

    def flush(self) -> None:
        if self._columns:
            self._store.put(self._key, self._encode(self._columns, self._lines))

    def _lines_of(self, rows: Iterable[Mapping[str, float]], columns: Sequence[str]) -> list[str]:
        return [",".join(f"{row.get(name, math.nan):.{self._digits}g}" for name in columns) for row in rows]

    @staticmethod
    def _encode(columns: Sequence[str], lines: Sequence[str]) -> bytes:
        return "\n".join([",".join(columns), *lines, ""]).encode()
