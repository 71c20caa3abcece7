"""A run's totals over time, as tables of numbers and as TensorBoard's events.

A Store cannot append, so each file is written whole. Rows get rarer as a run gets longer.
"""

import contextlib
import math
import struct
from collections.abc import Mapping, Sequence

from tensorboard.compat.proto.event_pb2 import Event

from racecar_rl.errors import InputError
from racecar_rl.policy.bundle import masked_crc
from racecar_rl.settings.table import parse_numbers
from racecar_rl.store.interface import Store
from racecar_rl.store.set_aside import copy_aside

TABLE = "metrics/progress.csv"
CURVE = "metrics/learning_curve.csv"
EVENTS = "tensorboard/events.out.tfevents.racecar_rl"
_TAGS = {
    "episode_reward": "rollout/ep_rew_mean",
    "episode_steps": "rollout/ep_len_mean",
    "mean_progress": "rollout/progress",
    "laps_completed": "rollout/laps_completed",
    "best_lap_seconds": "rollout/best_lap_seconds",
    "steps_per_second": "time/fps",
    "seconds": "time/elapsed",
    "episodes": "time/episodes",
}
"""Stable-Baselines3's names where it has them."""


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


class ProgressLog:
    def __init__(self, store: Store, steps: int) -> None:
        """Keeps the stored rows up to `steps`, where a resumed run goes on."""
        self._store = store
        self._events = bytearray(_record(Event(file_version="brain.Event:2")))
        self._table = NumberTable(store, TABLE, ("steps", "seconds"), digits=12)
        self._table.earlier = [row for row in self._table.earlier if row["steps"] <= steps]
        for row in self._table.earlier:
            self._add_event(row)

    def add(self, row: dict[str, float]) -> None:
        self._table.add(row)
        self._table.flush()
        self._add_event(row)
        self._store.put(EVENTS, bytes(self._events))

    def _add_event(self, row: dict[str, float]) -> None:
        event = Event(step=int(row["steps"]), wall_time=row.get("wall_clock", 0.0))
        for name, value in row.items():
            if name not in ("steps", "wall_clock") and math.isfinite(value):
                tag = (
                    f"time_share/{name.removesuffix('_share')}"
                    if name.endswith("_share")
                    else f"train/{name}"
                )
                event.summary.value.add(tag=_TAGS.get(name, tag), simple_value=value)
        self._events += _record(event)


def _record(event: Event) -> bytes:
    """A TFRecord. TensorBoard's own writer takes a fifth of a run's start-up to import."""
    data = event.SerializeToString()
    length = struct.pack("<Q", len(data))
    return b"".join(part + struct.pack("<I", masked_crc(part)) for part in (length, data))
