"""The libraries that only some jobs need, and how to get them."""

import sys
from importlib.util import find_spec
from typing import NamedTuple


class Extra(NamedTuple):
    name: str
    """In pyproject.toml."""
    requirement: str
    purpose: str


EXTRAS = {
    "torch": Extra("torch", "torch>=2.5", "PyTorch, for every learner but PPO with a dense network"),
    "optuna": Extra("tune", "optuna>=4.0", "Optuna, for racecar tune"),
}
"""By module."""
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
INSTALLER = "RACECAR_INSTALLER"
"""The variable in which ./run names itself. It installs a missing extra, and starts the command again."""


def install_command(module: str) -> str:
    """For the Python that is running. On Linux, PyTorch's usual build brings gigabytes of CUDA."""
    index = f" --index-url {CPU_INDEX}" if module == "torch" and sys.platform == "linux" else ""
    has_pip = find_spec("pip") is not None
    pip = f'"{sys.executable}" -m pip install' if has_pip else f'uv pip install --python "{sys.executable}"'
    return f'{pip} "{EXTRAS[module].requirement}"{index}'
