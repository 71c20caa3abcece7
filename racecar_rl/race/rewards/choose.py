"""From the `reward` option to a reward."""

from collections.abc import Sequence
from pathlib import Path

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.race.rewards.builtin import BUILTIN_REWARDS, BuiltinReward
from racecar_rl.race.rewards.file import FileReward
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rewards.trial import RewardTrial, run_trial
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.text import is_file
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.track.track import Track

_BY_LETTERS = {name.replace("-", ""): name for name in BUILTIN_REWARDS}


def builtin_name(reward: str) -> str | None:
    """The built-in reward that is meant, or None for a file."""
    path = Path(reward)
    if path.name != reward or path.suffix or is_file(path):
        return None
    if name := _BY_LETTERS.get("".join(filter(str.isalpha, reward.lower())).replace("center", "centre")):
        return name
    known = [*BUILTIN_REWARDS, *(file.name for file in Path().glob("*.py"))]
    raise InputError(
        f"There is no file or built-in reward called {reward}.{did_you_mean(reward, known)} "
        f"The built-in rewards are {', '.join(BUILTIN_REWARDS)}."
    )


def make_reward(settings: TrainingSettings, tracks: Sequence[Track], rules: Rules, worker: int = 0) -> Reward:
    if name := builtin_name(settings.reward):
        return BuiltinReward(name, tracks)
    return FileReward.for_job(settings, tracks, rules.seed, worker)


def try_reward(
    settings: TrainingSettings, metadata: ModelMetadata, tracks: Sequence[Track], rules: Rules
) -> RewardTrial | None:
    """None for a built-in reward. Raises InputError if a file's function cannot work."""
    return None if builtin_name(settings.reward) else run_trial(settings, metadata, tracks, rules)
