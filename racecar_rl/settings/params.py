"""What a run.env or one of DeepRacer's YAML files means for a job, and the same written back."""

import fnmatch
import itertools
import re
from pathlib import Path
from typing import Literal

from racecar_rl.errors import InputError
from racecar_rl.settings import params_keys as keys
from racecar_rl.settings.buckets import read_storage
from racecar_rl.settings.document import FALLBACK, SAME_RUN, Given, Layer
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.objects import COUNT_OF, RaceType
from racecar_rl.settings.option import describe, options_of
from racecar_rl.settings.params_file import ParamsFile
from racecar_rl.settings.record import METADATA, PARAMS, Record, read_record
from racecar_rl.settings.storage import StorageOptions
from racecar_rl.settings.text import is_file
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell

Job = type[TrainingSettings | EvaluationSettings]

PER_CAR = ("models", "names", "colours")

_JOB_TYPES = {TrainingSettings: "TRAINING", EvaluationSettings: "EVALUATION"}
_OTHER_JOB: dict[Job, tuple[Job, tuple[str, ...]]] = {
    TrainingSettings: (EvaluationSettings, keys.OF_EVALUATION),
    EvaluationSettings: (TrainingSettings, keys.OF_TRAINING),
}


def read_params(path: Path, job: Job, flags: Layer, notes: list[str]) -> Layer:
    """The file's options, with DeepRacer's defaults for those that it lacks. `flags` tell which apply."""
    file = ParamsFile(path)
    if record := own_record(path) if job is TrainingSettings else None:
        _keep_edits(file, record)
    written_type = file.first(("RACE_TYPE", "DR_RACE_TYPE"), RaceType) or Given("TIME_TRIAL", FALLBACK)
    race_type = flags.get("race_type", written_type).value
    idle = tuple(prefix for owner, prefix in keys.PREFIX_OF.items() if owner != race_type)
    if "START_POS_OFFSET" in file.data and job is EvaluationSettings:
        file.data["START_POS_OFFSET"] = min(max(file.get("START_POS_OFFSET", float), 0.0), 1.0)

    layer = read_storage(file, flags, notes)
    for option in describe(job):
        if option.field in StorageOptions.model_fields:
            continue
        if given := file.first(
            (key for key in file.keys_of(option) if not key.startswith(idle)), option.kind
        ):
            layer[option.field] = given
        elif option.aliases.fallback is not None and (option.aliases.yaml or option.aliases.env):
            layer[option.field] = Given(option.aliases.fallback, FALLBACK)
    if race_type != written_type.value:
        drop_other_objects(layer, race_type)
    _locate_tracks(file, layer)
    if job is TrainingSettings:
        if record and (own := record.layer(path.parent))["parent"].value:
            layer |= {field: Given(own[field].value, SAME_RUN) for field in ("parent", "parent_checkpoint")}
        layer |= _parent(file) | _named_files(file, flags, by_default=not record)
        if (multi := (layer | flags).get("multi_config")) and multi.value and "workers" not in layer:
            count = next(k for k in itertools.count(1) if not is_file(worker_file(path, k)))
            layer["workers"] = Given(count, multi.origin)
    else:
        layer |= _cars(file, layer, race_type, flags)
    notes += _unused_keys(file, job, idle)
    return layer


def check_named_files(path: Path, given: Layer) -> None:
    file = ParamsFile(path)
    if record := own_record(path):
        _keep_edits(file, record)
    for field, names in keys.NAMED_FILES.items():
        if field not in given and (named := file.first(names, str)):
            raise InputError(
                f"{named.origin} names {named.value}, which is not found in {file.folder}. "
                f"Put it there, or give {options_of(TrainingSettings)[field].flag}."
            )


def own_record(params: Path) -> Record | None:
    """If this is the training_params.yaml in a run of ours, the settings of that run."""
    return read_record(params.parent) if params.name == PARAMS else None


def run_params(record: Record) -> dict[str, str | list[str]]:
    """A run's training_params.yaml."""
    data = params_yaml(record.in_force(".")) | {"MODEL_METADATA_FILE_S3_KEY": METADATA}
    if code := record.code.get("reward"):
        data["REWARD_FILE_S3_KEY"] = code.versions[-1].file
    return data


def worker_file(params: Path, worker: int) -> Path:
    """DeepRacer-for-Cloud numbers its workers' files from 1."""
    return params.with_name(f"worker-{worker + 1}.env")


