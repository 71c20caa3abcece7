"""A simulator whose cars go exactly where a test says, so that times can be worked out by hand."""

import math

import numpy as np

from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.rules import Rules
from racecar_rl.race.status import Status
from racecar_rl.settings.evaluation import GridOptions, PenaltyOptions
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.sim.interface import CAR_STATE, CarSpec, Mode, Reading, Simulator
from support.tracks import square

SQUARE = square()
"""40 m round. From -5 to 5 m, x is the distance past the line; the inner lane is at y = 0.25."""


class ScriptedSimulator(Simulator):
    """A car that is told to drive takes the next pose of its script. When that runs out, it stands still."""

    max_worlds = 4096

    def __init__(self, scripts):
        self._scripts = scripts

    def load(self, name, scene):
        self._state = np.zeros((scene.worlds, len(scene.cars)), CAR_STATE)
        self._poses = [[iter(script) for script in self._scripts] for _ in range(scene.worlds)]

    def step(self, name, commands, objects):
        self.commands = commands.copy()
        placed = commands["mode"] == Mode.PLACE
        for name in ("x", "y", "yaw"):
            self._state[name][placed] = commands[name][placed]
        for world, car in np.argwhere(commands["mode"] == Mode.DRIVE).tolist():
            if pose := next(self._poses[world][car], None):
                self._state[world, car] = (*pose, 0, 0, 0, 0)
        return Reading(self._state.copy(), [{} for _ in self._scripts])

    def pause(self): ...

    def unpause(self): ...


def along(arcs, left=0.0, track=SQUARE):
    """Poses that face along a track, `left` metres from its centre line."""
    arcs = np.array(arcs, float) % track.length if track.is_loop else np.array(arcs, float)
    here, ahead = (track.points_at(arcs + offset)[:, :2] for offset in (0, 1e-6))
    yaws = np.arctan2(*(ahead - here).T[::-1])
    return [(x - left * math.sin(a), y + left * math.cos(a), a) for (x, y), a in zip(here, yaws, strict=True)]


def cruise(start, end, left=0.0, track=SQUARE):
    """Half a metre a step, from just after `start` as far as `end`."""
    return along(np.arange(start + 0.5, end + 0.01, 0.5), left, track)


def rules_with(**values):
    """Rules from the options' own names. Objects are evenly spaced, and no incident is forgiven."""
    values = {"resets": 0, "mercy": False, "random_obstacles": False, "random_bots": False} | values
    groups = {
        name: kind(**{key: values.pop(key) for key in kind.model_fields if key in values})
        for name, kind in (("objects", ObjectOptions), ("penalties", PenaltyOptions), ("grid", GridOptions))
    }
    return Rules(**groups, **values)


def scripted_env(*scripts, tracks=(SQUARE,), worlds=1, **rules):
    """One car for each script."""
    cars = [CarSpec()] * len(scripts)
    return RaceEnv(ScriptedSimulator(scripts), "test", tracks, rules_with(**rules), worlds, cars)


def play(env, limit=1000):
    """Step until no world is playing."""
    steps = []
    while env.playing and len(steps) < limit:
        steps.append(env.step(np.ones((*env.racers.shape, 2))))
    return Steps.stack(steps)


def race(*scripts, track=SQUARE, limit=1000, **rules):
    """RACER [car, step] of one episode. Rows 0 and 1 are at the start, and row 2 at the first pose."""
    env = scripted_env(*scripts, tracks=[track], **rules)
    env.reset(0, 1)
    return np.ascontiguousarray(play(env, limit).rows[:, 0].T)


def story(rows):
    """Such as "prepare 1, in_progress 3, off_track 1"."""
    runs = np.split(rows["status"], np.flatnonzero(np.diff(rows["status"])) + 1)
    return ", ".join(f"{Status(run[0]).trace_name} {len(run)}" for run in runs)


def pose(row):
    return row[["x", "y", "yaw"]].item()
