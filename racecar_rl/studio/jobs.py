"""The work that the studio's workers do. Each kind of job is a function from a task to its outcome."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from racecar_rl.api import evaluate
from racecar_rl.cache import scratch_folder
from racecar_rl.errors import RacecarError
from racecar_rl.experiments.runs import noting, train_or_resume
from racecar_rl.exporting import Exporter
from racecar_rl.parallel.transport import Worker
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.choose import make_reward
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.local import LocalStore
from racecar_rl.store.lookup import PRETRAINED, find_model
from racecar_rl.studio import replays
from racecar_rl.studio.catalogue import first_draft
from racecar_rl.studio.heat_map import heat_map
from racecar_rl.studio.replays import Json, outline, path_of
from racecar_rl.training.job import training_rules
from racecar_rl.training.plan import plan_training

PROGRESS, STOP = "progress.json", "stop"
"""In a job's scratch folder. Files reach a worker on another machine, and outlast the server."""
SHOWN_CARS, SHOWN_STRIDE, SHOWN_SECONDS = 16, 2, 40
COMPILING_STEPS = 1_000_000
"""A shorter run gains less from compiling its reward than the compiling takes."""
Done = tuple[Json, Json | None]
"""An outcome, and perhaps a replay."""


@dataclass(frozen=True)
class Desk:
    """Where a job works. A task names folders relative to the studio's, so that the studio can move."""

    studio: Path
    scratch: Path

    def model(self, folder: str) -> str:
        return folder if folder == PRETRAINED else str(self.studio / folder)

    def setting(self, task: Json) -> dict[str, Any]:
        """The options that say where a model drives. A drawn track comes with its rows."""
        track = task["track"]
        if "rows" in task:
            np.save(track := str(self.scratch / f"{track}.npy"), task["rows"])
        return {"track": track, "race_type": task["race_type"], "car": task["car"]}

    def training(self, task: Json) -> dict[str, Any]:
        metadata = ModelMetadata(DiscreteActions(tuple(map(tuple, task["actions"]))))
        files = LocalStore(self.scratch)
        files.put("reward_function.py", task["reward"].encode())
        files.put("model_metadata.json", json.dumps(metadata.to_json()).encode())
        setting = self.setting(task)
        return {
            **setting,
            "track": [setting["track"]],  # as text, a path would be split at any comma
            "reward": files.where("reward_function.py"),
            "model_metadata": files.where("model_metadata.json"),
            "sandbox": task["sandbox"],
            "reward_processes": 1,
        }

    def without_paths(self, text: str) -> str:
        """Students need not know the teacher's folders."""
        return text.replace(f"{self.scratch}{os.sep}", "").replace(f"{self.studio}{os.sep}", "")


class Progress:
    """A training run's Monitor. Each point of the learning curve is a generation of cars to show."""

    def __init__(self, desk: Desk, track: Json) -> None:
        self._files = LocalStore(desk.scratch)
        empty: Json = {"track": track, "hz": STEP_HZ / SHOWN_STRIDE, "generations": []}
        self.replay = json.loads(earlier) if (earlier := self._files.get(PROGRESS)) else empty

    def show(self, point: Mapping[str, float], laps: Sequence[Lap]) -> None:
        cars = [
            {**path_of(lap.rows[: SHOWN_SECONDS * STEP_HZ], SHOWN_STRIDE), "has_failed": lap.incidents > 0}
            for lap in laps
        ]
        figures = {name: None if np.isnan(value) else round(value, 3) for name, value in point.items()}
        earlier = [each for each in self.replay["generations"] if each["steps"] < point["steps"]]
        self.replay["generations"] = [*earlier, {**figures, "cars": cars}]
        self._files.put(PROGRESS, json.dumps(self.replay, separators=(",", ":")).encode())

    def wants_stop(self) -> bool:
        return self._files.get(STOP) is not None


