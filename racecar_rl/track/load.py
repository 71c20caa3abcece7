"""Finding a track by name, and refusing one that cannot be driven or drawn."""

import functools
import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from racecar_rl.cache import data_folder
from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.text import MEGABYTE, is_file, read_bytes
from racecar_rl.settings.tracks import PAINTED, kind_of, one_track, seeds_of
from racecar_rl.track.generate import generate_track
from racecar_rl.track.tables import COLUMNS, MAX_WAYPOINTS, parse_table
from racecar_rl.track.track import Track

SUFFIXES = (".npy", ".csv")
MAX_FILE_SIZE = 16 * MEGABYTE

# In metres. Kernels index a texture of the field without checking bounds, and in single precision.
MAX_FIELD_SIDE = 100.0
MAX_COORDINATE = 1000.0
MIN_LENGTH, MAX_LENGTH = 1.0, 3000.0
MIN_WIDTH, MAX_WIDTH = 0.2, 10.0

ROUNDING = 1e-3
"""Ends nearer than this, in metres, were meant to be one point."""
MAX_TURN_DEG = 125.0
"""At one waypoint. The sharpest on DeepRacer's tracks is 76 degrees, and a triangle has 120."""
MAX_WIDENING = 2.2
"""How many times wider than at both its neighbours the road may be at one waypoint."""


def worlds_folder() -> Path:
    package = Path(__file__).parents[1]
    return package / "worlds" if (package / "worlds").is_dir() else package.parent / "worlds"


@functools.cache
def looks() -> dict[str, dict[str, Any]]:
    """The colours of DeepRacer's worlds, as tools/measure_looks.py measured them in Gazebo."""
    return json.loads((worlds_folder() / "looks.json").read_text())


def look_of(name: str) -> str:
    """That of the world with this name, in either direction. Empty if there is none."""
    if painted := re.fullmatch(rf"{PAINTED}_([0-9]{{1,10}})", name):
        return sorted(looks())[int(painted[1]) % len(looks())]
    world = re.sub(r"_c?cw$", "", name)
    return world if world in looks() else ""


def download_folder() -> Path:
    return absolute(data_folder() / "tracks")


def known_tracks() -> dict[str, Path]:
    """Every track that can be asked for by name. Of several with one name, the first found counts."""
    tracks: dict[str, Path] = {}
    for path in _track_files():
        tracks.setdefault(path.stem, path)
    return tracks


def load_track(name_or_path: str) -> Track:
    if not is_file(Path(name_or_path)) and (seeds := seeds_of(one_track(name_or_path))):
        name = f"{kind_of(name_or_path)}_{seeds[0]}"
        return replace(generate_track(seeds[0]), name=name, look=look_of(name))
    path = _find(name_or_path)
    return parse_track(read_bytes(path, MAX_FILE_SIZE), path.stem, str(path))


def parse_track(data: bytes, name: str, source: str) -> Track:
    """From the bytes of a .npy or CSV file. `source` is what an error calls it."""
    if len(data) > MAX_FILE_SIZE:
        raise InputError(f"{source} is larger than the limit of {MAX_FILE_SIZE // MEGABYTE} MB.")
    rows, places = parse_table(data, source)
    _check(Track(name, rows), places, source)
    _check_order(rows, places, source)
    return Track(name, _closed(rows), look_of(name))


def stored_track(data: bytes, name: str, source: str) -> Track:
    """A run's own copy, exactly as it was driven."""
    rows, places = parse_table(data, source)
    _check(track := Track(name, rows, look_of(name)), places, source)
    return track


def checked_track(name: str, rows: np.ndarray) -> Track:
    """From rows that came through no file, held to the same limits."""
    if not 2 <= len(rows) <= MAX_WAYPOINTS:
        raise InputError(f"Track {name} has {len(rows):,} waypoints, not 2 to {MAX_WAYPOINTS:,}.")
    track = Track(name, rows)
    _check(track, [f"waypoint {number}" for number in range(len(rows))], f"Track {name}")
    return track


def _track_files() -> list[Path]:
    listed = filter(None, os.environ.get("RACECAR_TRACKS", "").split(os.pathsep))
    folders = [worlds_folder(), *map(absolute, listed), download_folder()]
    return [path for folder in folders for suffix in SUFFIXES for path in sorted(folder.glob(f"*{suffix}"))]


