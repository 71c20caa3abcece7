"""Fits the built-in simulator's car to DeepRacer's URDF in Gazebo, and writes worlds/car.json.

    ./run setup gazebo
    ./run tracks download reInvent2019_track
    ./run shell python tools/fit_car.py runs/fast runs/faster

The URDF drives random manoeuvres, and then each model races it round reInvent2019_track. Every third
episode is left out of the fit, and gives the errors that are printed. Recordings are kept in the cache, so
that a second fit with one more model drives only that model.
"""

import argparse
import hashlib
import itertools
import json
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import least_squares, nnls
from torch.nn import functional

from racecar_rl.cache import cache_folder
from racecar_rl.evaluation.trials import play
from racecar_rl.kernels import kernel, seed_stream
from racecar_rl.policy.kinds import policy_of
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import split_laps
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.race.status import Status
from racecar_rl.sim.car import (
    BICYCLE,
    CORRECTED,
    MAX_SPEED,
    MAX_STEERING,
    NOSE,
    SIGNS,
    TYRES,
    UNITS,
    correction_share,
    drive,
    model_of,
    roughness,
    signs_of,
)
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.gazebo.simulator import GazeboSimulator
from racecar_rl.sim.interface import CAR_STATE, COMMAND, POSE, STEP_HZ, CarSpec, Mode, Reading, Scene
from racecar_rl.store.lookup import find_model
from racecar_rl.store.simtrace_reader import read_simtrace
from racecar_rl.track.load import load_track, worlds_folder
from racecar_rl.track.simapp import has_car
from racecar_rl.track.track import Track

CONSTANTS = worlds_folder() / "car.json"
MANOEUVRES, MANOEUVRE_STEPS, REPEATED, TRIALS = 90, 60, 24, 18
TRACK = "reInvent2019_track"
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


def bends(name: str, speeds: Sequence[float], angles: Sequence[float]) -> list[np.ndarray]:
    """Bends that are entered at speed and held until the car has settled or spun, and then let go."""

    def drive_them(gazebo: Recorder) -> None:
        gazebo.load("fit", Scene((FIELD,)))
        command, nothing = np.zeros((1, 1), COMMAND), np.zeros((1, 0), POSE)
        for number, (speed, degrees, side) in enumerate(itertools.product(speeds, angles, (1, -1))):
            command["mode"], command["x"], command["yaw"], command["speed"] = Mode.PLACE, 20, number, speed
            for angle in [0] * 10 + [side * degrees] * 35 + [0] * 10:
                command["steering"] = math.radians(angle)
                gazebo.step("fit", command, nothing)
                command["mode"] = Mode.DRIVE

    return recorded(name, drive_them)


def laps(name: str) -> list[np.ndarray]:
    model, tracks = find_model(name, "best").checkpoint.model, [load_track(TRACK)]

    def drive_them(gazebo: Recorder) -> None:
        policy = policy_of(model)
        rules = Rules(laps=2, start_advance=1 / TRIALS, reverse=model.manifest.reverse)
        env = RaceEnv(gazebo, "fit", tracks, rules, 1, [CarSpec(sensors=policy.sensors)])
        trials = list(play(env, [policy], BuiltinReward("progress", tracks), TRIALS))
        begun = [lap for trial in trials for lap in split_laps(trial.rows[:, 0])]
        times = [lap.seconds for lap in begun if lap.complete]
        print(
            f"{name} finished {len(times)} of {len(begun)} laps, the best in {min(times, default=0):.2f} s."
        )

    return recorded(f"laps-{hashlib.sha256(model.graph).hexdigest()[:16]}", drive_them)


