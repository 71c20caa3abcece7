"""How an option is declared. Its flag, launch argument, ROS parameter, aliases and help come from here."""

import functools
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from racecar_rl.settings.values import choices, spell


@dataclass(frozen=True)
class Aliases:
    """Where DeepRacer's files hold an option. Of several names, the first that is present counts."""

    yaml: tuple[str, ...] = ()
    """Keys of training_params.yaml or evaluation_params.yaml."""
    env: tuple[str, ...] = ()
    """Variables of run.env."""
    hyperparameter: str | None = None
    """A key of hyperparameters.json."""
    fallback: Any = None
    """DeepRacer's default, which replaces ours when such a file is given and lacks the key."""


def option(
    default: Any,
    description: str,
    *,
    yaml: str = "",
    env: str = "",
    hyperparameter: str | None = None,
    fallback: Any = None,
    **constraints: Any,
) -> Any:
    """Declare a field. `yaml` and `env` list names with spaces between; the rest goes to pydantic's Field."""
    field = Field(default, description=description, **constraints)
    field.metadata.append(Aliases(tuple(yaml.split()), tuple(env.split()), hyperparameter, fallback))
    return field


class Options(BaseModel):
    """A group of options."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        populate_by_name=True,
        defer_build=True,  # most groups are only inherited from, and need no validator of their own
    )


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
