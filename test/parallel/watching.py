"""Scripts in processes of their own, and what they leave behind."""

import contextlib
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

from support.commands import environment, started

_MARK = "RACECAR_TEST_FAMILY"


class Family:
    """The processes that inherit an environment, whichever group or session they move to."""

    def __init__(self):
        self.environment = environment(**{_MARK: uuid.uuid4().hex})
        self.environment["PYTHONPATH"] += os.pathsep + str(Path(__file__).parents[1])
        # Ray's workers write their titles over their environment, unless told not to.
        self.environment["SPT_NOENV"] = "1"

    def living(self):
        mark = f"{_MARK}={self.environment[_MARK]}".encode()
        everyone = [int(folder.name) for folder in Path("/proc").glob("[0-9]*")]
        return [pid for pid in everyone if mark in _read(pid, "environ")]

    def named(self, word):
        """The living whose command line holds a word."""
        return [pid for pid in self.living() if word.encode() in _read(pid, "cmdline")]

    def kill(self):
        while living := self.living():
            for pid in living:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def script(self, folder, text):
        (folder / "main.py").write_text(text)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return started([sys.executable, folder / "main.py"], self.environment, text=True, **pipes)


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def shared_batches(pid="self"):
    """How many descriptors and mappings of an executor's memory a process holds."""
    names = Path(f"/proc/{pid}/maps").read_text().splitlines()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            names.append(str(link.readlink()))
    return sum("racecar_rl-batch" in name for name in names)
