"""Plays whole episodes with fixed policies, many at a time, and turns them into the frames of a video."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from racecar_rl.race.driving import Policy, run_policies
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.laps import split_laps
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rivals import seen_by
from racecar_rl.race.state import Phase, join
from racecar_rl.race.status import Status
from racecar_rl.settings.sensors import Observation, Sensor
from racecar_rl.sim.interface import POSE, STEP_HZ
from racecar_rl.video.frame import CAR_ON_FILM, Frame

SCORED_AT_ONCE = 256
"""Steps. Finished worlds' rows are dropped after scoring, so one long trial costs little memory."""
FILMED_TRIALS = 100
"""Only the first trials are filmed, since a video's frames wait in memory."""


class Trial(NamedTuple):
    rows: np.ndarray
    """RACER [step, car]."""
    objects: np.ndarray
    """OBJECT [step, object]."""
    views: list[tuple[bytes, ...]]
    """For each step, each car's camera frame as a PNG, if the trial was filmed."""


def play(
    env: RaceEnv, policies: Sequence[Policy], reward: Reward, count: int, filmed: bool = False
) -> Iterator[Trial]:
    """Trials 0 to count - 1, in order."""
    for first in range(0, count, len(env.worlds)):
        worlds = min(len(env.worlds), count - first)
        env.reset(first, worlds)
        driving = run_policies(env, *policies)
        parts: list[list[Steps]] = [[] for _ in range(worlds)]
        views: list[list[tuple[bytes, ...]]] = [[] for _ in range(worlds)]
        while env.playing:
            taken: list[Steps] = []
            for seen, step in islice(driving, SCORED_AT_ONCE):
                taken.append(step)
                shown = np.flatnonzero(step.rows["status"][:, 0] != Status.IDLE).tolist() if filmed else []
                for world in shown:
                    if first + world < FILMED_TRIALS:
                        views[world].append(tuple(_driver_view(observation, world) for observation in seen))
            steps = Steps.stack(taken)
            cars = 1 if env.rules.has_learner else None  # the others' rewards would mean nothing
            scored = seen_by(env.courses, steps) if cars else steps
            steps.rows["reward"][..., :cars] = reward(scored, "evaluation")
            played = steps.rows["status"][..., 0] != Status.IDLE
            for world in np.flatnonzero(played.any(axis=0)).tolist():
                parts[world].append(Steps(*(array[played[:, world], world] for array in steps)))
        for world in range(worlds):
            rows, objects = zip(*parts[world], strict=True)
            yield Trial(join(rows), join(objects), views[world])


def png_of(frame: np.ndarray) -> bytes:
    """Of the first camera in a grey frame [row, column, camera]."""
    import cv2

    return cv2.imencode(".png", frame[..., 0])[1].tobytes()


def _driver_view(observation: Observation, world: int) -> bytes:
    images = observation.get(Sensor.CAMERA, observation.get(Sensor.STEREO))
    return b"" if images is None else png_of(images[world])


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
