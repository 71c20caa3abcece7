"""From what the user gave to a job's settings: defaults, then the parent, then files, then flags."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from pydantic_core import to_jsonable_python

from racecar_rl.algorithms.registry import (
    OF_DEEPRACER,
    OPTIONAL,
    declaration_of,
    metadata_for,
    suits,
    traits_of,
)
from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.buckets import with_addresses
from racecar_rl.settings.document import (
    DEFAULT,
    FALLBACK,
    FLAG,
    UNNAMED,
    Citations,
    Given,
    Layer,
    have_no_effect,
    values_of,
)
from racecar_rl.settings.evaluation import MAX_RACERS, EvaluationSettings, grid_size
from racecar_rl.settings.hyperparameters import read_hyperparameters
from racecar_rl.settings.metadata import (
    DEFAULT_METADATA,
    ModelMetadata,
    read_metadata,
    require_distinct_actions,
)
from racecar_rl.settings.objects import COUNT_OF, DEFAULT_OBJECTS, POOL, RACERS, SELF, ObjectOptions
from racecar_rl.settings.option import Options, describe
from racecar_rl.settings.params import Job, check_named_files, read_params
from racecar_rl.settings.parent import Parent, repeated_run
from racecar_rl.settings.paths import with_absolute_paths
from racecar_rl.settings.simulation import SimulationSettings
from racecar_rl.settings.storage import CopyOptions
from racecar_rl.settings.training import DEFAULT_TRACK, TrainingSettings
from racecar_rl.settings.values import parse_value
from racecar_rl.settings.world import car_for

Settings = TypeVar("Settings", TrainingSettings, EvaluationSettings)
Group = TypeVar("Group", bound=Options)


@dataclass(frozen=True)
class Resolved(Generic[Settings]):
    settings: Settings
    metadata: ModelMetadata
    """The model to train. In a race each model brings its own, and this is only the default."""
    notes: tuple[str, ...]
    """Sentences to show once, at the start."""
    origins: dict[str, str]
    """For each option: "default", "DeepRacer's default", "the parent", a file's name and key, or "flag"."""


def resolve_locations(flags: Mapping[str, object]) -> Resolved[TrainingSettings]:
    """What the files and flags say alone, unchecked: enough to find the storage, the run and the parent."""
    named = _with_params(_read_flags(flags, TrainingSettings), TrainingSettings, [])
    return _resolved(TrainingSettings, named, DEFAULT_METADATA, [])


def resolve_training(flags: Mapping[str, object], parent: Parent | None = None) -> Resolved[TrainingSettings]:
    """`flags` holds only what the user gave, by launch argument, as typed values or as text."""
    notes: list[str] = []
    flagged = _read_flags(flags, TrainingSettings)
    named = _with_params(flagged, TrainingSettings, notes)
    if params := _value(named, "params"):
        check_named_files(params, named)
        parent = repeated_run(params) or parent
    theirs = parent.offered() if parent else {}
    if params and "track" not in theirs | named:
        notes.append(f"{params.name} names no track, so {DEFAULT_TRACK} is used.")

    path = _value(named, "model_metadata")
    read = read_metadata(path, notes) if path else None
    if read and not (parent and read == parent.metadata):
        require_distinct_actions(read, str(path))
    algorithm = _value(theirs, "algorithm") or "ppo"
    if read and algorithm in OF_DEEPRACER:
        named.setdefault("algorithm", Given(read.algorithm, f"{path.name}: training_algorithm"))
    algorithm = _value(named, "algorithm") or algorithm
    if parent and "model_metadata" not in named and suits(algorithm, parent.metadata):
        read = parent.metadata
    declaration, metadata = declaration_of(algorithm), metadata_for(algorithm, read, path)
    if declaration.model_free and (path := _value(theirs | named, "hyperparameters")):
        named = read_hyperparameters(path, metadata, flagged, notes) | named

    # DeepRacer's defaults for the keys that a file lacks are defaults too, so the parent lies above them.
    chosen = {field: given for field, given in named.items() if given.origin != FALLBACK}
    if "opponent" in flagged and _value(theirs, "race_type") not in RACERS:
        chosen.setdefault("race_type", Given("HEAD_TO_MODEL", FLAG))
    given = _with_objects(named | (parent.beneath(chosen) if parent else {}) | chosen)
    if _value(given, "race_type") not in RACERS:
        if _value(flagged, "opponent") not in (None, (SELF, POOL)):  # the default may be written out
            raise InputError("--opponent needs --race-type HEAD_TO_MODEL or F1.")
        given.pop("opponent", None)
    if not _value(given, "car"):
        if parent and parent.metadata.version == metadata.version:
            given["car"] = Given(parent.metadata.car, parent.origin)
        else:
            given["car"] = Given(car_for(metadata.version), DEFAULT)
    metadata = replace(metadata, car=given["car"].value)
    defaults = declaration.defaults(values_of(given) | {"algorithm": algorithm})
    given = {field: Given(value, DEFAULT) for field, value in defaults.items()} | given
    resolved = _resolved(TrainingSettings, given, metadata, notes)
    cite = Citations(resolved.settings, resolved.origins)
    _check_training(resolved.settings, cite)
    declaration.check(resolved.settings, metadata, cite)
    return replace(resolved, notes=(*notes, *idle_notes(resolved.settings, resolved.origins)))


