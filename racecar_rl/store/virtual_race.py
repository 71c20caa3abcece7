"""The folder that DeepRacer on AWS imports, and that DeepRacer-for-Cloud evaluates and uploads."""

import ast
import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import yaml

from racecar_rl.errors import InputError
from racecar_rl.policy.bundle import write_bundle
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.variables import variables_of
from racecar_rl.settings.actions import ActionSpace, DiscreteActions
from racecar_rl.settings.formats import parse_json
from racecar_rl.settings.record import METADATA, PARAMS, REWARD
from racecar_rl.settings.text import decode
from racecar_rl.store.archive import METADATA_FILE
from racecar_rl.store.interface import Store
from racecar_rl.track.load import worlds_folder
from racecar_rl.track.simapp import listing, world_name
from racecar_rl.track.track import Track

LISTING = "racecar_export.json"
"""Names the files of an export, which are all that a later one replaces."""
ANY_TRACK = "reinvent_base"
_NOT_ON_AWS = {
    *("2022_summit_speedway_mini", "AWS_track", "Singapore_f1", "Spain_track_f1", "Straight_track"),
    *("reInvent2019_wide_mirrored", "reinvent_carpet", "reinvent_concrete", "reinvent_wood"),
}
"""DeepRacer's worlds that are not among the 62 tracks of DeepRacer on AWS."""
_MOST_OBSTACLES, _MOST_ACTIONS, _LONGEST_REWARD = 6, 30, 140_000
_IMPORTS = {"math", "random", "numpy", "scipy", "shapely"}
_CALLS = {"open", "exec", "eval", "compile", "input"}
_WORDS = ("__import__", "load", "fromfile", "genfromtxt", "tofile", "save", "memmap")
"""These three say what DeepRacer on AWS lets a reward function import, call and contain."""


class Training(NamedTuple):
    """What an import asks about how a model was trained."""

    track: Track
    reverse: bool
    reward: bytes | str
    """A file's content, or the name of a built-in reward."""
    discount: float = 0.99


def folder_of(whole: Model, frozen: bytes, training: Training, notes: list[str]) -> dict[str, bytes]:
    """`whole` has the declared network. `frozen` is the graph that DeepRacer packs for the physical car."""
    manifest = whole.manifest
    name = f"1_Step-{min(manifest.steps, 9_999_999)}.ckpt"  # DeepRacer-for-Cloud reads up to seven digits
    ranked = {"name": name, "avg_eval_metric": 100.0, "time_stamp": 0.0}
    documents: dict[str, Any] = {
        METADATA: manifest.metadata.to_json(),
        METADATA_FILE: manifest.metadata.to_json(),
        "model/deepracer_checkpoints.json": {"best_checkpoint": ranked, "last_checkpoint": ranked},
        "hyperparameters.json": _hyperparameters(manifest, training.discount),
        "ip/hyperparameters.json": _hyperparameters(manifest, training.discount),
        "metrics/TrainingMetrics.json": {"metrics": [], "version": "2.0", "best_model_metric": "progress"},
    }
    params, track_files = _track(training, notes)
    notes += _unlike_their_editor(manifest.metadata.actions)
    return {
        **{f"model/{name}{suffix}": data for suffix, data in write_bundle(variables_of(whole)).items()},
        f"model/{name}.meta": b"",  # DeepRacer's guide to importing lists it, and nothing reads it
        "model/model_1.pb": frozen,
        **{key: json.dumps(value, indent=2).encode() for key, value in documents.items()},
        **track_files,
        PARAMS: yaml.safe_dump(params | _race(manifest)).encode(),
        REWARD: _reward(training.reward, notes),
        "model/.coach_checkpoint": name.encode(),
    }


def require_room(store: Store, overwrite: bool) -> None:
    """The folder must be empty, or else hold an earlier export that may be replaced."""
    if not (keys := store.list()):
        return
    if LISTING not in keys:
        raise InputError(f"{store.location} holds files that are not an export's. Choose another --out.")
    if not overwrite:
        raise InputError(f"{store.location} holds an export. Add --overwrite, or choose another --out.")


def write_folder(store: Store, files: Mapping[str, bytes]) -> None:
    present, where = set(store.list()), store.where(LISTING)
    listed = parse_json(decode(store.get(LISTING) or b'{"files": []}', where), where).get("files")
    if not isinstance(listed, list):
        raise InputError(f"{where} is damaged: it lists no files. Choose another --out.")
    ours = {key for key in present if key in listed}
    if others := sorted(present.intersection(files) - ours):
        raise InputError(f"{store.where(others[0])} is not from the earlier export. Choose another --out.")
    if later := [key for key in present - ours if key.startswith("model/") and key.endswith(".index")]:
        raise InputError(f"{store.where(later[0])} was trained after the export. Choose another --out.")
    for key in ours - files.keys():
        store.delete(key)
    store.put(LISTING, json.dumps({"format_version": 1, "files": sorted(files)}, indent=2).encode())
    for key, data in files.items():
        store.put(key, data)


