"""The downloaded part of DeepRacer's simulator, the simapp: its car, boxes, bots and worlds."""

import functools
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import shapely

from racecar_rl.errors import InputError
from racecar_rl.track.load import download_folder, load_track, worlds_folder
from racecar_rl.track.track import Track

OBJECT_MODELS = BOT, BOX, SMALL_BOX = "bot_car", "box_obstacle", "deepracer_box_obstacle"
STORED_AS = {
    "2022_reinvent_champ": "2022_reinvent_champ_ccw",
    "2024_reinvent_champ": "2024_reinvent_champ_ccw",
}
"""Worlds that exist only as _cw and _ccw. Every such world that has a plain name too runs anticlockwise."""
ANY_WORLD = "reinvent_base"
"""The track to suggest to somebody who needs only the car."""
SAME_ROAD = 0.02
"""Metres by which a track's borders may stray from those of a world that shows it."""

Checksums = dict[str, str]
"""By path in the simapp's `bundle` folder, in the order in which a download stores the files."""


class Listing(NamedTuple):
    """What tools/list_simapp.py found in the pinned commit."""

    routes: dict[str, str]
    """The checksum of each track's file, by the track's name."""
    car: Checksums
    """With the bot and the boxes. The URDF with a single camera comes last."""
    worlds: dict[str, Checksums]
    """The world file comes last."""


@functools.cache
def listing() -> Listing:
    return Listing(**json.loads((worlds_folder() / "simapp.json").read_text()))


def checksum(data: bytes) -> str:
    """The name that git gives to a file with this content."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def is_whole(file: Path, expected: str) -> bool:
    try:
        return checksum(file.read_bytes()) == expected
    except OSError:
        return False


def simapp_folder() -> Path:
    """Laid out as the simapp's own `bundle` folder."""
    return download_folder().with_name("simapp")


def urdf_path(stereo: bool = False, lidar: bool = False) -> str:
    return f"urdf/deepracer/deepracer_{'stereo' if stereo else 'single'}_cam{'_lidar' * lidar}.urdf"


def has_car() -> bool:
    """A download stores this file after the rest of the car, the boxes and the bot."""
    return (simapp_folder() / urdf_path()).is_file()


def world_name(track_name: str) -> str | None:
    """That of DeepRacer's world for a track of this name, if there is one."""
    name = STORED_AS.get(track_name, track_name)
    return name if name in listing().worlds else None


def world_path(name: str) -> Path:
    return simapp_folder() / f"worlds/{name}.world"


def has_world(name: str) -> bool:
    """A download stores this file after the rest of the world."""
    return has_car() and world_path(name).is_file()


def world_file(track: Track) -> Path | None:
    """DeepRacer's world of that name, if it has been downloaded and its road is this very track."""
    name = world_name(track.name)
    if name is None or not has_world(name):
        return None
    _check(listing().car | listing().worlds[name], name)
    route = load_track(str(simapp_folder() / f"routes/{name}.npy"))
    borders = (shapely.MultiLineString([each.inner, each.outer]) for each in (track, route))
    is_same = shapely.hausdorff_distance(*borders) < SAME_ROAD
    return world_path(name) if is_same else None


def check_car() -> None:
    _check(listing().car, ANY_WORLD)


def _check(files: Checksums, track_name: str) -> None:
    """Without one of its meshes, Gazebo never draws a frame, and it does not say so."""
    for path, expected in files.items():
        if not is_whole(file := simapp_folder() / path, expected):
            raise InputError(
                f"{file} is {'damaged' if file.exists() else 'missing'}. "
                f"`racecar tracks download {track_name}` fetches it again."
            )