def resolve_evaluation(flags: Mapping[str, object]) -> Resolved[EvaluationSettings]:
    """`flags` are as for training."""
    notes: list[str] = []
    given = _with_objects(_with_params(_read_flags(flags, EvaluationSettings), EvaluationSettings, notes))
    resolved = _resolved(EvaluationSettings, given, DEFAULT_METADATA, notes)
    _check_evaluation(resolved.settings, resolved.origins)
    return resolved


def resolve_simulation(flags: Mapping[str, object]) -> SimulationSettings:
    """A race type brings the objects and cars that it would bring to a race."""
    objects = set(ObjectOptions.model_fields)
    race = resolve_evaluation({name: value for name, value in flags.items() if name in objects}).settings
    given = {"cars": grid_size(race)} | _flag_values(flags, SimulationSettings)
    return SimulationSettings.model_validate(given | race.model_dump(include=objects))


def resolve_flags(flags: Mapping[str, object], job: type[Group]) -> Group:
    """For a job that reads no file of options."""
    return job.model_validate(_flag_values(flags, job))


def absolute_flags(flags: Mapping[str, object]) -> dict[str, Any]:
    """Training's, checked and as JSON's values. They then mean the same from any folder."""
    return to_jsonable_python(_flag_values(flags, TrainingSettings))


def _flag_values(flags: Mapping[str, object], job: type[Options]) -> dict[str, Any]:
    return values_of(_read_flags(flags, job))


def _read_flags(flags: Mapping[str, object], job: type[Options]) -> Layer:
    options = {name: option for option in describe(job) for name in (option.field, option.name)}
    layer = {}
    for name, value in flags.items():
        if name not in options:
            raise InputError(f"There is no option called {name}.{did_you_mean(name, options)}")
        option = options[name]
        layer[option.field] = Given(parse_value(value, option.kind, option.flag), FLAG)
    return with_absolute_paths(layer)


def _with_params(flags: Layer, job: Job, notes: list[str]) -> Layer:
    path = _value(flags, "params")
    file = read_params(path, job, flags, notes) if path else {}
    if "obstacles" in flags or _value(flags, "random_obstacles"):
        file.pop("obstacle_positions", None)  # they would cancel those flags
    return with_absolute_paths(with_addresses(file | flags, training=job is TrainingSettings))


def _with_objects(given: Layer) -> Layer:
    if count := COUNT_OF.get(_value(given, "race_type")):
        given.setdefault(count, Given(DEFAULT_OBJECTS, DEFAULT))
    if positions := _value(given, "obstacle_positions"):
        origin = given["obstacle_positions"].origin
        given |= {"obstacles": Given(len(positions), origin), "random_obstacles": Given(False, origin)}
    return given


