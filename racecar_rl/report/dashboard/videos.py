"""The videos of a run or a race."""

import os
import re
from typing import NamedTuple

from racecar_rl.errors import InputError
from racecar_rl.report.dashboard.folder import Folder
from racecar_rl.video.frame import VIEWS

_VIDEO = re.compile(r"mp4/([^/]+)/(\d+)-video\.mp4")
_NAMES = dict(zip(VIEWS, ("Broadcast", "Chase", "Top"), strict=True))


class Clip(NamedTuple):
    title: str
    time: float
    views: dict[str, str]
    """By its name, each view's file, as a Folder's id."""


def read_clips(folder: Folder) -> list[Clip]:
    """The newest first. A race's cars and a run's evaluations each have a folder of their own."""
    clips = []
    children = [child for child in folder.children() if os.path.lexists(child.path / "mp4")]
    has_copies = any(child.path.name.startswith("evaluation-") for child in children)
    for place in (folder, *children):
        for number, views in _videos(place).items():
            if number or place != folder or not has_copies:
                time = max(place.stamp(key)[0] for key in views.values())
                files = {name: place.inside(views[view]).id for view, name in _NAMES.items() if view in views}
                clips.append(Clip(_title(place, number, place != folder), time, files))
    return sorted(clips, key=lambda clip: -clip.time)


def _videos(folder: Folder) -> dict[int, dict[str, str]]:
    videos: dict[int, dict[str, str]] = {}
    try:
        for match in filter(None, map(_VIDEO.fullmatch, folder.list("mp4"))):
            if match[1] in VIEWS and os.path.isfile(folder.file(match[0])):  # noqa: PTH113 - never raises
                videos.setdefault(int(match[2]), {})[match[1]] = match[0]
    except InputError:  # a link that leads outside
        return {}
    return videos


def _title(folder: Folder, number: int, is_child: bool) -> str:
    name = folder.location.rpartition("/")[2]
    if number:
        return f"Checkpoint {number}"
    return name if is_child and not name.startswith("evaluation-") else "Race"
