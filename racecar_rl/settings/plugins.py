"""Classes from outside racecar_rl, which options name as module:Class or by an entry point."""

import contextlib
import pkgutil
import sys
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, WrapValidator

from racecar_rl.errors import InputError

ClassPath = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$", max_length=500)]


def installed(kind: str) -> Any:
    """For an option's type. The name of an entry point in the group racecar_rl.KIND stands for its class."""

    def validate(name: Any, as_declared: Callable[[Any], str]) -> str:
        with contextlib.suppress(ValidationError):
            return as_declared(name)
        points = entry_points(group=f"racecar_rl.{kind}", name=str(name))
        return as_declared(next((point.value for point in points), name))

    return WrapValidator(validate)


def import_class(path: str) -> Any:
    """The module may also be in the current folder. Only training calls this, and racing never does."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} cannot be imported: {type(error).__name__}: {error}") from error
    if not isinstance(found, type):
        raise InputError(f"{path} is not a class.")
    return found
