"""The runs that a user names, each under a name of its own."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from racecar_rl.errors import InputError
from racecar_rl.report.page.traces import is_trace
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.text import is_file
from racecar_rl.store.access import open_store
from racecar_rl.store.interface import Store
from racecar_rl.store.lookup import run_folder

MAX_RUNS = 50
_SIGN = re.compile(r"settings\.json|training_params\.yaml|TrainingMetrics\.json|(model|metrics)/.+")


def open_runs(names: Sequence[str]) -> dict[str, Store]:
    """With no names, the newest run under ./runs. Raises InputError for what is no run at all."""
    if len(names) > MAX_RUNS:
        raise InputError(f"A report takes at most {MAX_RUNS} runs, not {len(names):,}.")
    stores = {}
    for name in names or [run_folder(None)]:
        if is_file(absolute(name)):
            raise InputError(f"{name} is a file. Name the folder of a run.")
        folder = run_folder(name)
        store = open_store(folder)
        if not any(_SIGN.fullmatch(key) or is_trace(key) for key in store.list()):
            raise InputError(
                f"{store.location} is not a run: it holds no settings, model, metrics or simtrace."
            )
        stores[PurePosixPath(folder if "://" in folder else absolute(folder))] = store
    return {_shortest_name(path, [*stores]): store for path, store in stores.items()}


def _shortest_name(path: PurePosixPath, paths: Sequence[PurePosixPath]) -> str:
    """As many of its last parts as tell it from the others."""
    for count in range(1, len(path.parts)):
        if sum(other.parts[-count:] == path.parts[-count:] for other in paths) == 1:
            return "/".join(path.parts[-count:])
    return str(path)