def _find(name: str) -> Path:
    if os.sep in name or "/" in name or is_file(Path(name)):
        return absolute(name)
    files = [*filter(is_file, (absolute(name + suffix) for suffix in SUFFIXES)), *_track_files()]
    for path in files:
        if name in (path.stem, path.name):
            return path
    if generated := re.fullmatch(rf"(random|{PAINTED})_([0-9]{{1,10}})", name):
        raise InputError(
            f"There is no track or file called {name}. Did you mean {generated[1]}:{generated[2]}?"
        )
    stem = Path(name).stem if name.endswith(SUFFIXES) else name
    hint = did_you_mean(stem, ["random", *(path.stem for path in files)])
    raise InputError(
        f"There is no track or file called {name}.{hint} "
        f"If it is one of DeepRacer's, `racecar tracks download {stem}` fetches it."
    )


def _check(track: Track, places: Sequence[str], source: str) -> None:
    def require(holds: np.ndarray, cause: str) -> None:
        if not holds.all():
            raise InputError(f"{source}, {places[int(holds.argmin())]}: {cause}.")

    require(np.isfinite(track.rows).all(axis=1), "a value is NaN or infinite")
    require(
        (np.abs(track.rows) <= MAX_COORDINATE).all(axis=1),
        f"a point is over {MAX_COORDINATE:g} m from the origin. The unit must be metres",
    )
    x0, y0, x1, y1 = track.field
    if max(x1 - x0, y1 - y0) > MAX_FIELD_SIDE:
        raise InputError(
            f"{source}: the field is {x1 - x0:.1f} by {y1 - y0:.1f} m, and the limit is {MAX_FIELD_SIDE:g} m "
            "a side. The unit must be metres."
        )
    if not MIN_LENGTH <= track.length <= MAX_LENGTH:
        raise InputError(
            f"{source}: the centre line is {track.length:.2f} m long, not {MIN_LENGTH:g} to {MAX_LENGTH:g} m."
        )
    widths = np.hypot(*(track.inner - track.outer).T)
    fits = (widths >= MIN_WIDTH) & (widths <= MAX_WIDTH)
    require(fits, f"the road is {widths[fits.argmin()]:.2f} m wide, not {MIN_WIDTH:g} to {MAX_WIDTH:g} m")
    require(
        np.hypot(*(track.centre - (track.inner + track.outer) / 2).T) < widths / 2,
        f"the centre is not between the borders. A track needs {COLUMNS}",
    )


def _check_order(rows: np.ndarray, places: Sequence[str], source: str) -> None:
    """Refuses rows that are each sound, but make no road: they were sorted, or one has a typing error."""
    points = rows[:, 0::2] + 1j * rows[:, 1::2]
    kept = np.flatnonzero(np.append(True, np.abs(np.diff(points[:, 0])) >= ROUNDING))
    centre, inner, outer = points[kept].T
    if len(kept) < 3:
        return
    steps, widths = np.diff(centre), np.abs(inner - outer)
    turns_back = np.abs(np.angle(steps[1:] / steps[:-1], deg=True)) > MAX_TURN_DEG
    if turns_back.sum() > 4:
        raise InputError(
            f"{source}: the centre line zigzags, turning back {turns_back.sum():,} times from "
            f"{places[kept[1 + turns_back.argmax()]]} on. Were the rows sorted? They must be in order."
        )
    detours = np.abs(steps[:-1]) + np.abs(steps[1:]) - np.abs(steps[:-1] + steps[1:])
    widening = widths[1:-1] / np.maximum(widths[:-2], widths[2:])
    sides = np.sin(np.angle((inner - outer)[1:-1] / steps[1:]))  # 1 with the inner border on the left
    for faults, cause in [
        (turns_back * detours, "the centre line turns back on itself"),
        (widening > MAX_WIDENING, "the road is suddenly much wider"),
        (sides * np.sign(np.median(sides)) < -0.7, "the inner and outer borders change sides"),
    ]:
        if faults.any():
            place = places[kept[1 + faults.argmax()]]
            raise InputError(f"{source}, {place}: {cause}. Is a row there mistyped, or out of order?")


def _closed(rows: np.ndarray) -> np.ndarray:
    """The rows as a loop, if the last leads on to the first."""
    gap, steps = rows[0, :2] - rows[-1, :2], np.diff(rows[:, :2], axis=0)
    if np.hypot(*gap) < ROUNDING:
        return np.vstack([rows[:-1], rows[0]])
    lengths = np.hypot(*steps.T)
    first, last = steps[lengths > 0][[0, -1]]
    width = np.median(np.hypot(*(rows[:, 2:4] - rows[:, 4:6]).T))
    if np.hypot(*gap) <= max(1.5 * lengths.max(), width) and min(last @ gap, gap @ first, last @ first) > 0:
        return np.vstack([rows, rows[0]])
    return rows
