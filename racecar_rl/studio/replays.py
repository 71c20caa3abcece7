"""Races between models, and driving as the numbers from which a browser draws it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from racecar_rl.evaluation.conditions import choose_conditions
from racecar_rl.evaluation.entrants import enter
from racecar_rl.evaluation.results import LapResult, LapSummary
from racecar_rl.evaluation.trials import Trial, play
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import split_laps
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.settings.resolve import resolve_evaluation
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import STEP_HZ, CarSpec
from racecar_rl.track.track import Track

Json = dict[str, Any]

SLOWEST_PACE, LAP_ALLOWANCE_SECONDS = 0.4, 60
"""A race ends once a car at this many m/s would be home, with this much for each lap's penalties."""


def outline(track: Track, points: int = 400) -> Json:
    """In metres."""
    rows = np.hstack([track.centre, track.abreast])
    if len(rows) > points:
        rows = track.points_at(np.linspace(0, track.length, points))
    lines = {
        name: rows[:, k : k + 2].round(2).tolist() for name, k in (("centre", 0), ("inner", 2), ("outer", 4))
    }
    return {
        "length": round(track.length, 2),
        "width": round(track.width, 2),
        "is_loop": track.is_loop,
        **lines,
    }


def path_of(poses: np.ndarray, stride: int = 1) -> Json:
    """Of RACER or OBJECT [step]: centimetres, and hundredths of a radian."""
    poses = np.concatenate([poses[:-1:stride], poses[-1:]])
    columns = {"x": poses["x"], "y": poses["y"], "yaw": np.unwrap(poses["yaw"])}
    return {name: (100 * values).round().astype(int).tolist() for name, values in columns.items()}


def objects_of(objects: np.ndarray) -> list[Json]:
    """Of OBJECT [step, object]."""
    return [
        {
            "size": [2 * poses[0]["half_length"], 2 * poses[0]["half_width"]],
            **path_of(poses if poses[0]["is_bot"] else poses[:1]),
        }
        for poses in objects.T
    ]


def race(models: Sequence[str], has_contact: bool, **options: Any) -> tuple[list[Json], Json]:
    """Each model's result, and the replay. Without contact, each drives the same race alone."""
    grids = [models] if has_contact else [[model] for model in models]
    driven = [_drive(grid, options) for grid in grids]
    cars = [trial.rows[:, car] for _, trial in driven for car in range(trial.rows.shape[1])]
    track, first = driven[0]
    replay = {
        "track": outline(track),
        "hz": STEP_HZ,
        "laps": options["trials"],
        "cars": [_car(rows) for rows in cars],
        "objects": objects_of(first.objects),
    }
    return [_result(rows, options["trials"]) for rows in cars], replay


def _drive(models: Sequence[str], options: dict[str, Any]) -> tuple[Track, Trial]:
    settings = resolve_evaluation({**options, "models": list(models), "continuous": True}).settings
    entrants = [enter(settings, index, (), {}) for index in range(len(models))]
    conditions = choose_conditions(settings.model_copy(update={"reverse": False}), entrants)
    tracks = [conditions.track]
    seconds = settings.trials * (conditions.track.length / SLOWEST_PACE + LAP_ALLOWANCE_SECONDS)
    rules = replace(conditions.rules, max_steps=round(seconds * STEP_HZ))
    cars = [CarSpec(conditions.car, entrant.policy.sensors) for entrant in entrants]
    env = RaceEnv(BuiltinSimulator(), "race", tracks, rules, 1, cars)
    with env.simulator.running():
        (trial,) = play(env, [each.policy for each in entrants], BuiltinReward("progress", tracks), 1)
    return conditions.track, trial


def _car(rows: np.ndarray) -> Json:
    """`covered` is in ten-thousandths of a lap."""
    rows = rows[rows["status"] != Status.PARK]
    covered = 10_000 * rows["lap"] + 100 * rows["progress"]
    return {
        **path_of(rows),
        "covered": covered.round().astype(int).tolist(),
        "paused": np.flatnonzero(np.isin(rows["status"], (*INCIDENTS, Status.PAUSE))).tolist(),
    }


def _result(rows: np.ndarray, wanted: int) -> Json:
    laps = [LapResult.of(lap, number + 1) for number, lap in enumerate(split_laps(rows)) if lap.steps]
    return {
        **asdict(LapSummary.of(laps)),
        "trials": wanted,
        "covered": sum(lap.progress for lap in laps) / 100,
        "laps": [lap.seconds for lap in laps if lap.complete],
    }