def check(desk: Desk, task: Json) -> Done:
    plan = plan_training(desk.training(task))
    trial, settings, (track,) = plan.try_reward(), plan.resolved.settings, plan.tracks
    assert trial
    notes, rules, heat = [*map(desk.without_paths, trial.notes)], training_rules(settings, [track]), None
    try:
        with contextlib.closing(make_reward(settings, [track], rules)) as reward:
            heat = heat_map(reward, track, rules, task["actions"], trial.microseconds_per_call)
    except RewardError as error:
        notes.append(
            f"There is no map, since it failed at one of the places: {desk.without_paths(str(error))}"
        )
    situations = {name: asdict(spread) for name, spread in trial.situations.items()}
    outcome = {"notes": notes, "situations": situations, "output": trial.output}
    return outcome, {"track": outline(track), "heat": heat}


def train(desk: Desk, task: Json) -> Done:
    flags = desk.training(task) | {
        "out": desk.model(task["folder"]),
        "name": Path(task["folder"]).name,
        "steps": task["steps"],
        "seed": task["seed"],
        "curve_trials": SHOWN_CARS,
        "final_video": task["has_video"],
        "compile_reward": task["steps"] >= COMPILING_STEPS,
        "best_model_metric": "racetime",
    }
    if task["seconds"]:
        flags["seconds"] = task["seconds"]
    if task["parent"]:
        flags |= {"from": desk.model(task["parent"]), "parent_checkpoint": "best"}
    progress = Progress(desk, outline(plan_training(flags).tracks[0]))
    _, result = train_or_resume(flags, progress)
    test = asdict(result.evaluation)
    return {"test": test, "steps": result.steps, "has_video": bool(result.video)}, progress.replay


def film(desk: Desk, task: Json) -> Done:
    options: Json = {"trials": 1, "resets": 2, "video": True, "names": [task["name"]]}
    evaluate(desk.model(task["folder"]), quiet=True, **desk.setting(task), **options)
    return {}, None


def race(desk: Desk, task: Json) -> Done:
    models = [*map(desk.model, task["folders"])]
    results, replay = replays.race(models, task["has_contact"], **desk.setting(task), **task["options"])
    return {"results": results}, replay


def export(desk: Desk, task: Json) -> Done:
    """Leaves one file in the scratch folder."""
    exporter = Exporter(find_model(desk.model(task["folder"]), "best"), task["format"], None, None)
    name = Path(task["folder"]).name
    if task["format"] == "car":
        exporter.write(str(desk.scratch / f"{name}.tar.gz"), shallow=False, overwrite=True)
        return {"file": f"{name}.tar.gz"}, None
    exporter.write(str(desk.scratch / name), shallow=False, overwrite=True)
    shutil.make_archive(str(desk.scratch / name), "zip", desk.scratch, name)
    shutil.rmtree(desk.scratch / name)
    return {"file": f"{name}.zip"}, None


_KINDS: dict[str, Callable[[Desk, Json], Done]] = {
    "check": check,
    "train": train,
    "film": film,
    "match": race,
    "entry": race,
    "heat": race,
    "export": export,
}


def work(worker: Worker, kind: str, desk: Desk, task: Json) -> tuple[Json, str | None]:
    """The outcome, which has an `error` if the user's input was at fault, and the replay as JSON."""
    desk.scratch.mkdir(parents=True, exist_ok=True)
    try:
        with noting([]):
            outcome, replay = _KINDS[kind](desk, task)
    except RacecarError as error:
        message = desk.without_paths(str(error))
        line = re.match(r"reward_function\.py, line (\d+)", message)
        return {"error": message, "line": line and int(line[1])}, None
    return outcome, json.dumps(replay, separators=(",", ":")) if replay else None


def warm_up(worker: Worker, trains: bool) -> None:
    """Load the libraries and kernels that its jobs will need. A trainer gives way to the pages."""
    with scratch_folder() as folder:
        task = first_draft(1) | {"sandbox": True, "folder": "run", "seed": 0, "seconds": None}
        desk = Desk(folder, folder / "scratch")
        if trains:
            with contextlib.suppress(psutil.AccessDenied):  # its priority is lower already
                psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
            work(worker, "train", desk, task | {"has_video": False})
        else:
            work(worker, "check", desk, task)
