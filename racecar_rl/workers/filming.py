"""From trials to the frames of a video."""

from collections.abc import Sequence

import numpy as np

from racecar_rl.race.laps import split_laps
from racecar_rl.race.state import Phase
from racecar_rl.race.status import Status
from racecar_rl.sim.interface import POSE, STEP_HZ
from racecar_rl.video.frame import CAR_ON_FILM, Frame
from racecar_rl.workers.trials import Trial

TITLES = {
    "TIME_TRIAL": "Time trial",
    "OBJECT_AVOIDANCE": "Object avoidance",
    "HEAD_TO_BOT": "Head-to-bot",
    "HEAD_TO_MODEL": "Head-to-head",
    "F1": "F1",
}


def frames_of(trials: Sequence[Trial]) -> list[Frame]:
    """One frame for each step. Times, resets and the best lap carry on from one trial to the next."""
    frames: list[Frame] = []
    for number, trial in enumerate(trials):
        cars = _cars(trial.rows, frames[-1].cars if frames else None)
        cars["lap"] += number
        objects = np.zeros(trial.objects.shape, POSE)
        for name in ("x", "y", "yaw"):
            objects[name] = trial.objects[name]
        frames += [Frame(cars[t], objects[t], views, cut=t == 0) for t, views in enumerate(trial.views)]
    return frames


def _cars(rows: np.ndarray, before: np.ndarray | None) -> np.ndarray:
    """CAR_ON_FILM [step, car]."""
    cars = np.zeros(rows.shape, CAR_ON_FILM)
    for name in ("x", "y", "yaw", "progress", "resets", "status"):
        cars[name] = rows[name]
    cars["speed"], cars["steering"] = rows["measured_speed"], rows["measured_steering"]
    cars["lap"], cars["penalty_left"] = rows["lap"] + 1, rows["pause_steps"] / STEP_HZ
    cars["penalty_left"][(rows["phase"] == Phase.PAUSE) & (rows["pause_steps"] == 0)] = 1 / STEP_HZ
    cars["time"] = np.cumsum(rows["status"] != Status.PARK, axis=0) / STEP_HZ

    # Of cars that have finished, and so have come equally far, the quicker leads.
    order = np.lexsort((cars["time"], -(rows["lap"] + rows["progress"] / 100)), axis=1)
    cars["position"] = order.argsort(axis=1) + 1

    cars["best_lap"] = np.nan if before is None else before["best_lap"]
    for car, best in enumerate(cars["best_lap"].T):
        start = 0
        for lap in split_laps(rows[:, car]):
            if lap.complete:
                best[start + lap.steps - 1 :] = np.fmin(best[start], lap.seconds)
            start += len(lap.rows)
    if before is not None:
        cars["time"] += before["time"]
        cars["resets"] += before["resets"]
    return cars
