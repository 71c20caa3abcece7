"""Which of training's options an environment takes."""

from collections.abc import Mapping

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.resolve import Resolved, resolve_training
from racecar_rl.settings.training import RewardOptions, StartOptions, TrainingSettings

_OPTIONS = (
    *("track", "reward", "model_metadata", "randomise", "car", "transfer"),
    *StartOptions.model_fields,
    *RewardOptions.model_fields,
    *ObjectOptions.model_fields,
)


def resolve_keywords(keywords: Mapping[str, object]) -> Resolved[TrainingSettings]:
    for name in keywords:
        if name == "seed":
            raise InputError("An environment takes its seed from reset(seed=...).")
        if name not in _OPTIONS:
            raise InputError(f"An environment has no option called {name}.{_hint(name)}")
    # Steps are scored one at a time, which seldom pays for a second process.
    return resolve_training({"reward_processes": 1, "transfer": False, **keywords})


def _hint(name: str) -> str:
    if name in TrainingSettings.model_fields:
        return " It belongs to racecar train."
    return did_you_mean(name, (*_OPTIONS, "observation", "render_mode"))
