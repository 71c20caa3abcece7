"""Paths among the options are made absolute, so that every process of a job finds the same files."""

# ruff: noqa: PTH112 - unlike Path.is_dir, os.path.isdir never raises

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from racecar_rl.settings.document import Given, Layer
from racecar_rl.settings.objects import POOL, SELF
from racecar_rl.settings.text import is_file
from racecar_rl.settings.world import read_car

_MODEL_MARKS = (
    "model/*.ckpt*",
    "model/*.pb",
    "agent/*.pb",
    "*.pb",
    "training-simtrace",
    "*/training-simtrace",
)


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


def relative(path: str, start: str | Path = ".") -> str:
    """With forward slashes. A name, or a path on another of Windows' drives, stays as it is."""
    if not Path(path).is_absolute() or Path(path).drive.lower() != absolute(start).drive.lower():
        return path
    return Path(os.path.relpath(path, start)).as_posix()


def lies_in(location: str, folder: str) -> bool:
    """Whether it is that folder or under it, however either is spelled. Either may be an s3:// address."""
    inner, outer = (
        name if "://" in name else os.path.realpath(absolute(name)) for name in (location, folder)
    )
    return Path(inner).is_relative_to(outer)


def params_in(folder: Path) -> Path | None:
    """A model's training_params.yaml. DeepRacer's console adds an id to the name, and a team its numbers."""
    return min(filter(is_file, folder.glob("training_params*.yaml")), default=None)


def holds_model(folder: Path) -> bool:
    """Whether it is a run or a model, and not merely a folder of inputs that has the same name."""
    return os.path.isdir(folder) and any(any(folder.glob(mark)) for mark in _MODEL_MARKS)


def _params(path: Path) -> Path:
    path = absolute(path)
    if not os.path.isdir(path):
        return path
    return path / "run.env" if is_file(path / "run.env") else params_in(path) or path / "run.env"


def _file_or_name(text: str, suffixes: tuple[str, ...]) -> str:
    """A file wins over a built-in of the same name, and its suffix may be left out."""
    for name in (text, *(text + suffix for suffix in suffixes)):
        if is_file(path := absolute(name)):
            return str(path)
    return str(absolute(text)) if os.sep in text or "/" in text or text.endswith(".py") else text


def _reward(text: str) -> str:
    """Naming a built-in reward exactly never runs a script that happens to have its name."""
    return _file_or_name(text, () if text in ("progress", "centre-line", "lap-time") else (".py",))


def _model(text: str) -> str:
    """A run's name may hold slashes too, so only a file or a model's folder counts as a path."""
    return str(path) if is_file(path := absolute(text)) or holds_model(path) else text


def _out(text: str) -> str:
    return text if "://" in text else str(absolute(text))


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "params": _params,
    "model_metadata": absolute,
    "hyperparameters": absolute,
    "track": lambda text: _file_or_name(text, (".npy", ".csv")),
    "reward": _reward,
    "parent": _model,
    "models": _model,
    "opponent": lambda text: text if text in (SELF, POOL) else _model(text),
    "car": lambda text: read_car(absolute(text)) if text.lower().endswith((".yaml", ".yml")) else text,
    "out": _out,
    "cues": absolute,
    "rollouts": _out,
    "metrics_to": _out,
    "simtrace_to": _out,
    "mp4_to": _out,
}
