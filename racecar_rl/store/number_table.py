"""A CSV table of numbers that grows by rows, through resumes too."""

import contextlib
import math
from collections.abc import Mapping, Sequence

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
        self.earlier: list[dict[str, float]] = []
        """The stored rows, which the new ones will follow."""
        data = store.get(key) or b""
        with contextlib.suppress(InputError):
            self.earlier = parse_numbers(data, store.where(key), order)
        self._columns = list(self.earlier[0]) if self.earlier else []
        self._lines: list[str] = []
        if data != self._encode([*map(self._line, self.earlier)]):
            copy_aside(store, key)

    def add(self, row: Mapping[str, float]) -> None:
        """A new column is NaN in the rows before."""
        self._lines = self._lines or [*map(self._line, self.earlier)]
        if new := [name for name in row if name not in self._columns]:
            self._columns += new
            self._lines = [line + ",nan" * len(new) for line in self._lines]
        self._lines.append(self._line(row))

    def flush(self) -> None:
        if self._lines:
            self._store.put(self._key, self._encode(self._lines))

    def _line(self, row: Mapping[str, float]) -> str:
        return ",".join(f"{row.get(name, math.nan):.{self._digits}g}" for name in self._columns)

    def _encode(self, lines: Sequence[str]) -> bytes:
        return "\n".join([",".join(self._columns), *lines, ""]).encode()
