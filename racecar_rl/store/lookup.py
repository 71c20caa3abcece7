"""Finds the model that a user means, and a folder for a new run."""

import contextlib
import itertools
import os
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from racecar_rl.cache import cache_folder
from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.storage import S3
from racecar_rl.settings.text import is_file, read_bytes
from racecar_rl.store.access import open_beside, open_store
from racecar_rl.store.archive import unpack
from racecar_rl.store.checkpoint import MAX_BYTES, Checkpoint, decode
from racecar_rl.store.deepracer import choose_graph, graphs_among, graphs_in, import_graph, world_name
from racecar_rl.store.inputs import stored_tracks
from racecar_rl.store.interface import Store
from racecar_rl.store.local import LocalStore
from racecar_rl.store.onnx_file import decode_onnx
from racecar_rl.store.run import NEWEST, SETTINGS, Run
from racecar_rl.track.load import load_track, worlds_folder
from racecar_rl.track.track import Track

RUNS = Path("runs")
PRETRAINED = "pretrained"
_SUFFIX = re.compile(r"\.(ckpt|onnx|pb|tar\.gz|tgz|tar)$", re.IGNORECASE)


@dataclass(frozen=True)
class FoundModel:
    source: str
    """The run or file, as a user would type it."""
    checkpoint_name: str
    checkpoint: Checkpoint
    """An export or an imported model has no state."""
    run: Run | None = None
    """Only for a checkpoint in a run of ours."""
    world_name: str = ""
    """The track that a DeepRacer folder names."""

    @property
    def name(self) -> str:
        return _SUFFIX.sub("", Path(self.source).absolute().name)

    def tracks(self) -> list[Track]:
        """Those that it trained on, as far as they are known."""
        if self.world_name:
            return [load_track(self.world_name)]
        return stored_tracks(self.run) if self.run else []

    def reverse(self) -> bool:
        """Whether it trained against the order of the waypoints."""
        return self.checkpoint.model.manifest.reverse


def find_model(name: str | None, which: str) -> FoundModel:
    """A folder, a file, the name of a run under ./runs, or "pretrained".

    With None, the newest run under ./runs, or else "pretrained".
    """
    if name == PRETRAINED or (name is None and not _markers()):
        path = worlds_folder() / f"{PRETRAINED}.onnx"
        return replace(_in_file(str(path), which), source=PRETRAINED)
    if name and (_SUFFIX.search(name) if name.startswith(S3) else is_file(absolute(name))):
        return _in_file(name, which)
    run = Run(store := open_store(run_folder(name)))
    if not run.checkpoints() and (graphs := graphs_in(store)):
        return _among_graphs(store, graphs, which)
    return FoundModel(store.location, *run.load_chosen(which), run)


def _in_file(source: str, which: str) -> FoundModel:
    if source.startswith(S3):
        store, name = open_beside(source)
        if (data := store.get(name)) is None:
            raise InputError(f"{source} does not exist.")
        home, _, folder = store.location.rpartition("/")
        if home == S3[:-1]:  # the file is at the top of its bucket
            home, folder = store.location, ""
    else:
        path = absolute(source)
        data, name = read_bytes(path, MAX_BYTES), path.name
        home, folder = str(path.parent.parent), path.parent.name

    if name.lower().endswith((".gz", ".tgz", ".tar")):
        archive = unpack(data, source)
        return _among_graphs(archive, graphs_among(archive.list()), which)
    if name.lower().endswith(".pb"):
        model = import_graph(open_store(home), str(PurePosixPath(folder, name)), data, source)
        return FoundModel(source, name, Checkpoint(model, {}))
    if name.lower().endswith(".onnx"):
        return FoundModel(source, name, Checkpoint(decode_onnx(data, source), {}))
    return FoundModel(
        source, name, decode(data, source), Run(open_store(home)) if folder == "model" else None
    )


def _among_graphs(store: Store, graphs: list[str], which: str) -> FoundModel:
    key = choose_graph(store, graphs, which)
    model = import_graph(store, key, store.get(key) or b"", store.where(key))
    name = PurePosixPath(key).name
    return FoundModel(store.location, name, Checkpoint(model, {}), world_name=world_name(store))


def local_copy(address: str) -> Path | None:
    """Download a file to the user's cache, where a job's other processes and a resumed job find it too."""
    store, name = open_beside(address)
    if (data := store.get(name)) is None:
        return None
    cache = LocalStore(cache_folder() / "s3" / store.location.removeprefix(S3))
    cache.put(name, data)
    return cache.folder / name


def run_folder(name: str | None) -> str:
    if name and ("://" in name or os.path.isdir(Path(name).expanduser())):  # noqa: PTH112 - it never raises
        return name
    markers = _markers()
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
        hint = did_you_mean(name.removeprefix(f"{RUNS}/"), [*by_name, PRETRAINED])
        raise InputError(f"There is no model {name}: no such folder or file, nor a run under ./{RUNS}.{hint}")
    return str(by_name[name])


def _markers() -> list[Path]:
    """One for each run under ./runs, oldest first."""
    return sorted(RUNS.glob(f"*/{NEWEST}"), key=lambda marker: marker.stat().st_mtime)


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
