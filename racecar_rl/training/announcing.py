"""What every start of training says first: its reward, and how it differs from its parent."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from racecar_rl.algorithms.registry import declaration_of
from racecar_rl.console import log, short
from racecar_rl.evaluation.announcing import listed
from racecar_rl.race.rewards.choose import builtin_name
from racecar_rl.settings.document import PARENT
from racecar_rl.settings.option import describe
from racecar_rl.settings.resolve import Resolved
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell
from racecar_rl.store.lookup import FoundModel


def say_reward(settings: TrainingSettings) -> None:
    if "cues" in declaration_of(settings.algorithm).uses(settings):
        cues = f", with the cues of {short(str(settings.cues))}" if settings.cues else ""
        log.info("Reward: none, since %s drives by goals%s.", settings.algorithm.upper(), cues)
    elif name := builtin_name(settings.reward):
        log.info("Reward: %s, built in.", name)
    else:
        log.info("Reward: %s", short(settings.reward))


def say_parent(resolved: Resolved[TrainingSettings], parent: FoundModel) -> None:
    log.info("Continuing from %s, checkpoint %s.", short(parent.source), parent.checkpoint_name)
    log.info("Differences from it: %s.", "; ".join(_differences(resolved, parent)) or "none")
    if resolved.origins["reward"] == PARENT:
        if edited := parent.edited_reward():
            log.warning(
                "Note: %s has changed since the parent trained. To use it, give it as --reward.",
                short(str(edited)),
            )
    elif "reward" not in parent.as_parent.layer and builtin_name(resolved.settings.reward):
        log.warning("Note: only a run of racecar_rl passes on its reward. Give another with --reward.")


def _differences(resolved: Resolved[TrainingSettings], parent: FoundModel) -> Iterator[str]:
    theirs = parent.as_parent.offered()
    for option in describe(TrainingSettings):
        new = getattr(resolved.settings, option.field)
        if option.field not in theirs or option.field == "hyperparameters":
            continue
        old = theirs[option.field].value
        if resolved.origins[option.name] != PARENT and _text(option.field, new) != _text(option.field, old):
            yield f"{option.flag} {_text(option.field, new)} (was {_text(option.field, old)})"
    if resolved.metadata.car != parent.as_parent.metadata.car:
        yield f"--car {resolved.metadata.car} (was {parent.as_parent.metadata.car})"
    old, new = parent.as_parent.metadata.to_json(), resolved.metadata.to_json()
    if keys := [key for key in new if new[key] != old.get(key)]:
        yield f"the model metadata's {', '.join(keys)}"


def _text(field: str, value: Any) -> str:
    if field in ("track", "opponent"):
        return listed([Path(name).stem for name in value])
    return short(spell(value)) or "unset"