def repeated(commands: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The URDF under each episode's COMMAND, from rest in an open field."""

    def drive_them(gazebo: Recorder) -> None:
        gazebo.load("fit", Scene((FIELD,)))
        for command in np.concatenate(commands):
            command["x"], command["y"] = 20, 0
            gazebo.step("fit", np.array([[command]]), np.zeros((1, 0), POSE))

    return recorded(f"repeated-{hashlib.sha256(np.concatenate(commands)).hexdigest()[:16]}", drive_them)


def trace_errors(path: Path) -> np.ndarray:
    """Of the URDF, against the first episode of one of DeepRacer's traces, up to its first incident."""
    trace = read_simtrace(path)
    trace = trace[1:][: np.argmax(np.append(trace["episode_status"][1:] != Status.IN_PROGRESS, True))]
    steps, yaw = np.zeros(len(trace), STEP), np.radians(trace["yaw"])
    command, state = steps["command"], steps["state"]
    state["x"], state["y"], state["yaw"] = (
        trace["x"] - NOSE * np.cos(yaw),
        trace["y"] - NOSE * np.sin(yaw),
        yaw,
    )
    command["mode"], command["mode"][0], command["yaw"] = Mode.DRIVE, Mode.PLACE, yaw[0]
    command["steering"][1:], command["speed"][1:] = np.radians(trace["steer"][:-1]), trace["throttle"][:-1]
    return Windows.of(repeated([command.copy()]), STEP_HZ).moves() - Windows.of([steps], STEP_HZ).moves()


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


def step_misses(windows: Windows, cars: np.ndarray) -> np.ndarray:
    """[window, CORRECTED]: what must be added to `cars` to give the URDF's."""
    ends = windows.ends
    off = (_places(ends) - _places(cars)) * np.exp(-1j * cars["yaw"])
    return np.column_stack(
        [off.real, off.imag, _turned(ends, cars), *(ends[x] - cars[x] for x in CORRECTED[3:])]
    )


def fit_shake(cars: np.ndarray, misses: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The misses taken as noise: its constants, and its deviation in each step."""
    rough = np.array([roughness(car["speed"], car["yaw_rate"]) for car in cars])
    shape = np.array([nnls(rough, np.abs(column))[0] for column in misses.T])
    moving = rough[:, 0] > 0.5
    standard = misses[moving] / (rough[moving] @ shape.T)
    shake = shape * standard.std(axis=0)[:, None]
    constants = {"shake": shake, "shake_mixing": np.linalg.cholesky(np.corrcoef(standard.T))}
    return constants, np.maximum(rough, (0.5, 0)) @ shake.T


def fit_correction(constants: dict[str, Any], episodes: Sequence[np.ndarray]) -> dict[str, Any]:
    """Regression on what the tyres miss in single steps, and in their mirror images."""
    windows, model = Windows.of(episodes, 1), model_of(constants).view(np.recarray)[()]
    cars = windows.driven(constants)
    steps = zip(windows.starts.view(np.recarray), windows.commands.view(np.recarray), strict=True)
    signs = np.array([signs_of(car, model, a.speed, b.speed, b.steering) for car, (a, b) in steps])
    misses = step_misses(windows, cars)
    scales = misses.std(axis=0)
    inputs = torch.tensor(np.vstack([signs, signs * np.repeat([1, -1], SIGNS // 2)])).float()
    targets = torch.tensor(np.vstack([misses, misses * (1, -1, -1, 1, -1, -1)]) / scales).float()
    shares = torch.tensor([[correction_share(speed)] for speed in cars["speed"]] * 2).float()
    trust = torch.tensor(scales / fit_shake(cars, misses)[1]).repeat(2, 1).float()

    torch.manual_seed(0)
    hidden = (0.5 * torch.randn(UNITS, SIGNS)).requires_grad_()
    output = torch.zeros(UNITS, len(CORRECTED), requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [hidden, output], max_iter=1500, tolerance_change=0, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        guesses = shares * functional.softsign(inputs @ hidden.T) @ output
        total = ((guesses - targets) * trust).square().sum() / 2
        total = (total + DECAY * (hidden.square().sum() + output.square().sum())) / len(inputs)
        total.backward()
        return total

    optimiser.step(loss)
    return {"hidden": hidden.detach().double().numpy(), "output": output.detach().numpy() * scales}


def calibrated(constants: dict[str, Any], episodes: Sequence[np.ndarray]) -> np.ndarray:
    """The shake with which our car strays from its smooth self in 1 s as far as the URDF does."""
    windows, shake = Windows.of(episodes, STEP_HZ), constants["shake"]
    smooth = _places(windows.driven(constants | {"shake": 0}))
    wanted = np.abs(_places(windows.ends) - smooth).mean()
    for _ in range(3):
        shake = shake * wanted / np.abs(_places(windows.driven(constants | {"shake": shake})) - smooth).mean()
    return shake


def say(label: str, errors: np.ndarray) -> None:
    median, high = np.percentile(np.abs(errors), (50, 90))
    print(f"{label}: {median:.3f} m at the median and {high:.3f} m at the 90th percentile, after 1 s")


def main(models: Sequence[str], trace: Path | None) -> None:
    if not has_car():
        raise SystemExit("DeepRacer's car is missing. `racecar tracks download reinvent_base` fetches it.")
    kinds = {
        "Manoeuvres": manoeuvres(MANOEUVRES),
        "Held bends": bends("limits", (2.0, 2.5, 3.0, 4.0), (10, 15, 20, 25, 30)),
        "Spins": bends("spins", [MAX_SPEED] * 8, (25, 30, 30)),
        "Laps": [lap for name in models for lap in laps(name)],
    }
    fitted = [episode for episodes in kinds.values() for k, episode in enumerate(episodes) if k % 3]
    constants = json.loads(CONSTANTS.read_text()) | {"shake": 0.0, "output": 0.0}
    constants |= fit(TYRES, constants, fitted)
    constants |= fit(
        BICYCLE, constants | {"traction": 0.0}, [x for x in fitted if np.abs(x["state"]["slide"]).max() < 0.7]
    )
    constants |= fit_correction(constants, fitted)
    steps = Windows.of(fitted, 1)
    shake, _ = fit_shake(cars := steps.driven(constants), step_misses(steps, cars))
    shake["shake"] = calibrated(constants | shake, fitted)

    for kind, episodes in filter(lambda item: item[1], kinds.items()):
        windows = Windows.of(episodes[::3], STEP_HZ)
        slow = windows.commands["speed"].max(axis=1) <= 2
        smooth = _places(windows.driven(constants))
        say(f"{kind}, our car", smooth - _places(windows.ends))
        if slow.any():
            say("    up to 2 m/s", (smooth - _places(windows.ends))[slow])
        say("    from its own shaken self", smooth - _places(windows.driven(constants | shake)))
        say("    its bicycle", _places(windows.driven(constants | {"traction": 0.0})) - _places(windows.ends))
    first, again = (
        Windows.of(x, STEP_HZ) for x in (kinds["Manoeuvres"][:REPEATED], manoeuvres(REPEATED, 1e-3))
    )
    say("Manoeuvres, the URDF itself from a start 1 mm away", first.moves() - again.moves())
    if driven := kinds["Laps"][-6:]:
        first, again = (
            Windows.of(x, STEP_HZ) for x in (driven, repeated([lap["command"] for lap in driven]))
        )
        say("Laps, the URDF itself under the same commands", first.moves() - again.moves())
    if trace:
        say(f"{trace}, the URDF", trace_errors(trace))

    constants |= shake
    for angle in (25, 30):
        held = [
            x[:45] for x in kinds["Spins"] if round(abs(math.degrees(x["command"]["steering"][44]))) == angle
        ]
        windows = Windows.of(held * 10, 44)
        theirs, ours = (np.mean(cars["speed"] < 2) for cars in (windows.ends, windows.driven(constants)))
        print(
            f"At top speed and {angle} degrees, the URDF spins in {theirs:.0%} of bends, ours in {ours:.0%}"
        )
    lines = [f'"{name}": {np.round(value, 6).tolist()}' for name, value in constants.items()]
    CONSTANTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", help="runs whose racing laps join the manoeuvres")
    parser.add_argument("--trace", type=Path, help="a simtrace of DeepRacer's, to hold the URDF against")
    main(**vars(parser.parse_args()))
