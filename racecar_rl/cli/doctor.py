"""racecar doctor"""

import importlib
import platform
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib import metadata
from importlib.util import find_spec

import click

from racecar_rl.cache import cache_folder, data_folder
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.errors import RacecarError
from racecar_rl.extras import EXTRAS, install_command
from racecar_rl.parallel.cores import usable_cores


@dataclass(frozen=True)
class Part:
    name: str
    works: bool
    detail: str
    """What was found, or else how to get it."""


@click.command("doctor")
@json_option
def command(as_json: bool) -> int:
    """Say what is installed and what is missing, with the command that mends each."""
    checks: dict[str, Callable[[], str]] = {
        "Training and racing": _core,
        "PyTorch": lambda: _extra("torch"),
        "Optuna": lambda: _extra("optuna"),
        "Ray": _ray,
        "ROS 2": _ros,
        "Gazebo": _gazebo,
        "GPU": _gpu,
    }
    parts = [_examine(name, check) for name, check in checks.items()]
    machine = {
        "system": f"{platform.system()} on {platform.machine()}, with {usable_cores()} cores",
        "python": f"{platform.python_version()}, at {sys.executable}",
        "cache": str(cache_folder()),
        "downloads": str(data_folder()),
    }
    if as_json:
        print_json(machine | {"parts": [*map(asdict, parts)]})
    else:
        click.echo("\n".join(f"{name.title() + ':':11}{value}" for name, value in machine.items()) + "\n")
        click.echo(
            "\n".join(f"{'ok' if each.works else 'missing':9}{each.name}: {each.detail}" for each in parts)
        )
    return int(not parts[0].works)


def _examine(name: str, check: Callable[[], str]) -> Part:
    try:
        return Part(name, True, check())
    except RacecarError as error:
        return Part(name, False, str(error))
    except Exception as error:  # a broken library can raise anything as it loads
        return Part(name, False, f"It does not load ({type(error).__name__}: {error}). Install it again.")


def _core() -> str:
    for module in ("racecar_rl.api", "racecar_rl.video.writer"):
        importlib.import_module(module)
    return _versions("numpy", "numba", "onnxruntime", "av")


def _extra(module: str) -> str:
    if not find_spec(module):
        raise RacecarError(f"To install {EXTRAS[module].purpose}: {install_command(module)}")
    return _versions(module)


def _ray() -> str:
    if not find_spec("ray"):
        raise RacecarError("Only --ray needs it: pip install ray~=2.61.0")
    return _versions("ray")


def _ros() -> str:
    from racecar_rl.ros.environment import executable

    _require_linux()
    return str(executable("simulator").parent)


def _gazebo() -> str:
    from racecar_rl.sim.gazebo.installation import find_gazebo

    _require_linux()
    return str(find_gazebo())


def _gpu() -> str:
    if not find_spec("torch"):
        raise RacecarError(
            "--device cuda needs an NVIDIA GPU, and the extra cu13 or cu12: pip install '.[cu13]'"
        )
    from racecar_rl.gpu.runtime import require_gpu

    try:
        require_gpu()
    except RacecarError as error:
        raise RacecarError(f"{error} In a checkout, `./run setup gpu` installs what it needs.") from None
    return _versions("torch", "numba-cuda")


def _require_linux() -> None:
    if platform.system() != "Linux":
        raise RacecarError("It needs Linux, or WSL on Windows.")


def _versions(*packages: str) -> str:
    return ", ".join(f"{package} {metadata.version(package)}" for package in packages)
