"""Fits the built-in simulator's car to DeepRacer's URDF in Gazebo, and writes worlds/car.json.

    ./run setup gazebo
    ./run tracks download reInvent2019_track
    ./run shell python tools/fit_car.py runs/fast runs/faster

The URDF drives random manoeuvres, and then each model races it round the model's own track. Every third
episode is left out of the fit, and gives the errors that are printed. Recordings are kept in the cache, so
that a second fit with one more model drives only that model.
"""

import argparse
import hashlib
import json
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import least_squares
from torch.nn import functional

from racecar_rl.cache import cache_folder
from racecar_rl.kernels import kernel, seed_stream
from racecar_rl.policy.kinds import policy_of
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.sim.car import (
    BICYCLE,
    CORRECTED,
    MAX_SPEED,
    MAX_STEERING,
    SIGNS,
    TYRES,
    UNITS,
    correction_share,
    drive,
    model_of,
    signs_of,
)
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.gazebo.simulator import GazeboSimulator
from racecar_rl.sim.interface import CAR_STATE, COMMAND, POSE, STEP_HZ, CarSpec, Mode, Reading, Scene
from racecar_rl.store.lookup import find_model
from racecar_rl.track.load import worlds_folder
from racecar_rl.track.simapp import has_car
from racecar_rl.track.track import Track
from racecar_rl.workers.trials import play

CONSTANTS = worlds_folder() / "car.json"
MANOEUVRES, MANOEUVRE_STEPS, REPEATED, LAPS = 90, 60, 24, 12
FIELD = Track("field", np.array([[0.0, 0, 0, 20, 0, -20], [40, 0, 40, 20, 40, -20]]))
LOWEST = {"slip": 0.1, "gyration": 0.007, "understeer": 0.0} | {x: 0.001 for x in BICYCLE if "lag" in x}
"""Below the first two, the tyres are too stiff for the kernel's ticks."""
DECAY = 1.0
"""The penalty on the correction's weights."""
STEP = np.dtype([("command", COMMAND), ("state", CAR_STATE)])
"""A command, and the state after it. An episode starts with the step that places the car."""


class Recorder(GazeboSimulator):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[tuple] = []
        self.unpause()

    def step(self, name: str, commands: np.ndarray, objects: np.ndarray) -> Reading:
        reading = super().step(name, commands, objects)
        if commands[0, 0]["mode"] in (Mode.PLACE, Mode.DRIVE):
            self.steps.append((commands[0, 0].item(), reading.state[0, 0].item()))
        return reading


def recorded(name: str, drive_them: Callable[[Recorder], None]) -> list[np.ndarray]:
    """Episodes of STEP."""
    path = cache_folder() / "urdf" / f"{name}.npy"
    if not path.exists():
        with closing(Recorder()) as gazebo:
            drive_them(gazebo)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.array(gazebo.steps, STEP))
    steps = np.load(path)
    return np.split(steps, np.flatnonzero(steps["command"]["mode"] == Mode.PLACE)[1:])


def manoeuvres(count: int, nudge: float = 0.0) -> list[np.ndarray]:
    """Each has its own top speed, lock and pace of change. `nudge` moves and turns the start a little."""

    def drive_them(gazebo: Recorder) -> None:
        gazebo.load("fit", Scene((FIELD,)))
        command, nothing = np.zeros((1, 1), COMMAND), np.zeros((1, 0), POSE)
        for random in map(np.random.default_rng, range(count)):
            command["mode"], command["x"] = Mode.PLACE, 20 + nudge
            command["yaw"] = random.uniform(-math.pi, math.pi) + nudge
            gazebo.step("fit", command, nothing)
            hold, top, lock = random.choice([1.5, 4, 15]), random.uniform(1, 4.5), random.uniform(0.2, 0.7)
            for step in range(MANOEUVRE_STEPS):
                command["mode"] = Mode.DRIVE
                if step == 0 or random.random() < 1 / hold:
                    command["steering"] = np.clip(random.uniform(-lock, lock), -MAX_STEERING, MAX_STEERING)
                if step == 0 or random.random() < 1 / hold:
                    command["speed"] = min(random.uniform(0.3 * top, top), MAX_SPEED)
                gazebo.step("fit", command, nothing)

    return recorded(f"manoeuvres-{count}-{nudge}", drive_them)


