"""The commands of ./run: prepare the environment, then become the program asked for."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from environment import Environment
from gazebo import gazebo_variables, install_gazebo
from steps import ROOT, SetupError, say

CHECKS = ["ruff check --quiet", "ruff format --check --quiet", "mypy", "lint-imports --no-logo"]
EXTRAS = {"test": ["test"], "launch": ["torch"], "shell": ["torch"]}
"""For the commands that cannot ask for one when they find it missing."""
IN_PARALLEL = "--numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder"
QUICK_TESTS = """
    test/algorithms/test_learners.py test/evaluation test/policy test/race test/settings
    test/sim/test_builtin.py test/test_docs.py test/track test/training test/video
"""
"""They start no server, browser, Gazebo or ROS 2 node."""


def become(command: list[str], variables: dict[str, str]) -> NoReturn:
    """Replace this process, so that signals and the exit status need no forwarding."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


def test(environment: Environment, arguments: list[str]) -> NoReturn:
    variables = environment.variables()
    if Path.cwd() != ROOT:  # pytest starts in the checkout, wherever the paths were typed
        arguments = [str(Path.cwd() / a) if os.path.lexists(a.split("::")[0]) else a for a in arguments]
        os.chdir(ROOT)
    if arguments[:1] == ["quick"]:
        arguments = [*QUICK_TESTS.split(), *arguments[1:]]
    elif arguments[:1] == ["all"]:
        arguments = arguments[1:]
    elif not arguments:
        arguments = ["-m", "not slow"]

    failed = []
    for check in CHECKS:
        say(check)
        if subprocess.run(check.split(), env=variables).returncode:
            failed.append(check)
    if failed:
        raise SetupError(f"failed: {'; '.join(failed)}")

    variables["PYTEST_ADDOPTS"] = (
        f"{IN_PARALLEL} {variables.get('PYTEST_ADDOPTS', '')} {shlex.join(arguments)}"
    )
    if not environment.has_ros:
        become([environment.python, "-m", "pytest"], variables)
    colcon_test = environment.colcon("test", environment.workspace, [ROOT])
    become([*colcon_test, "--return-code-on-test-failure", "--event-handlers", "console_direct+"], variables)


def main(arguments: list[str]) -> NoReturn:
    missing = arguments[1:2] if arguments[:1] == ["--with"] else []  # racecar asks for an extra in this way
    arguments = arguments[2 * len(missing) :]
    verb = arguments[0] if arguments else None
    if verb == "setup":
        if arguments[1:] not in (["gazebo"], ["gpu"]):
            say("only Gazebo and the GPU are set up by hand: ./run setup gazebo, or ./run setup gpu")
            sys.exit(2)
        (install_gazebo if arguments[1] == "gazebo" else Environment().use_gpu)()
        sys.exit(0)
    os.environ.update(gazebo_variables() | os.environ)
    environment = Environment()
    if arguments[:2] == ["test", "windows"]:
        environment.prepare()
        become([environment.python, str(ROOT / "tools/wine.py"), *arguments[2:]], environment.variables())
    wants_ros = verb in ("test", "shell") or (verb == "doctor" and environment.workspace.exists())
    environment.prepare(
        [*EXTRAS.get(verb or "", ()), *missing], wants_ros=wants_ros, needs_ros=verb == "launch"
    )
    if verb in ("train", "launch", "compare", "tune", "studio") and not {"-h", "--help"} & {*arguments}:
        environment.compile_kernels()
    if verb == "test":
        test(environment, arguments[1:])
    if verb == "shell":
        become(arguments[1:] or [os.environ.get("SHELL", "sh")], environment.variables())
    # So that the commands which racecar suggests can be pasted into the same terminal.
    script = "./run" if Path.cwd() == ROOT else str(ROOT / "run")
    variables = environment.variables() | {"RACECAR_COMMAND": script}
    variables["RACECAR_INSTALLER"] = "" if missing or verb == "launch" else str(ROOT / "run")
    become([environment.python, str(environment.racecar), *arguments], variables)


if __name__ == "__main__":
    # As an exception, SIGTERM also ends a running pip or colcon.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        main(sys.argv[1:])
    except SetupError as error:
        say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