def _hyperparameters(manifest: Manifest, discount: float) -> dict[str, Any]:
    """For training on in DeepRacer, within its ranges. Its critic starts blank, so the steps are small."""
    shared = {
        "batch_size": 64,
        "lr": 1e-5,
        "discount_factor": discount,
        "loss_type": "huber",
        "stack_size": 1,
    }
    shared |= {"exploration_type": "categorical", "e_greedy_value": 0.05, "epsilon_steps": 10000}
    if manifest.metadata.algorithm == "sac":
        sac = {"exploration_type": "additive_noise", "num_episodes_between_training": 1, "sac_alpha": 0.2}
        return shared | sac
    return shared | {"num_episodes_between_training": 20, "num_epochs": 3, "beta_entropy": 0.01}


def _track(training: Training, notes: list[str]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The keys that name the track and direction, and a copy of the route by which we race the folder."""
    track, reverse = training.track, training.reverse
    name = re.sub(r"_c?cw$", "", track.name)
    if not world_name(name) or name in _NOT_ON_AWS:
        notes.append(
            f"DeepRacer on AWS has no track {track.name}, so {PARAMS} names {ANY_TRACK}. "
            "A race there chooses its own track, and --track names another."
        )
        return {"WORLD_NAME": ANY_TRACK}, {}
    params: dict[str, Any] = {"WORLD_NAME": name}
    if f"{name}_cw" in listing().routes:
        params["TRACK_DIRECTION_CLOCKWISE"] = clockwise = bool(track.is_clockwise != reverse)
        name += "_cw" if clockwise else "_ccw"
        track = track.reversed() if reverse else track
    elif reverse:
        params["REVERSE_DIR"] = True
        notes.append(f"DeepRacer on AWS races {name} in one direction, and this model drives the other.")
    np.save(route := io.BytesIO(), track.rows)
    return params, {f"tracks/{name}.npy": route.getvalue()}


def _race(manifest: Manifest) -> dict[str, Any]:
    params = {"JOB_TYPE": "TRAINING", "BODY_SHELL_TYPE": "deepracer", "CAR_COLOR": "Black"}
    if manifest.obstacles:
        boxes = {"NUMBER_OF_OBSTACLES": min(manifest.obstacles, _MOST_OBSTACLES)}
        return params | boxes | {"RACE_TYPE": "OBJECT_AVOIDANCE", "RANDOMIZE_OBSTACLE_LOCATIONS": True}
    if manifest.bots:
        return params | {"RACE_TYPE": "HEAD_TO_BOT", "NUMBER_OF_BOT_CARS": manifest.bots}
    return params | {"RACE_TYPE": "TIME_TRIAL"}


def _reward(reward: bytes | str, notes: list[str]) -> bytes:
    """No race calls it, so one that an import would refuse gives way to ours. It is never run here."""
    if isinstance(reward, bytes):
        if not (fault := next(_faults(reward), None)):
            return decode(reward, REWARD).encode()  # DeepRacer reads only UTF-8
        notes.append(
            f"DeepRacer on AWS would refuse this model's reward function, since it {fault}. "
            f"{REWARD} holds the progress reward in its place, which changes no race."
        )
        reward = "progress"
    return (worlds_folder() / "rewards" / f"{reward.replace('-', '_')}.py").read_bytes()


def _faults(source: bytes) -> Iterator[str]:
    try:
        text = decode(source, REWARD)
        nodes = list(ast.walk(ast.parse(text)))
    except (InputError, SyntaxError, ValueError, RecursionError):
        yield "is not valid Python"
        return
    if len(text) > _LONGEST_REWARD:
        yield f"has more than {_LONGEST_REWARD:,} characters"
    for node in nodes:
        match node:
            case ast.Import(names):
                yield from (f"imports {x.name}" for x in names if x.name.split(".")[0] not in _IMPORTS)
            case ast.ImportFrom(module) if (module or "").split(".")[0] not in _IMPORTS:
                yield f"imports {module or 'from its own folder'}"
            case ast.Call(ast.Name(name)) if name in _CALLS:
                yield f"calls {name}"
    yield from (f'contains "{word}"' for word in _WORDS if word in text)


def _unlike_their_editor(actions: ActionSpace) -> list[str]:
    if isinstance(actions, DiscreteActions):
        in_reach = all(abs(angle) <= 30 and 0.1 <= speed <= 4 for angle, speed in actions.choices)
        if in_reach and 2 <= actions.size <= _MOST_ACTIONS:
            return []
        limits = f"2 to {_MOST_ACTIONS} actions, within 30 degrees and at 0.1 to 4 m/s"
    else:
        (left, slow), (right, fast) = actions.low, actions.high
        if -30 <= left <= 0 <= right <= 30 and slow >= 0.5 and fast <= 4:
            return []
        limits = "steering that includes 0 and stays within 30 degrees, and speeds of 0.5 to 4 m/s"
    return [f"DeepRacer on AWS imports this action space, but clones only a model with {limits}."]
