"""Sends a car's metrics, traces and videos to places of their own too, under DeepRacer's names.

They are copies, so that the run stays whole for resuming and for analysis.
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import PurePosixPath

from racecar_rl.settings.storage import CopyOptions
from racecar_rl.store.interface import Store

_METRICS = re.compile(r"metrics/(?:TrainingMetrics(_\d+)?|evaluation/evaluation-\d+)\.json")
_FOLDERS = {
    "simtrace_to": re.compile(r"(?:evaluation-\d+/)?((?:\d+/)?\w+-simtrace/.+)"),
    "mp4_to": re.compile(r"mp4/(.+)"),
}

Route = tuple[Store, Callable[[str], str | None]]
"""A place, and the key there for a key of the run. None if that file does not go there."""


def routes(options: CopyOptions, car: int, open_store: Callable[[str], Store]) -> list[Route]:
    def under(pattern: re.Pattern[str]) -> Callable[[str], str | None]:
        return lambda key: match[1] if (match := pattern.fullmatch(key)) else None

    def named(file: PurePosixPath) -> Callable[[str], str | None]:
        return lambda key: f"{file.stem}{m[1] or ''}{file.suffix}" if (m := _METRICS.fullmatch(key)) else None

    found = [
        (open_store(folder), under(pattern))
        for field, pattern in _FOLDERS.items()
        for folder in getattr(options, field)[car : car + 1]
    ]
    for file in options.metrics_to[car : car + 1]:
        folder, slash, name = file.rpartition("/")
        found.append((open_store(folder or slash), named(PurePosixPath(name))))
    return found


class CopyingStore(Store):
    def __init__(self, run: Store, routes: list[Route]) -> None:
        self._run, self._routes, self.location = run, routes, run.location

    def put(self, key: str, data: bytes) -> None:
        self._run.put(key, data)
        for store, rename in self._routes:
            if (copy := rename(key)) and store.where(copy) != self.where(key):
                store.put(copy, data)

    def get(self, key: str) -> bytes | None:
        return self._run.get(key)

    def list(self, folder: str = "") -> list[str]:
        return self._run.list(folder)

    def delete(self, key: str) -> None:
        self._run.delete(key)

    def later(self, chore: Callable[[], None]) -> None:
        self._run.later(chore)

    def writing(self) -> AbstractContextManager[None]:
        return self._run.writing()
