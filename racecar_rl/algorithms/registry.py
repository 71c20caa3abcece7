"""From `--algorithm` to an algorithm: one of ours, or a Learner of the user's."""

import importlib
from dataclasses import replace
from typing import Annotated, Any, Literal

from racecar_rl.algorithms.declaration import Declaration
from racecar_rl.algorithms.gcg.options import GCG, GcgOptions
from racecar_rl.algorithms.model_based.options import MODEL_BASED, ModelBasedOptions, PlanningOptions
from racecar_rl.algorithms.model_free.options import MODEL_FREE_OPTIONS, model_free, network_defaults
from racecar_rl.algorithms.ppo.options import PPO, PpoOptions
from racecar_rl.algorithms.sac.options import SAC, SacOptions
from racecar_rl.errors import InputError
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.learning import LearningOptions
from racecar_rl.settings.metadata import DEFAULT_METADATA, ModelMetadata
from racecar_rl.settings.option import Options, option
from racecar_rl.settings.plugins import ClassPath, installed

ALGORITHMS = {"ppo": PPO, "sac": SAC, **dict.fromkeys(("me-trpo", "mb-mpo", "mpc"), MODEL_BASED), "gcg": GCG}
OF_DEEPRACER = ("ppo", "sac")
"""Those that a model_metadata.json can name."""
_Name = Literal["ppo", "sac", "me-trpo", "mb-mpo", "mpc", "gcg"]


class AlgorithmChoice(Options):
    """The algorithm."""

    algorithm: Annotated[_Name | ClassPath, installed("algorithms")] = option(
        "ppo", "One of ours, or your own as module:Class. By default, the one in the model metadata."
    )
    algorithm_options: tuple[str, ...] = option((), "An option of your own algorithm, as NAME=VALUE.")


class AlgorithmOptions(
    GcgOptions, PlanningOptions, ModelBasedOptions, SacOptions, PpoOptions, LearningOptions, AlgorithmChoice
):
    """Every algorithm's."""


OPTIONAL = {*AlgorithmOptions.model_fields, *MODEL_FREE_OPTIONS} - {"algorithm"}
"""The options that mean nothing to some algorithm."""
PER_JOB = {name for each in ALGORITHMS.values() for name in each.per_job}
CHANGEABLE = {name for each in ALGORITHMS.values() for name in each.changeable}


def traits_of(algorithm: str) -> Declaration:
    """For whoever only drives or shows a run. A user's class is not imported, so it adds no defaults."""
    return ALGORITHMS.get(algorithm) or model_free(algorithm, DEFAULT_METADATA, (), network_defaults)


def declaration_of(algorithm: str) -> Declaration:
    if algorithm in ALGORITHMS:
        return ALGORITHMS[algorithm]
    return importlib.import_module(traits_of(algorithm).training).declare(algorithm)


def training_of(algorithm: str) -> Any:
    """The module that the declaration names. Each is slow to import, so only the chosen one is."""
    return importlib.import_module(traits_of(algorithm).training)


def suits(algorithm: str, metadata: ModelMetadata) -> bool:
    chooses = isinstance(declaration_of(algorithm).metadata.actions, DiscreteActions)
    return chooses or not isinstance(metadata.actions, DiscreteActions)


def metadata_for(algorithm: str, read: ModelMetadata | None, source: object) -> ModelMetadata:
    """The model that an algorithm trains. In DeepRacer's format it says SAC if it squashes, and else PPO."""
    default = declaration_of(algorithm).metadata
    if read and not suits(algorithm, read):
        raise InputError(
            f"--algorithm {algorithm} needs a continuous action_space, and that of {source} is discrete."
        )
    return replace(read or default, algorithm=default.algorithm)
