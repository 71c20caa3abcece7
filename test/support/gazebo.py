"""Finding Gazebo and the processes that it runs in, and downloading DeepRacer's car and worlds for it."""

import contextlib
from pathlib import Path

import pytest

from racecar_rl.errors import InputError
from racecar_rl.sim.gazebo.installation import find_gazebo
from support.commands import in_process
from support.data import shared_data


def _is_installed():
    try:
        return bool(find_gazebo())
    except InputError:
        return False


needs_gazebo = pytest.mark.skipif(not _is_installed(), reason="Gazebo is not installed: ./run setup gazebo")


def download(*names):
    """Into the folder that XDG_DATA_HOME names, which must be the test's own."""
    return in_process("tracks", "download", *names, "--from", shared_data("simapp.tar.xz"))["tracks"]


def gazebos(temporary):
    """The ids of the living Gazebos whose files are under that folder."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if f"\0bridge\0{temporary}/".encode() in file.read_bytes():
                found.append(int(file.parent.name))
    return found
