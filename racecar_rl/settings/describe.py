"""The declarations as plain facts, for flags, launch arguments, file readers and the reference tables."""

import functools
from dataclasses import dataclass
from typing import Any

from racecar_rl.settings.option import Aliases, Options
from racecar_rl.settings.values import choices, spell


@dataclass(frozen=True)
class OptionInfo:
    name: str
    """The launch argument and ROS parameter."""
    description: str
    default: str
    """As a launch argument would give it. Empty if there is none."""
    choices: tuple[str, ...]
    aliases: Aliases
    field: str
    """The attribute of the settings, which differs from the name where that is a Python keyword."""
    kind: Any
    """The type, with its constraints."""
    group: str

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


@functools.cache
def options_of(settings: type[Options]) -> dict[str, OptionInfo]:
    """Every option by its field, in the order of declaration."""
    options = {}
    for field, declared in settings.model_fields.items():
        group = next(base for base in reversed(settings.mro()) if field in getattr(base, "model_fields", ()))
        aliases = next((item for item in declared.metadata if isinstance(item, Aliases)), Aliases())
        options[field] = OptionInfo(
            name=declared.alias or field,
            description=declared.description or "",
            default=spell(declared.default),
            choices=choices(declared.annotation),
            aliases=aliases,
            field=field,
            kind=declared.rebuild_annotation(),
            group=(group.__doc__ or group.__name__).rstrip("."),
        )
    return options


def describe(settings: type[Options]) -> list[OptionInfo]:
    return list(options_of(settings).values())
