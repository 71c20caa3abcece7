"""hyperparameters.json, read and written."""

from pathlib import Path
from typing import Any

from racecar_rl.algorithms.registry import ALGORITHMS, AlgorithmOptions
from racecar_rl.errors import InputError
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.document import FALLBACK, FLAG, Document, Given, Layer
from racecar_rl.settings.formats import parse_json
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.option import describe
from racecar_rl.settings.text import read_text

NO_LIMIT = 100_000
"""DeepRacer's way of saying that no number of episodes, and no score, ends a run."""

_OPTIONS = {key: option for option in describe(AlgorithmOptions) if (key := option.aliases.hyperparameter)}
_NEVER_USED = {"stack_size": 1, "term_cond_avg_score": float(NO_LIMIT)}
_OF_THE_OTHER = {"ppo": {"sac_alpha"}, "sac": {"beta_entropy", "num_epochs"}}
_E_GREEDY = {"e_greedy_value", "epsilon_steps"}


def read_hyperparameters(path: Path, metadata: ModelMetadata, flags: Layer, notes: list[str]) -> Layer:
    """What the file means for this model, with DeepRacer's defaults for the keys that it lacks."""
    file, known = Document(parse_json(read_text(path), str(path)), str(path)), {*_OPTIONS, *_NEVER_USED}
    if file.data and known.isdisjoint(file.data):
        raise InputError(f"{path} holds none of the keys of a hyperparameters.json, such as batch_size.")

    idle = _idle_keys(file, metadata, flags)
    layer = {}
    for key, option in _OPTIONS.items():
        if key in idle:
            continue
        if key in file.data:
            layer[option.field] = file.given(key, option.kind)
        elif metadata.algorithm == "sac" and option.field == "episodes_per_iteration":
            layer[option.field] = Given(1, FALLBACK)
        elif option.aliases.fallback is not None:
            layer[option.field] = Given(option.aliases.fallback, FALLBACK)
    if "max_episodes" in layer and (layer["max_episodes"].value or 0) >= NO_LIMIT:
        del layer["max_episodes"]
    notes += file.empty_notes(_OPTIONS.keys() - idle)
    notes += file.notes(known) + _slowness(path, layer | flags, metadata.algorithm)
    return layer


def hyperparameters_json(settings: AlgorithmOptions) -> dict[str, Any]:
    """The values in force, as DeepRacer writes them to ip/hyperparameters.json."""
    values = {key: getattr(settings, option.field) for key, option in _OPTIONS.items()} | _NEVER_USED
    values["num_episodes_between_training"] = settings.episodes_per_trace
    values["term_cond_max_episodes"] = settings.max_episodes or NO_LIMIT
    if settings.algorithm == "sac":
        values["exploration_type"] = "additive_noise"
    return {key: values[key] for key in sorted(values.keys() - _OF_THE_OTHER.get(settings.algorithm, set()))}


def _idle_keys(file: Document, metadata: ModelMetadata, flags: Layer) -> set[str]:
    idle = set(_OF_THE_OTHER[metadata.algorithm])
    if flags.keys() & {"cars", "segment_steps"} and "episodes_per_iteration" not in flags:
        idle.add("num_episodes_between_training")  # a quota would cancel those flags
    if metadata.algorithm == "sac":
        return idle | _E_GREEDY | {"exploration_type"}
    exploration = file.get("exploration_type", _OPTIONS["exploration_type"].kind)
    if "exploration_type" in flags:
        exploration = flags["exploration_type"].value
    if exploration != "e-greedy":
        return idle | _E_GREEDY
    if isinstance(metadata.actions, DiscreteActions):
        return idle
    file.used.discard("exploration_type")
    return idle | _E_GREEDY | {"exploration_type"}


def _slowness(path: Path, layer: Layer, algorithm: str) -> list[str]:
    ours = AlgorithmOptions().model_dump() | dict(ALGORITHMS[algorithm].defaults({}))
    theirs = ours | {field: given.value for field, given in layer.items() if given.origin != FLAG}
    causes = []
    if quota := theirs["episodes_per_iteration"]:
        causes.append(f"an update after {quota} whole episode{'s' if quota > 1 else ''}")
    if theirs["batch_size"] * 4 <= ours["batch_size"]:
        causes.append(f"batches of {theirs['batch_size']}")
    if theirs["epochs"] >= ours["epochs"] * 2:
        causes.append(f"{theirs['epochs']} epochs")
    if not causes:
        return []
    return [
        f"{path.name} will train much more slowly than our defaults ({', '.join(causes)}). "
        "For the defaults, give --hyperparameters none."
    ]
