"""Sends a car's metrics, traces and videos to places of their own too, under DeepRacer's names.

They are copies, so that the run stays whole for resuming and for analysis. They replace nothing but
earlier copies, and a job that would replace anything else does not start.
"""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import PurePosixPath
from typing import NamedTuple

from racecar_rl.errors import InputError
from racecar_rl.settings.storage import CopyOptions
from racecar_rl.store.interface import Store

METRICS_START = b'{\n "metrics": [\n  '
"""How our evaluation metrics begin. DeepRacer's, and those of training, are laid out otherwise."""
_METRICS = re.compile(r"metrics/(?:TrainingMetrics(_\d+)?|evaluation/evaluation-\d+)\.json")
_FOLDERS = {
    "simtrace_to": re.compile(r"(?:evaluation-\d+/)?((?:\d+/)?\w+-simtrace/.+)"),
    "mp4_to": re.compile(r"mp4/(.+)"),
}

_STAMPED = re.compile(r"evaluation-\d{14}")
_RACE_VIDEO = "/0-video.mp4"


class Route(NamedTuple):
    option: str
    store: Store
    name: str = ""
    """The file, for metrics."""

    def rename(self, key: str) -> str | None:
        """The key there for a key of the run. None if that file does not go there."""
        if self.option != "metrics_to":
            return match[1] if (match := _FOLDERS[self.option].fullmatch(key)) else None
        return self._numbered(match[1] or "") if (match := _METRICS.fullmatch(key)) else None

    def at_risk(self, race: bool) -> Iterator[str]:
        """The files there that a race, or else training, could replace."""
        if self.option == "metrics_to":
            workers = (self._numbered(f"_{worker}") for worker in itertools.count(1))
            names = itertools.chain([self.name], () if race else workers)
            yield from itertools.takewhile(self.store.get, names)
        elif self.option == "simtrace_to":
            for folder in ["evaluation-simtrace"] if race else ["training-simtrace", "0/training-simtrace"]:
                yield from (key for key in self.store.list(folder) if key.endswith("-iteration.csv"))
        else:
            videos = (key for key in self.store.list() if re.fullmatch(r"camera-\w+/\d+-video\.mp4", key))
            yield from (key for key in videos if key.endswith(_RACE_VIDEO) == race)

    def _numbered(self, worker: str) -> str:
        file = PurePosixPath(self.name)
        return f"{file.stem}{worker}{file.suffix}"


def routes(options: CopyOptions, car: int, open_store: Callable[[str], Store]) -> list[Route]:
    found = []
    for option in CopyOptions.model_fields:
        places = getattr(options, option)
        for place in places[car : car + 1]:
            if places.count(place) > 1:
                raise InputError(f"{_flag(option)} names {place} twice. Each car needs a place of its own.")
            folder, slash, name = (
                place.replace(os.sep, "/").rpartition("/") if option == "metrics_to" else (place, "", "")
            )
            found.append(Route(option, open_store(folder or slash), name))
    return found


def _check_route(run: Store, route: Route, race: bool) -> None:
    """Training's files are a set that grows and is pruned, so one copy among them vouches for the rest."""
    if not (keys := list(route.at_risk(race))):
        return
    originals = [key for key in run.list() if race == bool(_STAMPED.search(key) or key.endswith(_RACE_VIDEO))]
    copies = (_is_copy(run, originals, route, key, race) for key in keys)
    if not (all(copies) if race else any(copies)):
        raise InputError(
            f"{_flag(route.option)} would replace {route.store.where(keys[0])}, which is not a copy of "
            f"a file in {run.location}. Move it, or name another place."
        )


def _is_copy(run: Store, originals: list[str], route: Route, key: str, race: bool) -> bool:
    place = os.path.realpath(route.store.where(key))
    if _STAMPED.search(place):  # an earlier race's own file
        return False
    data = route.store.get(key) or b""
    if route.option == "metrics_to":
        if race:
            return data.startswith(METRICS_START) and b'"reset_count"' in data
        data = data[: data.find(b"}") + 1] or data  # the file grows, and its first episode stays
    # The videos that a race keeps under its stamp count too.
    sources = (
        each for each in originals if key in (route.rename(each), route.rename(each.partition("/")[2]))
    )
    return any((run.get(source) or b"").startswith(data) for source in sources)


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


class CopyingStore(Store):
    def __init__(self, run: Store, routes: list[Route]) -> None:
        self._run, self._routes, self.location = run, routes, run.location

    def put(self, key: str, data: bytes) -> None:
        self._run.put(key, data)
        for route in self._routes:
            if (copy := route.rename(key)) and route.store.where(copy) != self.where(key):
                route.store.put(copy, data)

    def refuse_to_replace_others(self, race: bool, videos: bool = True) -> None:
        for route in self._routes:
            if videos or route.option != "mp4_to":
                _check_route(self._run, route, race)

    def get(self, key: str) -> bytes | None:
        return self._run.get(key)

    def list(self, folder: str = "") -> list[str]:
        return self._run.list(folder)

    def delete(self, key: str) -> None:
        self._run.delete(key)

    def later(self, chore: Callable[[], None]) -> None:
        self._run.later(chore)

    def writing(self) -> AbstractContextManager[None]:
        self.refuse_to_replace_others(race=False)
        return self._run.writing()
