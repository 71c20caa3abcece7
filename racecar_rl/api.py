"""The Python interface, which the commands call too. docs/python.md describes it."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from racecar_rl.console import log
from racecar_rl.errors import InputError
from racecar_rl.evaluation.race import plan_event
from racecar_rl.evaluation.results import RaceResult, TrainingResult
from racecar_rl.heartbeat import busy
from racecar_rl.policy.kinds import sensing_policy
from racecar_rl.policy.pilot import grey_frames
from racecar_rl.race.driving import Decision, Policy, ScriptedPolicy
from racecar_rl.settings.keywords import flags_of
from racecar_rl.settings.metadata import DEFAULT_METADATA, ModelMetadata, read_metadata
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.record import SETTINGS
from racecar_rl.settings.resolve import resolve_evaluation
from racecar_rl.settings.sensors import SENSOR_SHAPES, Observation, Sensor
from racecar_rl.settings.table import parse_numbers
from racecar_rl.sim.choose import open_simulator
from racecar_rl.store.access import flush_uploads, open_store
from racecar_rl.store.inputs import stored_settings
from racecar_rl.store.lookup import find_model, run_folder
from racecar_rl.store.progress_log import TABLE
from racecar_rl.store.run import Run
from racecar_rl.training import runner
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.video.recorder import Recorder


@dataclass(frozen=True)
class SavedRun:
    path: str
    """Its folder, or its s3:// address."""
    result: TrainingResult | None = None
    """Only for a run that `train` has just returned."""

    def __fspath__(self) -> str:
        return self.path

    @property
    def settings(self) -> dict[str, Any]:
        return stored_settings(Run(open_store(self.path))).model_dump(by_alias=True)

    def curves(self) -> dict[str, np.ndarray]:
        """The columns of its progress log, as pandas.DataFrame takes them."""
        store = open_store(self.path)
        rows = parse_numbers(store.get(TABLE) or b"", store.where(TABLE), ("steps", "seconds"))
        return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}


class Action(NamedTuple):
    steering_deg: float
    """Left is positive."""
    speed: float


class LoadedPolicy:
    """Drives one car."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def reset(self) -> None:
        """Before each episode, for a model that remembers its past."""
        self._policy.reset(np.ones(1, bool))

    def act(
        self, frame: np.ndarray, lidar: np.ndarray | None = None, odometry: tuple[float, float] | None = None
    ) -> Action:
        """From a frame of bytes, grey or RGB, or a stereo pair of grey ones as two channels."""
        frame, observation = np.atleast_3d(frame), {}
        if odometry is not None:
            if np.shape(odometry) != (2,) or not np.isfinite(odometry).all():
                raise InputError("The odometry should be two finite numbers: the speed and the yaw rate.")
            self._policy.read_odometry(np.array([odometry], np.float32))
        if frame.shape[2] == 3 and frame.dtype == np.uint8:
            frame = grey_frames([frame])
        for sensor in self._policy.sensors:
            reading = np.asarray(lidar if sensor is Sensor.LIDAR else frame)
            if reading.shape != (shape := SENSOR_SHAPES[sensor]):
                raise InputError(
                    f"This model needs a {sensor} reading of shape {shape}, not {reading.shape}."
                )
            observation[sensor] = reading[None]
        return Action(*self._policy.act(observation).controls[0].tolist())


def train(*, quiet: bool = False, **options: Any) -> SavedRun:
    """The options are those of `racecar train`, with `parent` for --from."""
    with _showing_progress(quiet), open_for_training(flags_of(options)) as job:
        result = runner.train(job)
    flush_uploads()
    return SavedRun(result.run, result)


def evaluate(
    *models: str | PathLike[str] | Callable[[Any], Any],
    observation: str | Sequence[str] = "camera",
    quiet: bool = False,
    **options: Any,
) -> RaceResult:
    """The options are those of `racecar evaluate`. A function is given the `observation` of one car."""
    names, functions = [], {}
    for number, model in enumerate(models):
        if not callable(model):
            names.append(os.fspath(model))
            continue
        path = options.get("model_metadata")
        metadata = read_metadata(absolute(path)) if path else DEFAULT_METADATA
        name = getattr(model, "__name__", "function").strip("<>") + "()"
        names.append(f"{name}-{number + 1}" if name in functions else name)
        functions[names[-1]] = metadata, _policy_of(model, metadata, observation)
    with _showing_progress(quiet), busy("Racing"):
        event = plan_event(options | ({"models": names} if names else {}), functions)
        with Recorder() as recorder, open_simulator(event.settings.simulator) as simulator:
            return event.run(simulator, recorder)


def load_run(name: str | PathLike[str] | None = None) -> SavedRun:
    """A folder, an s3:// address or a run's name. By default, the newest under ./runs."""
    run = Run(open_store(run_folder(None if name is None else os.fspath(name))))
    if not run.has(SETTINGS):
        raise InputError(f"{run.store.location} is not a run of racecar_rl.")
    return SavedRun(run.store.location)


def load_policy(
    model: str | PathLike[str], checkpoint: str | int = "best", model_metadata: str | Path | None = None
) -> LoadedPolicy:
    """Of any model that `evaluate` takes, if it drives from the car's sensors."""
    settings = resolve_evaluation({"checkpoint": checkpoint, "model_metadata": model_metadata}).settings
    found = find_model(os.fspath(model), settings.checkpoint, settings.model_metadata)
    return LoadedPolicy(sensing_policy(found.checkpoint.model, found.source))


def _policy_of(function: Callable[[Any], Any], metadata: ModelMetadata, kinds: str | Sequence[str]) -> Policy:
    from racecar_rl.gym.spaces import Observer, decide, of_world

    observer = Observer(kinds)
    if "state" in observer.kinds:
        raise InputError("In a race, a function sees the car's sensors, and not its state.")

    def act(readings: Observation) -> Decision:
        seen = observer.select(readings)
        worlds = len(readings[observer.sensors[0]])
        actions = [function(of_world(seen, world)) for world in range(worlds)]
        if all(isinstance(action, Action) and np.isfinite(action).all() for action in actions):
            return Decision(np.array(actions, float))
        return decide(metadata.actions, np.array(actions), worlds)

    return ScriptedPolicy(act, observer.sensors)


@contextmanager
def _showing_progress(quiet: bool) -> Iterator[None]:
    """On stderr, unless the program has handlers of its own."""
    level, handler = log.level, logging.StreamHandler()
    if not (quiet or log.hasHandlers()):
        log.addHandler(handler)
        log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
