"""Errors that are shown to the user as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class RacecarError(Exception):
    """A job cannot go on, for a reason that the message explains in full."""

    exit_status = 1


class InputError(RacecarError):
    """A file or option is wrong. The message names it and says why."""

    exit_status = 2


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest of `known`, with a leading space; empty if none is close."""
    by_lower_case = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[matches[0]]}?" if matches else ""
