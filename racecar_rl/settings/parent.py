"""An earlier model's settings, as the layer between the defaults and the user's files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from racecar_rl.algorithms.registry import OPTIONAL, PER_JOB, declaration_of, traits_of
from racecar_rl.settings.document import PARENT, SAME_RUN, Given, Layer, values_of
from racecar_rl.settings.metadata import ModelMetadata, read_metadata
from racecar_rl.settings.option import describe
from racecar_rl.settings.params import drop_other_objects, own_record, read_params
from racecar_rl.settings.paths import params_in, with_absolute_paths
from racecar_rl.settings.record import METADATA, Record
from racecar_rl.settings.storage import StorageOptions
from racecar_rl.settings.training import TeamOptions, TrainingSettings

LIMITS = {"seconds", "steps", "max_episodes"}
HOW_IT_STARTED = {"out", "resume", "overwrite", "params", "model_metadata", *StorageOptions.model_fields}
_LINEAGE = {"name", "parent", "parent_checkpoint", "car"}  # the car comes with the model's metadata
_MACHINE = {"device", "reward_processes", "compile_reward", *TeamOptions.model_fields}
_RECORDING = {"trace", "video", "final_video", "profile", "curve_trials"}
NOT_INHERITED = frozenset(HOW_IT_STARTED | LIMITS | _LINEAGE | _MACHINE | _RECORDING | PER_JOB)
"""These belong to one job on one machine, and not to the model that it made."""

_SIZES = {"cars", "segment_steps", "batch_size"}
_HYPERPARAMETERS = {option.field for option in describe(TrainingSettings) if option.aliases.hyperparameter}


class Parent(NamedTuple):
    layer: Layer
    """All that is known of how it trained."""
    metadata: ModelMetadata
    withheld: frozenset[str] = NOT_INHERITED
    origin: str = PARENT

    def offered(self) -> Layer:
        return {field: given for field, given in self.layer.items() if field not in self.withheld}

    def beneath(self, named: Layer) -> Layer:
        """What the child takes. A value that only followed from one that the user has changed is left out."""
        layer, theirs = self.offered(), values_of(self.layer)
        ours = values_of(layer | named)
        old, new = _defaults(theirs), _defaults(ours)
        dropped = {field for field in layer if theirs[field] == old[field] != new[field]}
        if traits_of(ours["algorithm"]).training != traits_of(theirs["algorithm"]).training:
            dropped |= OPTIONAL - {"network"}
        if ours["algorithm"] != theirs["algorithm"]:
            dropped.add("algorithm_options")
        if ours.get("device", "cpu") != theirs.get("device", "cpu"):
            dropped |= _SIZES
        if "hyperparameters" in named and named["hyperparameters"].value is None:
            dropped |= _HYPERPARAMETERS
        if named.keys() & {"cars", "segment_steps"} and traits_of(ours["algorithm"]).model_free:
            dropped.add("episodes_per_iteration")  # a quota would cancel them
        if theirs.get("obstacle_positions") and named.keys() & {"obstacles", "random_obstacles"}:
            dropped |= {"obstacle_positions", "random_obstacles"}
        if ours.get("race_type") != theirs.get("race_type"):
            drop_other_objects(layer, ours["race_type"])
        return {field: Given(x.value, self.origin) for field, x in layer.items() if field not in dropped}


def run_layer(record: Record, folder: Path) -> Layer:
    """Its hyperparameters are among its options already, so the file that they came from is not needed."""
    return record.layer(folder) | {"hyperparameters": Given(None, PARENT)}


def deepracer_layer(folder: Path) -> Layer:
    """What a model's folder says of its training, as --params would read it."""
    path = params_in(folder)
    return with_absolute_paths(read_params(path, TrainingSettings, {}, [])) if path else {}


def repeated_run(params: Path) -> Parent | None:
    """A run's own training_params.yaml brings all of that run's settings, and its limits too."""
    if not (record := own_record(params)):
        return None
    layer = run_layer(record, params.parent)
    if layer["multi_config"].value:  # the further tracks are the workers' own
        layer["track"] = Given(layer["track"].value[: len(record.settings["track"])], PARENT)
    withheld = frozenset({*HOW_IT_STARTED, "ray"})  # a run never chooses which machines are contacted
    metadata = read_metadata(params.parent / METADATA)
    car = record.in_force(str(params.parent)).car_of(metadata.version)
    return Parent(layer, replace(metadata, car=car), withheld, SAME_RUN)


def _defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    declared = {name: field.default for name, field in TrainingSettings.model_fields.items()}
    return declared | dict(declaration_of(values["algorithm"]).defaults(values))