def laps(name: str) -> list[np.ndarray]:
    found = find_model(name, "best")
    model, tracks = found.checkpoint.model, found.tracks()[:1]

    def drive_them(gazebo: Recorder) -> None:
        policy, rules = policy_of(model), Rules(start_advance=1 / LAPS, reverse=model.manifest.reverse)
        env = RaceEnv(gazebo, "fit", tracks, rules, 1, [CarSpec(sensors=policy.sensors)])
        trials = list(play(env, [policy], BuiltinReward("progress", tracks), LAPS))
        print(f"{name} finished {sum(trial.rows['lap_done'].any() for trial in trials)} of {LAPS} laps.")

    return recorded(f"laps-{hashlib.sha256(model.graph).hexdigest()[:16]}", drive_them)


class Windows(NamedTuple):
    starts: np.ndarray
    commands: np.ndarray
    """[window, step], from the command before the start."""
    ends: np.ndarray

    @classmethod
    def of(cls, episodes: Sequence[np.ndarray], steps: int, stride: int = 1) -> "Windows":
        parts = np.array([x[t : t + steps + 1] for x in episodes for t in range(0, len(x) - steps, stride)])
        commands = parts["command"].copy()
        for control in ("steering", "speed"):
            commands[control][commands["mode"] == Mode.PLACE] = 0
        return cls(parts["state"][:, 0].copy(), commands, parts["state"][:, -1].copy())

    def driven(self, constants: dict[str, Any]) -> np.ndarray:
        cars = self.starts.copy()
        _drive_all(cars, np.array([model_of(constants)]), NOMINAL.copy(), self.commands)
        return cars

    def moves(self) -> np.ndarray:
        """Where each window ends, as seen from its start."""
        return (_places(self.ends) - _places(self.starts)) * np.exp(-1j * self.starts["yaw"])


@kernel
def _drive_all(cars: np.ndarray, models: np.ndarray, conditions: np.ndarray, commands: np.ndarray) -> None:
    for i in range(len(cars)):
        seed_stream(conditions[0], 0, i)
        for t in range(1, commands.shape[1]):
            drive(cars[i], models[0], conditions[0], commands[i, t - 1], commands[i, t])


def _places(cars: np.ndarray) -> np.ndarray:
    return cars["x"] + 1j * cars["y"]


