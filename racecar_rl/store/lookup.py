"""Finds the model that a user means, and a folder for a new run."""

import contextlib
import itertools
import os
import time
from dataclasses import dataclass
from pathlib import Path

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.storage import S3
from racecar_rl.settings.text import read_bytes
from racecar_rl.store.access import open_store
from racecar_rl.store.checkpoint import MAX_BYTES, Checkpoint, decode
from racecar_rl.store.inputs import stored_tracks
from racecar_rl.store.local import LocalStore
from racecar_rl.store.run import NEWEST, SETTINGS, Run
from racecar_rl.track.track import Track

RUNS = Path("runs")


@dataclass(frozen=True)
class FoundModel:
    source: str
    """The run or file, as a user would type it."""
    checkpoint_name: str
    checkpoint: Checkpoint
    run: Run | None
    """None for a checkpoint file that is not in a run."""

    @property
    def name(self) -> str:
        return Path(self.source).absolute().name.removesuffix(".ckpt")

    def tracks(self) -> list[Track]:
        """Those that it trained on, if its run is at hand."""
        return stored_tracks(self.run) if self.run else []


def find_model(name: str | None, which: str) -> FoundModel:
    """A run folder, a checkpoint file, or the name of a run under ./runs; with None, the newest run there."""
    if name and name.startswith(S3) and name.endswith(".ckpt"):
        return _checkpoint_in_s3(name)
    path = Path(name).expanduser() if name else None
    if path and os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        home = Run(LocalStore(path.absolute().parent.parent))
        checkpoint = decode(read_bytes(path, MAX_BYTES), str(path))
        return FoundModel(str(path), path.name, checkpoint, home if path.parent.name == "model" else None)
    run = Run(open_store(run_folder(name)))
    return FoundModel(run.store.location, *run.load_chosen(which), run)


def _checkpoint_in_s3(address: str) -> FoundModel:
    folder, _, name = address.rpartition("/")
    if (data := open_store(folder).get(name)) is None:
        raise InputError(f"{address} does not exist.")
    home, _, last = folder.rpartition("/")
    is_in_run = last == "model" and folder != f"{S3}model"
    return FoundModel(address, name, decode(data, address), Run(open_store(home)) if is_in_run else None)


def local_copy(address: str) -> Path | None:
    """Download a file to the user's cache, where a job's other processes and a resumed job find it too."""
    folder, _, name = address.rpartition("/")
    store = open_store(folder)
    if (data := store.get(name)) is None:
        return None
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    cache = LocalStore(home / "racecar_rl/s3" / store.location.removeprefix(S3))
    cache.put(name, data)
    return cache.folder / name


def run_folder(name: str | None) -> str:
    if name and ("://" in name or os.path.isdir(Path(name).expanduser())):  # noqa: PTH112 - as above
        return name
    markers = sorted(RUNS.glob(f"*/{NEWEST}"), key=lambda marker: marker.stat().st_mtime)
    by_name: dict[str, Path] = {}
    for folder in (marker.parent.parent for marker in markers):
        with contextlib.suppress(InputError, KeyError, TypeError):
            by_name[Run(LocalStore(folder)).get_json(SETTINGS)["settings"]["name"] or folder.name] = folder
        by_name[folder.name] = folder
    if name is None and markers:
        return str(markers[-1].parent.parent)
    if name is None:
        raise InputError(f"There is no run under ./{RUNS}. Train a model first, or name one.")
    if name not in by_name:
        hint = did_you_mean(name.removeprefix(f"{RUNS}/"), by_name)
        raise InputError(f"There is no model {name}: no such folder or file, nor a run under ./{RUNS}.{hint}")
    return str(by_name[name])


def new_run_folder() -> str:
    """Make runs/<time>. Jobs that start in the same second get a folder each."""
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        folder = RUNS / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(
                f"Cannot make {folder}: {error.strerror}. Choose a folder with --out."
            ) from error
        break
    return str(folder)
