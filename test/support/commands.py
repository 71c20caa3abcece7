"""Runs the racecar command as a user would: in a process of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from click.testing import CliRunner

import racecar_rl
from racecar_rl.cli import main

RACECAR = [sys.executable, "-P", "-m", "racecar_rl"]


def environment(**added):
    """Finds the same racecar_rl as the tests, from any folder."""
    path = os.pathsep.join(
        filter(None, [str(Path(racecar_rl.__file__).parents[1]), os.environ.get("PYTHONPATH")])
    )
    return {**os.environ, "PYTHONPATH": path, "RACECAR_COMMAND": "racecar", **added}


def racecar(*arguments, cwd=None, env=None):
    command = [*RACECAR, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=env or environment(), capture_output=True, text=True, timeout=500
    )


def racecar_json(*arguments, **keywords):
    result = racecar(*arguments, "--json", **keywords)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@contextlib.contextmanager
def started(command, env=None, cwd=None, **keywords):
    """A process that leads a group of its own. Whatever is left of the group is ended on exit."""
    words = list(map(str, command))
    with subprocess.Popen(
        words, env=env or environment(), cwd=cwd, start_new_session=True, **keywords
    ) as process:
        try:
            yield process
        finally:
            for number in (signal.SIGINT, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)


def survivors(process):
    """The living processes of a group that `started` made."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, group = stat.read_text().rpartition(")")[2].split()[:3]
            if int(group) == process.pid and state != "Z":
                found.append(int(stat.parent.name))
    return found


def wait_until(condition, timeout=240):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def in_process(*arguments):
    """A command's JSON, without a new process's start-up. Errors are raised, and the log goes to caplog."""
    result = CliRunner().invoke(main.racecar, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def train(out, *arguments):
    return in_process("train", "--out", out, "--no-final-video", *arguments)
