"""Paths among the options are made absolute, so that every process of a job finds the same files."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from racecar_rl.settings.document import Given, Layer
from racecar_rl.settings.text import is_file


def with_absolute_paths(layer: Layer) -> Layer:
    def convert(field: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(convert(field, item) for item in value)
        return None if value is None else _CONVERSIONS[field](value)

    return layer | {
        field: Given(convert(field, value), origin)
        for field, (value, origin) in layer.items()
        if field in _CONVERSIONS
    }


def absolute(path: str | Path) -> Path:
    """Launch arguments pass through no shell, so `~` is expanded here. Links keep their names."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def lies_in(location: str, folder: str) -> bool:
    """Whether it is that folder or under it, however either is spelled. Either may be an s3:// address."""
    inner, outer = (
        name if "://" in name else os.path.realpath(absolute(name)) for name in (location, folder)
    )
    return Path(inner).is_relative_to(outer)


def _params(path: Path) -> Path:
    return absolute(path / "run.env" if os.path.isdir(absolute(path)) else path)  # noqa: PTH112


def _file_or_name(text: str) -> str:
    is_path = os.sep in text or text.endswith(".py") or is_file(absolute(text))
    return str(absolute(text)) if is_path else text


def _model(text: str) -> str:
    """A run's name may hold slashes too, so only what exists counts as a path."""
    return str(absolute(text)) if os.path.lexists(absolute(text)) else text


def _out(text: str) -> str:
    return text if "://" in text else str(absolute(text))


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "params": _params,
    "model_metadata": absolute,
    "hyperparameters": absolute,
    "track": _file_or_name,
    "reward": _file_or_name,
    "parent": _model,
    "models": _model,
    "out": _out,
    "cues": absolute,
    "rollouts": _out,
    "metrics_to": _out,
    "simtrace_to": _out,
    "mp4_to": _out,
}
