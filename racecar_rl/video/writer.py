"""Turns the frames of a race into a set of MP4 files for each car."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from racecar_rl.video.encoder import Encoder
from racecar_rl.video.frame import VIEWS, Film, Frame
from racecar_rl.video.overlay import Overlay
from racecar_rl.video.views import ChaseCamera, TopCamera

PIP, CHASE, TOP = VIEWS


class VideoWriter:
    """Each view is rendered once: the overlay goes on the chase view, and all cars share the top view."""

    def __init__(self, film: Film, folder: Path, views: Sequence[str] = VIEWS) -> None:
        if unknown := set(views) - set(VIEWS):
            raise ValueError(f"Unknown views {sorted(unknown)}; choose from {VIEWS}")
        self._folder, self._views, self._cars = folder, set(views), range(len(film.names))
        self._top = TopCamera(film) if TOP in views else None
        self._chasers = [ChaseCamera(film, car) for car in self._cars if self._views & {PIP, CHASE}]
        self._overlays = [Overlay(film, car) for car in self._cars if PIP in views]
        self._encoders: dict[tuple[int, str], Encoder] = {}
        self._files: dict[tuple[int, str], Path] = {}

    def add(self, frame: Frame) -> None:
        if self._top:
            self._encode(0, TOP, self._top.render(frame))
        for car, camera in enumerate(self._chasers):
            picture = camera.render(frame)
            if CHASE in self._views:
                self._encode(car, CHASE, picture)
            if PIP in self._views:
                self._overlays[car].draw(picture, frame)
                self._encode(car, PIP, picture)

    def close(self) -> dict[tuple[int, str], Path]:
        """Finish the videos, and return a file of its own for each (car, view)."""
        while self._encoders:
            (car, view), encoder = self._encoders.popitem()
            encoder.close()
            self._files[car, view] = encoder.path
            if view == TOP:
                for other in self._cars[1:]:
                    self._files[other, TOP] = shutil.copyfile(encoder.path, self._path(other, TOP))
        return dict(sorted(self._files.items()))

    def _encode(self, car: int, view: str, picture: np.ndarray) -> None:
        if (car, view) not in self._encoders:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._encoders[car, view] = Encoder(self._path(car, view))
        self._encoders[car, view].add(picture)

    def _path(self, car: int, view: str) -> Path:
        return self._folder / f"{car}-{view}.mp4"
