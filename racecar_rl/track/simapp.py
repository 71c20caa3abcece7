"""The downloaded part of DeepRacer's simulator, the simapp: its car, boxes, bots and worlds."""

import re
from pathlib import Path

import numpy as np

from racecar_rl.track.load import download_folder, load_track
from racecar_rl.track.track import Track


def simapp_folder() -> Path:
    """Laid out as the simapp's own `bundle` folder."""
    return download_folder().with_name("simapp")


def urdf_file(stereo: bool = False, lidar: bool = False) -> Path:
    name = f"deepracer_{'stereo' if stereo else 'single'}_cam{'_lidar' * lidar}.urdf"
    return simapp_folder() / "urdf/deepracer" / name


def has_car() -> bool:
    """A download stores this file after the rest of the car, the boxes and the bot."""
    return urdf_file().is_file()


def world_file(track: Track) -> Path | None:
    """DeepRacer's world of that name, if it has been downloaded and its road is this very track."""
    if not re.fullmatch(r"[\w-]+", track.name, re.ASCII):
        return None
    world = simapp_folder() / "worlds" / f"{track.name}.world"
    route = simapp_folder() / "routes" / f"{track.name}.npy"
    if not (world.is_file() and route.is_file() and has_car()):
        return None
    rows = load_track(str(route)).rows
    return world if rows.shape == track.rows.shape and np.allclose(rows, track.rows, atol=1e-3) else None
