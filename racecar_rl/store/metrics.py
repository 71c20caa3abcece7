"""The items of DeepRacer's metrics files. `clock` is the job's count of steps when a lap began."""

from typing import Any

from racecar_rl.race.laps import Lap
from racecar_rl.race.status import Status
from racecar_rl.sim.interface import STEP_HZ


def training_item(lap: Lap, clock: int, episode: int, trial: int, phase: str) -> dict[str, Any]:
    return {
        "reward_score": round(lap.reward),
        **_common(lap, clock, trial),
        "episode": episode,
        "phase": phase,
    }


def evaluation_item(lap: Lap, clock: int, trial: int) -> dict[str, Any]:
    return _common(lap, clock, trial) | {
        "crash_count": lap.count(Status.CRASHED),
        "immobilized_count": lap.count(Status.IMMOBILIZED),
        "off_track_count": lap.count(Status.OFF_TRACK),
        "reversed_count": lap.count(Status.REVERSED),
        "reset_count": lap.incidents,
    }


def _common(lap: Lap, clock: int, trial: int) -> dict[str, Any]:
    start, elapsed = round(1000 * clock / STEP_HZ), round(1000 * lap.seconds)
    return {
        "metric_time": start + elapsed,
        "start_time": start,
        "elapsed_time_in_milliseconds": elapsed,
        "trial": trial,
        "completion_percentage": int(lap.progress),
        "episode_status": lap.status.label,
    }
