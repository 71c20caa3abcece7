"""A run's settings as text, and those in which runs differ."""

import contextlib
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.settings.formats import parse_json, parse_yaml
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.option import describe
from racecar_rl.settings.record import METADATA, REWARD, SETTINGS
from racecar_rl.settings.text import decode
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import parse_value, spell
from racecar_rl.store.inputs import stored_record, stored_settings
from racecar_rl.store.interface import Store
from racecar_rl.store.run import Run

_BOOKKEEPING = {"out", "name", "overwrite", "resume"}
"""These say where a run went, and nothing of how it learned."""
_PARAMS = re.compile(r"training_params[^/]*\.yaml")
_HYPERPARAMETERS = ("ip/hyperparameters.json", "hyperparameters.json")


def read_settings(store: Store) -> dict[str, str]:
    """By option name, or by DeepRacer's keys for a run of its own. Raises InputError if they are damaged."""
    if (record := stored_record(Run(store))) is None:
        keys = (_params_key(store), *_HYPERPARAMETERS)
        values = {name: value for key in keys for name, value in _file(store, key).items()}
    elif not isinstance(record, dict) or not isinstance(values := record.get("settings", 0), dict):
        raise InputError(f"{store.where(SETTINGS)} is damaged: it holds no settings.")
    with contextlib.suppress(InputError):  # the rest is still worth showing
        metadata = _file(store, METADATA) or _file(store, "model_metadata.json")
        values |= {key: metadata[key] for key in ("sensor", "action_space") if key in metadata}
        if record is None:
            values |= metadata
    if reward := store.get(REWARD):  # two versions of one file are different rewards
        values["reward_sha256"] = hashlib.sha256(reward).hexdigest()[:12]
    names = sorted(values, key=lambda name: name != "algorithm")
    return {name: _text(values[name]) for name in names if name not in _BOOKKEEPING}


def read_objects(store: Store) -> ObjectOptions:
    """The boxes and bots that a run trained among. There are none if its folder does not say."""
    if stored_record(run := Run(store)) is not None:
        return stored_settings(run)
    params = _file(store, file := _params_key(store))
    given = {
        option.field: parse_value(params[key], option.kind, f"{store.where(file)}: {key}")
        for option in describe(ObjectOptions)
        for key in option.aliases.yaml
        if params.get(key)
    }
    return ObjectOptions.model_validate(given)


def differences(runs: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """Each run's value of the settings that differ. It is empty where a run lacks the setting."""
    names = dict.fromkeys(name for settings in runs for name in settings)
    table = {name: [settings.get(name, "") for settings in runs] for name in names}
    return {name: values for name, values in table.items() if len(set(values)) > 1}


def seed_groups(runs: Mapping[str, Mapping[str, str]]) -> dict[str, list[str]]:
    """The names of the runs whose settings differ only in their seeds, under a name for each such group."""
    alike: dict[object, list[str]] = {}
    for name, settings in runs.items():
        others = frozenset(item for item in settings.items() if item[0] != "seed")
        is_new_seed = all(runs[other]["seed"] != settings.get("seed") for other in alike.get(others, ()))
        alike.setdefault(others if "seed" in settings and is_new_seed else name, []).append(name)
    groups: dict[str, list[str]] = {}
    for names in alike.values():
        common = os.path.commonprefix(names)  # noqa: RUF071 - by letters, as in run-1 and run-2
        stem = re.sub(r"(seed)?[-_/ ]*\d*$", "", common).rstrip("-_/ ")
        title = f"{stem} ({len(names)} seeds)"
        if not stem or title in groups:
            title = f"{names[0]} and {len(names) - 1} more seeds"
        groups[title if len(names) > 1 else names[0]] = names
    return groups


def explanations() -> dict[str, str]:
    """What each setting means."""
    options = {option.name: option.description for option in describe(TrainingSettings)}
    return options | {"reward_sha256": "The start of the reward file's hash, which tells its versions apart."}


def _params_key(store: Store) -> str:
    """DeepRacer's console puts an id in the name."""
    return next(filter(_PARAMS.fullmatch, store.list()), "training_params.yaml")


def _file(store: Store, key: str) -> dict[str, Any]:
    if (data := store.get(key)) is None:
        return {}
    parse = parse_yaml if key.endswith(".yaml") else parse_json
    return parse(decode(data, store.where(key)), store.where(key))


def _text(value: Any) -> str:
    if isinstance(value, dict) and value.keys() >= {"steering_angle", "speed"}:
        return f"{_text(value['steering_angle'])}° at {_text(value['speed'])} m/s"
    if isinstance(value, dict) and value.keys() == {"low", "high"}:
        return f"{_text(value['low'])} to {_text(value['high'])}"
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ("; " if value and isinstance(value[0], list) else ", ").join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else spell(value)
