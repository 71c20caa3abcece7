"""Finds the model that a user means, and a folder for a new run."""

import contextlib
import itertools
import logging
import os
import re
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from racecar_rl.cache import cache_folder
from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.document import PARENT, Given, Layer
from racecar_rl.settings.metadata import read_metadata
from racecar_rl.settings.parent import Parent, deepracer_layer, run_layer
from racecar_rl.settings.paths import absolute, holds_model
from racecar_rl.settings.record import SETTINGS, read_record
from racecar_rl.settings.storage import S3
from racecar_rl.settings.text import is_file, read_bytes
from racecar_rl.store.access import open_beside, open_store
from racecar_rl.store.archive import unpack
from racecar_rl.store.checkpoint import MAX_BYTES, Checkpoint, decode
from racecar_rl.store.deepracer import choose_graph, graphs_among, graphs_in, import_model
from racecar_rl.store.inputs import inputs_folder, load_record, stored_tracks
from racecar_rl.store.interface import Store
from racecar_rl.store.local import LocalStore
from racecar_rl.store.onnx_file import decode_onnx
from racecar_rl.store.run import NEWEST, Run
from racecar_rl.track.load import load_track, worlds_folder
from racecar_rl.track.track import Track

RUNS = Path("runs")
PRETRAINED, CAREFUL = BUNDLED = "pretrained", "pretrained-careful"
"""The first is quick on an empty road, and the second passes boxes and bots."""
_SUFFIX = re.compile(r"\.(ckpt|ckpt\.index|onnx|pb|tar\.gz|tgz|tar)$", re.IGNORECASE)
_UNTRAINED = re.compile(r"0_Step-0\.ckpt(\.index)?|model_0\.pb")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoundModel:
    source: str
    """The run or file, as a user would type it."""
    checkpoint_name: str
    checkpoint: Checkpoint
    """An export or an imported model has no state."""
    run: Run | None = None
    """Only for a checkpoint in a run of ours."""
    folder: Store | None = None
    """The folder of a DeepRacer model, which may say how it trained."""

    @property
    def name(self) -> str:
        return _SUFFIX.sub("", Path(self.source).absolute().name)

    def tracks(self) -> list[Track]:
        """Those that it trained on, as far as they are known."""
        if self.run:
            return stored_tracks(self.run)
        return _tracks_in(self.as_parent.layer)

    def reverse(self) -> bool:
        """Whether it trained against the order of the waypoints."""
        return self.checkpoint.model.manifest.reverse if self.run else self.as_parent.layer["reverse"].value

    @cached_property
    def as_parent(self) -> Parent:
        """Its settings. Only a run of ours brings code. That of a DeepRacer folder is never run unasked."""
        manifest, layer = self.checkpoint.model.manifest, {}
        if self.folder:
            layer = deepracer_layer(inputs_folder(self.folder))
            layer.pop("reward", None)
        elif self.run and (record := read_record(folder := inputs_folder(self.run.store))):
            layer = run_layer(record, folder)
        own = {
            "algorithm": manifest.metadata.algorithm,
            "network": "compact" if manifest.is_custom else manifest.network,
            "hidden_sizes": manifest.hidden_sizes,
            "reverse": manifest.reverse,
        }
        return Parent(
            {field: Given(value, PARENT) for field, value in own.items()} | layer, manifest.metadata
        )

    def edited_reward(self) -> Path | None:
        """The user's file that a run of ours took its reward from, if that has changed since."""
        if not self.run or not (code := load_record(self.run).code.get("reward")):
            return None
        folder = absolute(self.run.store.location)
        return original if (original := code.original(folder)) and code.is_edited(folder, original) else None


def trained_tracks(store: Store) -> list[Track]:
    """Those of a run, whether ours or DeepRacer's, as far as they are known."""
    return stored_tracks(Run(store)) or _tracks_in(deepracer_layer(inputs_folder(store)))


def _tracks_in(layer: Layer) -> list[Track]:
    return [*map(load_track, layer["track"].value)] if "track" in layer else []


