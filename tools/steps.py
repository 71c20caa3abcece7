"""What the steps of setting up share: running a program, saying so, and telling whether an input changed."""

import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

ROOT = Path(__file__).resolve().parents[1]


class SetupError(Exception):
    """A step failed; the message says which, and why."""


def say(message: str) -> None:
    print(f"run: {message}", file=sys.stderr, flush=True)


def call(doing: str, command: list[str], variables: dict[str, str] | None = None) -> None:
    say(doing)
    result = subprocess.run(
        command, cwd=ROOT, env=variables, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, errors="replace"
    )
    if result.returncode:
        print(result.stdout.rstrip(), file=sys.stderr)
        raise SetupError(f"failed while {doing}; the log is above.")


def files_under(*paths: Path) -> list[Path]:
    found = (file for path in paths for file in [path, *path.rglob("*")])
    return sorted(file for file in found if "__pycache__" not in file.parts and file.is_file())


def fingerprint(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    return [(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in files]


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


@contextmanager
def checkout_locked() -> Iterator[None]:
    descriptor = os.open(ROOT, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another ./run to finish setting up")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
