"""Asks whoever minds the car, on the terminal."""

import select
import sys

from racecar_rl.errors import RacecarError


def confirmed(question: str, timeout: float) -> bool:
    print(question, end="", file=sys.stderr, flush=True)
    if not select.select([sys.stdin], [], [], timeout)[0] or not (answer := _line()):
        raise RacecarError("Nobody answered whether to keep the rollouts, so they are discarded.")
    return answer.strip().lower() in (b"y", b"yes")


def _line() -> bytes:
    """Unbuffered, or `select` would miss an answer that was typed ahead."""
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
        return terminal.readline()