def find_model(
    name: str | None, which: str, metadata: Path | None = None, otherwise: str = PRETRAINED
) -> FoundModel:
    """A folder, a file, the name of a run under ./runs, or a bundled model.

    With None, the newest run under ./runs, or else `otherwise`. Untrained weights are given only to one
    who names them, as checkpoint 0 or by their file. `metadata` is for an ONNX file from another program.
    """
    if name in BUNDLED or (name is None and not _markers()):
        name = name or otherwise
        return replace(_in_file(str(worlds_folder() / f"{name}.onnx"), which), source=name)
    if name and (_SUFFIX.search(name) if name.startswith(S3) else is_file(absolute(name))):
        found = _in_file(name, which, metadata)
    else:
        run = Run(store := open_store(run_folder(name)))
        if not run.checkpoints() and (graphs := graphs_in(store)):
            found = replace(_among_graphs(store, graphs, which), folder=_prefix(store.location))
        else:
            found = FoundModel(store.location, *run.load_chosen(which), run)
    if _UNTRAINED.fullmatch(found.checkpoint_name):
        if which in ("best", "last") and not found.source.endswith(found.checkpoint_name):
            advice = " `racecar train --resume` with it as --out goes on." if found.run else ""
            raise InputError(
                f"{found.source} holds no trained model, only {found.checkpoint_name}, from before "
                f"training began.{advice}"
            )
        log.warning("Note: %s is from before training began.", found.checkpoint_name)
    return found


def _prefix(location: str) -> Store:
    """A DeepRacer model's folder, from that or from its model/."""
    home, _, name = (location if location.startswith(S3) else absolute(location).as_posix()).rpartition("/")
    return open_store(home if name == "model" and home != S3[:-1] else location)


def _in_file(source: str, which: str, metadata: Path | None = None) -> FoundModel:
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
    if name.lower().endswith((".pb", ".ckpt.index")):
        model = import_model(open_store(home), str(PurePosixPath(folder, name)), data, source)
        prefix = open_store(home) if folder == "model" else None
        return FoundModel(source, name, Checkpoint(model, {}), folder=prefix)
    if name.lower().endswith(".onnx"):
        model = decode_onnx(data, source, read_metadata(metadata) if metadata else None)
        return FoundModel(source, name, Checkpoint(model, {}))
    return FoundModel(
        source, name, decode(data, source), Run(open_store(home)) if folder == "model" else None
    )


def _among_graphs(store: Store, graphs: list[str], which: str) -> FoundModel:
    key = choose_graph(store, graphs, which)
    model = import_model(store, key, store.get(key) or b"", store.where(key))
    name = PurePosixPath(key).name
    return FoundModel(store.location, name, Checkpoint(model, {}))


def local_copy(address: str) -> Path | None:
    """Download a file to the user's cache, where a job's other processes and a resumed job find it too."""
    store, name = open_beside(address)
    if (data := store.get(name)) is None:
        return None
    cache = LocalStore(cache_folder() / "s3" / store.location.removeprefix(S3))
    cache.put(name, data)
    return cache.folder / name


def run_folder(name: str | None) -> str:
    """A folder that holds no model gives way to the run of its name."""
    if name is None:
        if not (markers := _markers()):
            raise InputError(f"There is no run under ./{RUNS}. Train a model first, or name one.")
        return str(markers[-1].parent.parent)
    if "://" in name or holds_model(absolute(name)):
        return name
    if name in (runs := named_runs()):
        return str(runs[name])
    if os.path.isdir(absolute(name)):  # noqa: PTH112 - it never raises
        return name
    hint = did_you_mean(name.removeprefix(f"{RUNS}/"), [*runs, *BUNDLED])
    raise InputError(f"There is no model {name}: no such folder or file, nor a run under ./{RUNS}.{hint}")


def named_runs() -> dict[str, Path]:
    """The runs under ./runs, by their --name and by their folder's. The newest of a name counts."""
    by_name = {}
    for folder in (marker.parent.parent for marker in _markers()):
        with contextlib.suppress(InputError, KeyError, TypeError):
            by_name[Run(LocalStore(folder)).get_json(SETTINGS)["settings"]["name"] or folder.name] = folder
        by_name[folder.name] = folder
    return by_name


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