def idle_notes(settings: TrainingSettings, origins: Mapping[str, str]) -> list[str]:
    """A sentence that names the options that were given, and mean nothing to the algorithm."""
    idle = OPTIONAL - declaration_of(settings.algorithm).uses(settings)
    flags = [
        option.flag
        for option in describe(TrainingSettings)
        if option.field in idle and origins[option.name] not in UNNAMED
    ]
    return [f"{have_no_effect(flags)} on this run of --algorithm {settings.algorithm}."] if flags else []


def _resolved(
    job: type[Settings], given: Layer, metadata: ModelMetadata, notes: list[str]
) -> Resolved[Settings]:
    settings = job.model_validate(values_of(given))
    origins = {
        each.name: given[each.field].origin if each.field in given else DEFAULT for each in describe(job)
    }
    return Resolved(settings, metadata, tuple(notes), origins)


def _value(layer: Layer, field: str) -> Any:
    return layer[field].value if field in layer else None


def _check_training(settings: TrainingSettings, cite: Citations) -> None:
    """Whatever the algorithm."""
    _check_objects(settings, cite)
    if settings.race_type in RACERS:
        cite.refuse(
            cite["race_type"],
            ("algorithm", not traits_of(settings.algorithm).model_free, "it drives alone"),
            ("device", settings.device == "cuda", "a GPU drives one car in each world"),
            ("observation", settings.observation == "state", "the state shows an empty road"),
        )
    if settings.resume and settings.overwrite:
        raise InputError("Give --resume or --overwrite, not both.")
    if settings.device == "cuda":
        _check_gpu(settings, cite)


def _check_evaluation(settings: EvaluationSettings, origins: Mapping[str, str]) -> None:
    cite, cars = Citations(settings, origins), len(settings.models)
    _check_objects(settings, cite)
    if settings.leaderboard and settings.tournament:
        raise InputError("Give --leaderboard or --tournament, not both.")
    ranking = "--leaderboard" if settings.leaderboard else "--tournament" if settings.tournament else ""
    if cars > MAX_RACERS and not ranking:
        raise InputError(
            f"At most {MAX_RACERS} models can race at once, not {cars}. --leaderboard ranks any number."
        )
    for field in ("names", "colours"):
        if 0 < cars < (count := len(getattr(settings, field))) and origins[field] == FLAG:
            raise InputError(f"--{field} has {count} items, which is more than there are models ({cars}).")
    for field in CopyOptions.model_fields:
        if ranking and getattr(settings, field):
            raise InputError(f"{cite[field]} is for the cars of one race, not for {ranking}.")
    if settings.continuous and settings.spread_starts:
        raise InputError(
            f"{cite['continuous']} has only one start. Give --no-continuous with --spread-starts."
        )


def _check_objects(settings: ObjectOptions, cite: Citations) -> None:
    if settings.lane_time_min > settings.lane_time_max:
        raise InputError(f"{cite['lane_time_min']} must not be above {cite['lane_time_max']}.")


def _check_gpu(settings: TrainingSettings, cite: Citations) -> None:
    alone = "one process drives every car and learns, in turn"
    cite.refuse(
        "--device cuda",
        ("simulator", settings.simulator != "builtin", "only the built-in simulator runs on a GPU"),
        ("algorithm", not traits_of(settings.algorithm).gpu_learner, "only PPO runs on a GPU"),
        ("network", ":" in settings.network, "only our own networks run on a GPU"),
        ("observation", settings.observation == "state", "a GPU drives from the sensors"),
        ("workers", settings.workers > 1, alone),
        ("ray", settings.ray, alone),
        ("sync", settings.sync != "sync", alone),
        (
            "episodes_per_iteration",
            settings.episodes_per_iteration,
            "a GPU drives a fixed number of steps between updates. Give --cars in its place",
        ),
    )
