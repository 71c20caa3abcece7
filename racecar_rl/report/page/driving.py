"""Traced steps, and the episodes that they make up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import convolve1d

from racecar_rl.evaluation.trace_replay import episode_starts
from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.simtrace_reader import TRACE

EPISODE = np.dtype(
    [
        ("steps", "i8"),
        *((name, "f8") for name in ("seconds", "reward", "track_len")),
        ("lap", "?"),  # the whole way round, with no incident
        ("failed", "?"),  # it had an incident
        ("raced", "?"),  # in a race, which DeepRacer scores with a reward of its own
        ("late", "?"),  # it shows how the car drives by the end
    ]
)
_ITERATION = 20
"""Episodes that DeepRacer usually drives with one policy."""
_WAITING = (Status.PREPARE, Status.PAUSE)
_SPEED_WINDOW = 5
"""Steps. DeepRacer's poses and times jitter."""
_LEAP = 0.5
"""Metres, which no car covers in its first step."""
_SHORTEST_LAP = 0.7
"""Of the centre line. Progress has been known to leap, in DeepRacer's older simulators."""


@dataclass(frozen=True, eq=False)
class Driving:
    rows: np.ndarray
    """TRACE [step], with a `tstamp` that can be trusted within an episode."""
    episodes: np.ndarray
    """EPISODE, in the same order: training from oldest to newest, and then races."""

    @classmethod
    def of(cls, training: Sequence[np.ndarray], races: Sequence[np.ndarray] = ()) -> "Driving":
        parts = [cls(np.zeros(0, TRACE), np.zeros(0, EPISODE))]
        for number, trace in enumerate([*training, *races]):
            if len(rows := trace[trace["episode_status"] != Status.PARK]):
                parts.append(_divided(rows, raced=number >= len(training)))
        episodes = np.concatenate([part.episodes for part in parts])
        judged = ~episodes["raced"] | episodes["raced"].all()
        episodes["late"][judged] = _late(episodes["steps"][judged])
        return cls(np.concatenate([part.rows for part in parts]), episodes)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.episodes["steps"]) - self.episodes["steps"]

    @cached_property
    def points(self) -> np.ndarray:
        return np.column_stack([self.rows["x"], self.rows["y"]])

    @property
    def driven(self) -> np.ndarray:
        """[step]: whether the car obeyed the policy, and was not held at the start or by a penalty."""
        return ~np.isin(self.rows["episode_status"], _WAITING)

    @property
    def incidents(self) -> np.ndarray:
        """The numbers of their rows."""
        return np.flatnonzero(np.isin(self.rows["episode_status"], INCIDENTS))

    def moves(self) -> tuple[np.ndarray, np.ndarray]:
        """The metres and seconds from each row to the next. Both are 0 where the car did not drive there."""
        drives_on = self.rows["episode_status"] == Status.IN_PROGRESS
        drives_on[self.starts + self.episodes["steps"] - 1] = False
        x, y, seconds = (np.diff(self.rows[name], append=0) * drives_on for name in ("x", "y", "tstamp"))
        return np.hypot(x, y), seconds

    def speeds(self) -> np.ndarray:
        metres, seconds = (convolve1d(each, np.ones(_SPEED_WINDOW), mode="constant") for each in self.moves())
        return metres / np.maximum(seconds, 1e-3)

    def only(self, chosen: np.ndarray) -> "Driving":
        """The episodes of a boolean mask."""
        return Driving(self.rows[np.repeat(chosen, self.episodes["steps"])], self.episodes[chosen])

    def training(self) -> "Driving":
        return self.only(~self.episodes["raced"])

    def latest(self) -> "Driving":
        """A track that was driven only early on, or only in races, keeps all its episodes."""
        return self.only(self.episodes["late"]) if self.episodes["late"].any() else self

    def fastest_lap(self) -> "Driving | None":
        if not self.episodes["lap"].any():
            return None
        seconds = np.where(self.episodes["lap"], self.episodes["seconds"], np.inf)
        return self.only(np.arange(len(seconds)) == seconds.argmin())


def _late(steps: np.ndarray) -> np.ndarray:
    """The last quarter of the driving, or up to half if that is needed to make two iterations of episodes."""
    done, to_come = np.cumsum(steps) / max(steps.sum(), 1), np.arange(len(steps))[::-1]
    return (done > 0.75) | (done > 0.5) & (to_come < 2 * _ITERATION) | (len(steps) <= _ITERATION)


def _divided(rows: np.ndarray, raced: bool) -> Driving:
    starts = episode_starts(rows)
    episodes = np.zeros(len(starts), EPISODE)
    episodes["steps"], episodes["raced"] = np.diff(starts, append=len(rows)), raced
    ends, driving = starts + episodes["steps"] - 1, Driving(rows, episodes)

    # DeepRacer now and then logs an episode's first step with the pose that ended the last episode.
    stale = starts[episodes["steps"] > 1]
    stale = stale[np.hypot(*(rows[name][stale + 1] - rows[name][stale] for name in "xy")) > _LEAP]
    for name in ("x", "y", "yaw", "progress", "closest_waypoint"):
        rows[name][stale] = rows[name][stale + 1]

    # DeepRacer's steps last longer on a busy machine, so its clock is preferred to a count of them.
    gaps = np.delete(np.diff(rows["tstamp"]), starts[1:] - 1)
    if len(gaps) == 0 or gaps.min() < 0 or not 0.2 <= np.median(gaps) * STEP_HZ <= 10:
        rows["tstamp"] = rows["steps"] / STEP_HZ
    episodes["seconds"] = rows["tstamp"][ends] - rows["tstamp"][starts] + 1 / STEP_HZ
    episodes["reward"] = np.add.reduceat(rows["reward"], starts)
    episodes["track_len"] = rows["track_len"][starts]
    episodes["failed"] = np.logical_or.reduceat(np.isin(rows["episode_status"], INCIDENTS), starts)
    is_round = (rows["progress"][starts] < 5) & (rows["progress"][ends] >= 100)
    is_far = np.add.reduceat(driving.moves()[0], starts) >= _SHORTEST_LAP * episodes["track_len"]
    # On an open road, episodes that start in different places finish after different distances.
    is_back = np.hypot(*(driving.points[ends] - driving.points[starts]).T) < 1 + episodes["track_len"] / 10
    episodes["lap"] = is_round & is_far & is_back & ~episodes["failed"]
    return driving
