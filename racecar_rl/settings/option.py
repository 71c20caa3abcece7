"""How an option is declared. Its flag, launch argument, ROS parameter, aliases and help come from here."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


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

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, populate_by_name=True)