def _turned(cars: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.angle(np.exp(1j * (cars["yaw"] - others["yaw"])))


def fit(names: Sequence[str], constants: dict[str, Any], episodes: Sequence[np.ndarray]) -> dict[str, Any]:
    """Robust least squares on the pose after a third of a second, and after a whole one."""
    spans = {2.0: Windows.of(episodes, STEP_HZ // 3, 3), 1.0: Windows.of(episodes, STEP_HZ, 3)}

    def misses(values: np.ndarray) -> np.ndarray:
        parts = []
        for weight, windows in spans.items():
            cars = windows.driven(constants | dict(zip(names, values, strict=True)))
            off = _places(cars) - _places(windows.ends)
            parts += [weight * off.real, weight * off.imag, weight * 0.3 * _turned(cars, windows.ends)]
        return np.concatenate(parts)

    bounds = [LOWEST.get(name, -np.inf) for name in names], np.inf
    start = np.maximum([constants[name] for name in names], np.add(bounds[0], 1e-6))
    result = least_squares(
        misses, start, bounds=bounds, loss="soft_l1", f_scale=0.05, x_scale="jac", max_nfev=40
    )
    return dict(zip(names, result.x.tolist(), strict=True))


def fit_correction(constants: dict[str, Any], episodes: Sequence[np.ndarray]) -> dict[str, Any]:
    """Regression on what the tyres miss in single steps, and in their mirror images."""
    windows, model = Windows.of(episodes, 1), model_of(constants).view(np.recarray)[()]
    cars, ends = windows.driven(constants), windows.ends
    steps = zip(windows.starts.view(np.recarray), windows.commands.view(np.recarray), strict=True)
    signs = np.array([signs_of(car, model, a.speed, b.speed, b.steering) for car, (a, b) in steps])
    off = (_places(ends) - _places(cars)) * np.exp(-1j * cars["yaw"])
    misses = np.column_stack(
        [off.real, off.imag, _turned(ends, cars), *(ends[x] - cars[x] for x in CORRECTED[3:])]
    )
    scales = misses.std(axis=0)
    inputs = torch.tensor(np.vstack([signs, signs * np.repeat([1, -1], SIGNS // 2)]))
    targets = torch.tensor(np.vstack([misses, misses * (1, -1, -1, 1, -1, -1)]) / scales)
    shares = torch.tensor([[correction_share(speed)] for speed in cars["speed"]] * 2)

    torch.manual_seed(0)
    hidden = (0.5 * torch.randn(UNITS, SIGNS, dtype=torch.float64)).requires_grad_()
    output = torch.zeros(UNITS, len(CORRECTED), dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [hidden, output], max_iter=500, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        guesses = shares * functional.softsign(inputs @ hidden.T) @ output
        total = functional.huber_loss(guesses, targets, reduction="sum")
        total = (total + DECAY * (hidden.square().sum() + output.square().sum())) / len(inputs)
        total.backward()
        return total

    optimiser.step(loss)
    return {"hidden": hidden.detach().numpy(), "output": output.detach().numpy() * scales}


def fit_shake(constants: dict[str, Any], episodes: Sequence[np.ndarray]) -> float:
    """So that our shaken car strays from our smooth one as far as the URDF does."""
    windows = Windows.of(episodes, STEP_HZ)
    smooth, shake = _places(windows.driven(constants | {"shake": 0})), 0.003
    wanted = np.median(np.abs(_places(windows.ends) - smooth))
    for _ in range(4):
        shake *= wanted / np.median(np.abs(_places(windows.driven(constants | {"shake": shake})) - smooth))
    return float(shake)


def say(label: str, errors: np.ndarray) -> None:
    median, high = np.percentile(np.abs(errors), (50, 90))
    print(f"{label}: {median:.3f} m at the median and {high:.3f} m at the 90th percentile, after 1 s")


def main(models: Sequence[str]) -> None:
    if not has_car():
        raise SystemExit("DeepRacer's car is missing. `racecar tracks download reinvent_base` fetches it.")
    kinds = {"Manoeuvres": manoeuvres(MANOEUVRES), "Laps": [lap for name in models for lap in laps(name)]}
    fitted = [episode for episodes in kinds.values() for k, episode in enumerate(episodes) if k % 3]
    constants = json.loads(CONSTANTS.read_text()) | {"shake": 0.0, "output": 0.0}
    constants |= fit(TYRES, constants, fitted)
    constants |= fit(BICYCLE, constants | {"traction": 0.0}, fitted)
    constants |= fit_correction(constants, fitted)

    for kind, episodes in filter(lambda item: item[1], kinds.items()):
        windows = Windows.of(episodes[::3], STEP_HZ)
        slow = windows.commands["speed"].max(axis=1) <= 2
        for label, changes in (("our car", {}), ("its bicycle", {"traction": 0.0})):
            errors = _places(windows.driven(constants | changes)) - _places(windows.ends)
            say(f"{kind}, {label}", errors)
            if slow.any():
                say("    of those, up to 2 m/s", errors[slow])
    first, again = (
        Windows.of(x, STEP_HZ) for x in (kinds["Manoeuvres"][:REPEATED], manoeuvres(REPEATED, 1e-3))
    )
    say("Manoeuvres, the URDF itself from a start 1 mm away", first.moves() - again.moves())

    constants["shake"] = fit_shake(constants, fitted)
    lines = [f'"{name}": {np.round(value, 6).tolist()}' for name, value in constants.items()]
    CONSTANTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", help="runs whose racing laps join the manoeuvres")
    main(parser.parse_args().models)