def params_yaml(settings: TrainingSettings | EvaluationSettings) -> dict[str, str | list[str]]:
    """Settings under the keys of training_params.yaml or evaluation_params.yaml."""
    values = settings.model_dump()
    tracks = (settings.track,) if isinstance(settings.track, str) else settings.track or ()
    worlds = tuple(re.sub(r"\.(npy|csv)$", "", Path(track).name) for track in tracks)
    values["track"] = worlds[0] if len(worlds) == 1 else worlds
    cars = max(len(values.get(field, ())) for field in PER_CAR)

    data: dict[str, str | list[str]] = {"JOB_TYPE": _JOB_TYPES[type(settings)]}
    for option in describe(type(settings)):
        value = values.get(option.field, "")
        if option.aliases.yaml and spell(value) and (option.field not in PER_CAR or len(value) == cars):
            data[option.aliases.yaml[0]] = (
                list(map(spell, value)) if isinstance(value, tuple) else spell(value)
            )
    return data


def drop_other_objects(layer: Layer, race_type: str) -> None:
    """The layer was made for another kind of race: keep only the objects that this kind asks for."""
    for owner, field in COUNT_OF.items():
        if field in layer and (owner != race_type or not layer[field].value):
            del layer[field]
        if field not in layer and (placing := layer.get(f"random_{field}")) and placing.origin == FALLBACK:
            del layer[f"random_{field}"]  # the count will be ours, and so is the placing
    if race_type != "OBJECT_AVOIDANCE":
        layer.pop("obstacle_positions", None)


def _locate_tracks(file: ParamsFile, layer: Layer) -> None:
    clockwise = file.get("TRACK_DIRECTION_CLOCKWISE", bool)

    def locate(name: str) -> str:
        if clockwise is not None:
            name = re.sub(r"_c?cw$", "", name) + ("_cw" if clockwise else "_ccw")
        return str(file.find_track(name) or name)

    if "track" in layer and layer["track"].value:
        names, origin = layer["track"]
        layer["track"] = Given(locate(names) if isinstance(names, str) else tuple(map(locate, names)), origin)


def _parent(file: ParamsFile) -> Layer:
    key = "DR_LOCAL_S3_PRETRAINED_PREFIX"
    if not file.get("DR_LOCAL_S3_PRETRAINED", bool):
        return {}
    return {"parent": Given(file.require(key, str), file.origin(key))}


def _named_files(file: ParamsFile, flags: Layer, by_default: bool) -> Layer:
    """Those that are found here. `check_named_files` refuses the rest, once any bucket has been tried."""
    layer, custom = {}, file.get("DR_LOCAL_S3_CUSTOM_FILES_PREFIX", str, "custom_files")
    for field, names in keys.NAMED_FILES.items():
        if field in flags:
            file.used.update(names)
            continue
        if named := file.first(names, str):
            path, origin = file.find_file(named.value), named.origin
        else:
            path = file.find_default(custom, keys.DEFAULT_FILES[field]) if by_default else None
            origin = f"found from {Path(file.source).name}"
        if path:
            layer[field] = Given(str(path) if field == "reward" else path, origin)
    return layer


def _keep_edits(file: ParamsFile, record: Record) -> None:
    """In a run's own file, only what the user has changed counts. The rest comes from its settings.json."""
    for key, value in run_params(record).items():
        if file.data.get(key) == value:
            del file.data[key]


def _cars(file: ParamsFile, layer: Layer, race_type: str, flags: Layer) -> Layer:
    cars = {field: layer[field] for field in PER_CAR if field in layer}
    if file.is_env and race_type == "HEAD_TO_MODEL":
        for field, names in keys.OPPONENT.items():
            if field in cars and (opponent := file.first(names, str)):
                cars[field] = Given((*cars[field].value, opponent.value), cars[field].origin)
        cars["colours"] = Given(("Purple", "Orange"), FALLBACK)
    elif len({len(given.value) for given in cars.values()}) > 1:
        lengths = ", ".join(
            f"{origin.rpartition(': ')[2]} has {len(value)}" for value, origin in cars.values()
        )
        raise InputError(f"{file.source}: each car needs one item in each list, but {lengths}.")
    count = len(flags["models"].value) if "models" in flags else None
    return {field: Given(value[:count], origin) for field, (value, origin) in cars.items()}


def _unused_keys(file: ParamsFile, job: Job, idle_prefixes: tuple[str, ...]) -> list[str]:
    name, notes = Path(file.source).name, []
    other, foreign = _OTHER_JOB[job]
    if file.get("JOB_TYPE", Literal["TRAINING", "EVALUATION"]) == _JOB_TYPES[other]:
        notes.append(f"{name} was written for {_JOB_TYPES[other].lower()}, so only part of it applies.")
    file.used |= file.aliases(other) - file.aliases(job)
    file.used.update(*(fnmatch.filter(file.data, pattern) for pattern in foreign))

    known = file.aliases(job).union(keys.SPECIAL, keys.WITHOUT_EFFECT)
    return notes + file.notes(known.union(f"{prefix}*" for prefix in idle_prefixes))
