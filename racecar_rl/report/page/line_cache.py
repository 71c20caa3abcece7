"""Minimum-time lines, kept in the user's cache folder because each takes seconds to find."""

import contextlib
import dataclasses
import hashlib
import io
import zipfile
from pathlib import Path

import numpy as np

from racecar_rl.cache import cache_folder
from racecar_rl.errors import RacecarError
from racecar_rl.race import line as search
from racecar_rl.race.line import Car, Line, minimum_time_line
from racecar_rl.sim.car import car_model
from racecar_rl.store.local import LocalStore
from racecar_rl.track.track import Track


def cached_line(track: Track, car: Car) -> Line:
    """A file is named after all that decides the line, the search's source included. A bad one is ignored."""
    inputs = (
        track.rows.tobytes(),
        repr((car, car_model(car.model))).encode(),
        Path(search.__file__).read_bytes(),
    )
    name = f"{hashlib.sha256(b''.join(inputs)).hexdigest()[:32]}.npz"
    cache = LocalStore(cache_folder() / "lines")
    with contextlib.suppress(RacecarError, EOFError, ValueError, TypeError, zipfile.BadZipFile):
        return Line(**np.load(io.BytesIO(cache.get(name) or b"")))
    line = minimum_time_line(track, car)
    np.savez(file := io.BytesIO(), **dataclasses.asdict(line))
    with contextlib.suppress(RacecarError):
        cache.put(name, file.getvalue())
    return line
