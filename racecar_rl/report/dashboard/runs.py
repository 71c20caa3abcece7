"""What is known of a run, and whether it is still training. A run is read again only when it changes."""

import contextlib
import functools
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from racecar_rl.algorithms.registry import traits_of
from racecar_rl.errors import InputError
from racecar_rl.report.curves import Curves, read_curves
from racecar_rl.report.dashboard.folder import Folder
from racecar_rl.report.run_settings import read_settings
from racecar_rl.report.saved_model import SavedModel, read_saved_model
from racecar_rl.settings.record import METADATA, SETTINGS
from racecar_rl.state_dict import part
from racecar_rl.store.inputs import stored_settings
from racecar_rl.store.local import is_being_written
from racecar_rl.store.progress_log import CURVE, TABLE
from racecar_rl.store.run import BEST_MODEL_TEST, FINISHED, Run
from racecar_rl.training.schedule import Schedule

State = Literal["training", "finished", "stopped", "damaged", "imported"]

QUIET_SECONDS, QUIET_SHARE = 20.0, 0.03
"""A trainer in another container or on another machine shows no lock here. It counts as alive until it has
written nothing for this long, or for this share of its time so far."""
SPARK_POINTS = 30
_METRICS = ("metrics", "metrics/TrainingMetrics.json", "TrainingMetrics.json")
_WATCHED = ("", SETTINGS, TABLE, CURVE, BEST_MODEL_TEST, "model", *_METRICS)


@dataclass(frozen=True)
class RunRecord:
    folder: Folder
    settings: dict[str, str]
    curves: Curves
    saved: SavedModel
    problems: list[str]
    changed: float
    ending: State | None
    """None while nothing in the folder says that training is over."""

    def state(self) -> State:
        if self.problems:
            return "damaged"
        if is_being_written(self.folder):
            return "training"
        is_recent = time.time() - self.changed < max(QUIET_SECONDS, QUIET_SHARE * self.curves.seconds)
        return self.ending or ("training" if is_recent else "stopped")

    def summary(self) -> dict[str, Any]:
        settings, curves = self.settings, self.curves
        tracks = settings.get("track") or settings.get("WORLD_NAME", "")
        completion = curve.values.tolist() if (curve := curves.by_measure.get("completion")) else []
        newest_first = completion[:: -max(len(completion) // SPARK_POINTS, 1)]
        return {
            "id": self.folder.id,
            "name": self.folder.location,
            "state": self.state(),
            "algorithm": settings.get("algorithm") or settings.get("training_algorithm", "").split("_")[-1],
            "track": ", ".join(Path(track).name.removesuffix(".npy") for track in tracks.split(", ")),
            "steps": curves.steps,
            "seconds": curves.seconds,
            "test": self.saved.test_json(),
            **{key: curves.latest[key] for key in ("completion", "reward", "speed") if key in curves.latest},
            "episodes": curves.latest_episodes,
            "caveat": curves.caveat,
            "spark": [round(value) for value in newest_first[::-1]],
            "started": self.folder.stamp(METADATA)[0] or self.changed,
            "problems": self.problems,
        }


def read_run(folder: Folder) -> RunRecord:
    keys = list(_WATCHED)
    with contextlib.suppress(InputError):  # reading the run reports it
        keys += folder.list("model")
    return _read(folder, tuple(map(folder.stamp, keys)))


@functools.lru_cache(maxsize=2048)
def _read(folder: Folder, stamps: tuple[tuple[float, int], ...]) -> RunRecord:
    settings, curves, problems = dict[str, str](), Curves(), []
    try:
        settings = read_settings(folder)
    except InputError as error:
        problems.append(str(error))
    except RecursionError:
        problems.append(f"{folder.where(SETTINGS)} is damaged: it is nested too deeply.")
    try:
        curves = read_curves(folder)
    except InputError as error:
        problems.append(str(error))
    changed = max(folder.stamp(key)[0] for key in (SETTINGS, TABLE, "model")) or max(stamps)[0]
    saved, ending = read_saved_model(Run(folder)), _ending(folder, settings, curves)
    problems += saved.problems
    if ending == "finished" and not problems and not Run(folder).checkpoints():
        problems.append(f"{folder.where('model')} has lost its checkpoints.")
    return RunRecord(folder, settings, curves, saved, problems, changed, ending)


def _ending(folder: Folder, settings: dict[str, str], curves: Curves) -> State | None:
    if not folder.stamp(SETTINGS)[0]:
        return "imported"
    if not folder.stamp(FINISHED)[0]:
        return None
    # Model-free runs raise that flag on Ctrl-C too. Their checkpoint knows whether the schedule had run out.
    if curves.annealing > 0 and traits_of(settings.get("algorithm", "")).model_free:
        with contextlib.suppress(InputError, KeyError):
            run = Run(folder)
            schedule = Schedule(stored_settings(run))
            schedule.restore(part("schedule", run.load(run.choose("last")).state))
            return "stopped" if schedule.remaining > 0 else "finished"
    return "finished"
