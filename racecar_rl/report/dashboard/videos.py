"""The videos of a run or a race, each under its driver's name."""

import contextlib
import os
import re
from typing import NamedTuple

from racecar_rl.errors import InputError
from racecar_rl.evaluation.results import RaceResult
from racecar_rl.report.dashboard.folder import Folder
from racecar_rl.report.dashboard.races import latest_races
from racecar_rl.video.frame import VIEWS

_VIDEO = re.compile(r"((?:[^/]+/){0,2})mp4/([^/]+)/(\d+)-video\.mp4")
_NAMES = dict(zip(VIEWS, ("Broadcast", "Chase", "Top"), strict=True))


class Clip(NamedTuple):
    title: str
    time: float
    views: dict[str, str]
    """By its name, each view's file, as a Folder's id."""


def read_clips(folder: Folder) -> list[Clip]:
    """The newest first. A race's cars, and each race of a car, have a folder of their own."""
    drivers = {
        video: f"{car.name} on {race.track}" if race.track else car.name
        for race in latest_races(folder)
        if isinstance(race, RaceResult)
        for car in race.cars
        for video in car.videos
    }
    clips, videos = [], _videos(folder)
    with_copies = {place.rpartition("evaluation-")[0] for place, _ in videos if "evaluation-" in place}
    for (place, number), views in videos.items():
        if number:
            title = f"Checkpoint {number}"
        elif place in with_copies:  # the latest race's video, which that race keeps too
            continue
        else:
            unnamed = place.partition("evaluation-")[0].rstrip("/") or "Race"
            title = next((drivers[key] for key in views.values() if key in drivers), unnamed)
        time = max(folder.stamp(key)[0] for key in views.values())
        files = {name: folder.inside(views[view]).id for view, name in _NAMES.items() if view in views}
        clips.append(Clip(title, time, files))
    return sorted(clips, key=lambda clip: -clip.time)


def _videos(folder: Folder) -> dict[tuple[str, int], dict[str, str]]:
    """Each view's key, by the folder that holds mp4/ and the video's number."""
    videos: dict[tuple[str, int], dict[str, str]] = {}
    for match in filter(None, map(_VIDEO.fullmatch, folder.list())):
        place, view, number = match.groups()
        with contextlib.suppress(InputError):  # a link that leads outside
            if view in VIEWS and os.path.isfile(folder.file(match[0])):  # noqa: PTH113 - it never raises
                videos.setdefault((place, int(number)), {})[view] = match[0]
    return videos
