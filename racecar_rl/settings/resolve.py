"""From what the user gave to a job's settings: defaults, then files, then flags."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.buckets import with_addresses
from racecar_rl.settings.conflicts import Citations, check_evaluation, check_training
from racecar_rl.settings.describe import describe
from racecar_rl.settings.document import DEFAULT, FALLBACK, FLAG, Given, Layer, have_no_effect
from racecar_rl.settings.evaluation import EvaluationSettings, grid_size
from racecar_rl.settings.families import MODEL_FREE, OPTIONAL, family_of, metadata_for
from racecar_rl.settings.hyperparameters import read_hyperparameters
from racecar_rl.settings.metadata import DEFAULT_METADATA, ModelMetadata, read_metadata
from racecar_rl.settings.objects import COUNT_OF, DEFAULT_OBJECTS, ObjectOptions
from racecar_rl.settings.option import Options
from racecar_rl.settings.params import Job, read_params
from racecar_rl.settings.paths import with_absolute_paths
from racecar_rl.settings.simulation import SimulationSettings
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import parse_value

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
    """For each option: "default", "DeepRacer's default", a file's name and key, or "flag"."""


def resolve_training(flags: Mapping[str, object]) -> Resolved[TrainingSettings]:
    """`flags` holds only what the user gave, by launch argument, as typed values or as text."""
    notes: list[str] = []
    flagged = _read_flags(flags, TrainingSettings)
    given = _with_params(flagged, TrainingSettings, notes)
    path = _value(given, "model_metadata")
    if read := read_metadata(path, notes) if path else None:
        given.setdefault("algorithm", Given(read.algorithm, f"{path.name}: training_algorithm"))
    algorithm = _value(given, "algorithm") or "ppo"
    family, metadata = family_of(algorithm), metadata_for(algorithm, read, path)
    if family is MODEL_FREE and (path := _value(given, "hyperparameters")):
        given = read_hyperparameters(path, metadata, flagged, notes) | given
    defaults = family.defaults(
        {field: value for field, (value, _) in given.items()} | {"algorithm": algorithm}
    )
    given = {field: Given(value, DEFAULT) for field, value in defaults.items()} | given
    resolved = _resolved(TrainingSettings, given, metadata, notes)
    cite = Citations(resolved.settings, resolved.origins)
    check_training(resolved.settings, cite)
    family.check(resolved.settings, metadata, cite)
    return replace(resolved, notes=(*notes, *idle_notes(resolved.settings, resolved.origins)))


def resolve_evaluation(flags: Mapping[str, object]) -> Resolved[EvaluationSettings]:
    """`flags` are as for training."""
    notes: list[str] = []
    given = _with_params(_read_flags(flags, EvaluationSettings), EvaluationSettings, notes)
    resolved = _resolved(EvaluationSettings, given, DEFAULT_METADATA, notes)
    check_evaluation(resolved.settings, resolved.origins)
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


def _flag_values(flags: Mapping[str, object], job: type[Options]) -> dict[str, Any]:
    return {field: value for field, (value, _) in _read_flags(flags, job).items()}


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
    given = with_absolute_paths(with_addresses(file | flags, training=job is TrainingSettings))
    if count := COUNT_OF.get(_value(given, "race_type")):
        given.setdefault(count, Given(DEFAULT_OBJECTS, DEFAULT))
    if positions := _value(given, "obstacle_positions"):
        origin = given["obstacle_positions"].origin
        given |= {"obstacles": Given(len(positions), origin), "random_obstacles": Given(False, origin)}
    return given


def idle_notes(settings: TrainingSettings, origins: Mapping[str, str]) -> list[str]:
    """A sentence that names the options that were given, and mean nothing to the algorithm."""
    idle = OPTIONAL - family_of(settings.algorithm).uses(settings)
    flags = [
        option.flag
        for option in describe(TrainingSettings)
        if option.field in idle and origins[option.name] not in (DEFAULT, FALLBACK)
    ]
    return [f"{have_no_effect(flags)} on this run of --algorithm {settings.algorithm}."] if flags else []


def _resolved(
    job: type[Settings], given: Layer, metadata: ModelMetadata, notes: list[str]
) -> Resolved[Settings]:
    settings = job.model_validate({field: value for field, (value, _) in given.items()})
    origins = {
        each.name: given[each.field].origin if each.field in given else DEFAULT for each in describe(job)
    }
    return Resolved(settings, metadata, tuple(notes), origins)


def _value(layer: Layer, field: str) -> Any:
    return layer[field].value if field in layer else None
