"""What went wrong in a reward file, and on which line."""

import contextlib
import linecache
import os
import reprlib
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.race.rewards.host.program import Program
from racecar_rl.race.rewards.host.watchdog import Hang
from racecar_rl.race.rewards.params import KEYS, Params

MAX_REWARD = 1e5
_MAX_CAUSE, _MAX_CALLERS = 500, 4


class Fault(NamedTuple):
    message: str
    exception: str = ""
    call: int | None = None
    """Its position among the calls; None while importing."""


def from_exception(program: Program, error: BaseException) -> Fault:
    places = program.places(traceback.walk_tb(error.__traceback__))
    if isinstance(error, Hang | InputError):
        return Fault(_report(program, places, str(error)))
    cause = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError) and error.filename:
        places.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
        cause = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, SystemExit):
        cause = f"It called sys.exit({error.code!r})."
    elif isinstance(error, KeyError) and error.args and (hint := _close_key(error.args[0], places)):
        cause = f"{cause}.{hint}"
    return Fault(_report(program, places, cause), type(error).__name__)


def _close_key(key: object, places: list[traceback.FrameSummary]) -> str:
    """Among the environment's variables if the line reads them, and otherwise among the keys of `params`."""
    line = linecache.getline(places[-1].filename, places[-1].lineno or 0) if places else ""
    known = list(os.environ if "environ" in line else KEYS)
    return did_you_mean(key, known) if isinstance(key, str) and key not in known else ""


def from_result(program: Program, function: Callable[[Params], Any], params: Params, result: Any) -> Fault:
    """For a result that is no reward. Only a second call, which is watched, can show where it came from."""
    returns: list[tuple[FrameType, int]] = []

    def watch(frame: FrameType, event: str, value: Any) -> None:
        if event == "return" and frame.f_back is caller:
            same = reprlib.repr(value) == reprlib.repr(result)
            returns.append((frame, frame.f_lineno if same else frame.f_code.co_firstlineno))

    caller = sys._getframe()
    with contextlib.suppress(BaseException):
        sys.setprofile(watch)
        try:
            function(params)
        finally:
            sys.setprofile(None)
    return Fault(_report(program, program.places(returns), not_a_reward(result)))


def not_a_reward(result: Any) -> str:
    cause = f"It returned {reprlib.repr(result)}, not a number from {-MAX_REWARD:,.0f} to {MAX_REWARD:,.0f}."
    return cause + " Does every path end in a `return`?" * (result is None)


def _report(program: Program, places: list[traceback.FrameSummary], cause: str) -> str:
    if not places:
        return f"{program.path}: {cause[:_MAX_CAUSE]}"
    *callers, place = places
    lines = [
        f"{place.filename}, line {place.lineno}: {cause[:_MAX_CAUSE]}",
        f"    {linecache.getline(place.filename, place.lineno or 0).strip()[:_MAX_CAUSE]}",
        *(f"  called from {each.filename}, line {each.lineno}" for each in callers[::-1][:_MAX_CALLERS]),
    ]
    return "\n".join(lines)
