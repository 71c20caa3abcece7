"""From the `reward` option to a reward."""

from collections.abc import Sequence
from pathlib import Path

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.race.rewards.builtin import BUILTIN_REWARDS, BuiltinReward
from racecar_rl.race.rewards.file import FileReward
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rewards.trial import RewardTrial, open_reward_file, run_trial
from racecar_rl.race.rewards.trial_drive import drive_trial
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
    return open_reward_file(settings, tracks, rules.seed, worker)


def compile_if_it_pays(
    reward: Reward, settings: TrainingSettings, metadata: ModelMetadata, tracks: Sequence[Track], rules: Rules
) -> str | None:
    """What to tell the user, if it was tried. Compiling takes seconds, so a short run goes without."""
    limits = (settings.steps, 100_000), (settings.seconds, 3), (settings.max_episodes, 1000)
    is_long = all(limit is None or limit >= least for limit, least in limits)
    if not (
        isinstance(reward, FileReward)
        and (is_long if settings.compile_reward is None else settings.compile_reward)
    ):
        return None
    reason = reward.compile(drive_trial(metadata, tracks, rules))
    return (
        f"The reward is not compiled, and runs in Python: {reason}." if reason else "The reward is compiled."
    )


def try_reward(
    settings: TrainingSettings, metadata: ModelMetadata, tracks: Sequence[Track], rules: Rules
) -> RewardTrial | None:
    """None for a built-in reward. Raises InputError if a file's function cannot work."""
    return None if builtin_name(settings.reward) else run_trial(settings, metadata, tracks, rules)
