"""The runs that a user names, each under a name of its own."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from racecar_rl.errors import InputError
from racecar_rl.report.page.traces import is_trace
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.record import SETTINGS
from racecar_rl.settings.text import is_file
from racecar_rl.store.access import open_store
from racecar_rl.store.archive import is_archive, open_archive
from racecar_rl.store.interface import Store
from racecar_rl.store.lookup import run_folder
from racecar_rl.store.run import COMPARISON

MAX_RUNS = 50
_LISTED = 3
_SIGN = re.compile(r"settings\.json|training_params[^/]*\.yaml|TrainingMetrics\.json|(model|metrics)/.+")
_OF_A_RACE = re.compile(r"(metrics/)?evaluation.+|model/model_metadata\.json")
"""The signs that a race leaves too, in a folder where nothing was trained."""


def open_runs(names: Sequence[str]) -> tuple[dict[str, Store], list[str]]:
    """With no names, the newest run under ./runs. Also returns a sentence on each name that is left out.

    A pattern such as runs/* also matches races and files. They are left out if any name is a run.
    """
    runs: dict[PurePosixPath, Store] = {}
    races: dict[PurePosixPath, Store] = {}
    refusals = []
    for name in [run for given in names for run in _runs_in(given)] or [run_folder(None)]:
        if is_file(absolute(name)) and not is_archive(name):
            refusals.append(f"{name} is a file, and not the folder of a run.")
            continue
        is_packed = is_file(absolute(name))
        folder = name if is_packed else run_folder(name)
        store = open_archive(absolute(name)) if is_packed else open_store(folder)
        path = PurePosixPath(folder if "://" in folder else absolute(folder).as_posix())
        keys = store.list()
        signs = [key for key in keys if _SIGN.fullmatch(key) or is_trace(key)]
        if not all(map(_OF_A_RACE.fullmatch, signs)):
            runs[path] = store
        elif any("evaluation-simtrace/" in key for key in keys):
            refusals.append(f"{name} holds a race, and is not a run.")
            races |= {path: store} if signs else {}
        else:
            refusals.append(f"{name} is not a run: it holds no settings, model, metrics or simtrace.")
    if not runs and len(races) == len(
        refusals
    ):  # one car's race has laps to show, when nothing else is named
        runs, refusals = races, []
    if not runs:
        raise InputError(" ".join(refusals[:_LISTED]))
    if len(runs) > MAX_RUNS:
        raise InputError(f"A report takes at most {MAX_RUNS} runs, not {len(runs):,}.")
    return {_shortest_name(path, [*runs]): store for path, store in runs.items()}, refusals


def _runs_in(name: str) -> list[str]:
    """The folder of a comparison stands for its runs."""
    if (
        is_file(absolute(name))
        or not ("://" in name or absolute(name).is_dir())
        or not open_store(name).get(COMPARISON)
    ):
        return [name]
    return [
        f"{name}/{key.removesuffix(f'/{SETTINGS}')}"
        for key in open_store(name).list()
        if key.endswith(f"/{SETTINGS}")
    ]


def _shortest_name(path: PurePosixPath, paths: Sequence[PurePosixPath]) -> str:
    """As many of its last parts as tell it from the others."""
    for count in range(1, len(path.parts)):
        if sum(other.parts[-count:] == path.parts[-count:] for other in paths) == 1:
            return "/".join(path.parts[-count:])
    return str(path)
