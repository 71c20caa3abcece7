"""What a model that predicts cues is asked to do. It can be changed without training again."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from racecar_rl.settings.option import Options, option

CUE_NAME = "[a-z][a-z0-9_]{0,39}"
_LARGEST = 1e6


class Goal(NamedTuple):
    target: float
    """Infinite for as much as possible."""
    weight: float | None = None
    """Of each unit by which it is missed. By default, the cue's own."""


def _parse(text: str) -> tuple[str, Goal]:
    match = re.fullmatch(rf"({CUE_NAME})=([^:]+)(?::(.+))?", text.lower().replace(" ", ""))
    try:
        target, weight = (float(match[2]), float(match[3] or 0)) if match else (math.nan, 0)
    except ValueError:
        match = None
    if not match or not (abs(target) <= _LARGEST and 0 <= weight <= _LARGEST):
        raise ValueError("it should be CUE=NUMBER or CUE=NUMBER:WEIGHT, like speed=1.5")
    return match[1], Goal(target, weight if match[3] else None)


def _checked(texts: tuple[str, ...]) -> tuple[str, ...]:
    goals = tuple(goal.strip() for text in texts for goal in text.split(","))
    if len(goals_of(goals)) < len(goals):
        raise ValueError("it should name each cue once")
    return goals


def goals_of(texts: Iterable[str]) -> dict[str, Goal]:
    return dict(map(_parse, texts))


class GoalOptions(Options):
    """Goals."""

    goal: Annotated[tuple[str, ...], AfterValidator(_checked)] = option(
        (), "For a GCG model: CUE=NUMBER[:WEIGHT], like speed=1.5 (m/s) or lane=-0.2 (metres left of centre)."
    )
