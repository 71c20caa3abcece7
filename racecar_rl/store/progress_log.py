"""A run's totals over time, as a CSV table and as TensorBoard's events.

A Store cannot append, so each file is written whole. Rows get rarer as a run gets longer.
"""

import io
import math

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from racecar_rl.store.interface import Store
from racecar_rl.store.number_table import NumberTable

TABLE = "metrics/progress.csv"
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


class ProgressLog:
    def __init__(self, store: Store, steps: int) -> None:
        """Keeps the stored rows up to `steps`, where a resumed run goes on."""
        self._store = store
        self._events = io.BytesIO()
        self._records = RecordWriter(self._events)
        self._records.write(Event(file_version="brain.Event:2").SerializeToString())
        self._table = NumberTable(store, TABLE, ("steps", "seconds"), digits=12)
        self._table.earlier = [row for row in self._table.earlier if row["steps"] <= steps]
        for row in self._table.earlier:
            self._add_event(row)

    def add(self, row: dict[str, float]) -> None:
        self._table.add(row)
        self._table.flush()
        self._add_event(row)
        self._store.put(EVENTS, self._events.getvalue())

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
        self._records.write(event.SerializeToString())
