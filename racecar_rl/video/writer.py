"""Turns the frames of a race into a set of MP4 files for each car."""

import shutil
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np

from racecar_rl.kernels import device, kernel
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.video.frame import VIEWS, Film, Frame
from racecar_rl.video.lens import SIZE, byte_rows
from racecar_rl.video.overlay import Overlay
from racecar_rl.video.views import ChaseCamera, TopCamera

_OPTIONS = {
    "preset": "ultrafast",
    "x264-params": "cabac=1:8x8dct=1:deblock=0,0",  # nearly as small as "superfast", and quicker
    "crf": "25",
    "threads": "1",
    "colorspace": "bt709",
    "color_primaries": "bt709",
    "color_trc": "bt709",
    "color_range": "tv",
}


PIP, CHASE, TOP = VIEWS


class Encoder:
    def __init__(self, path: Path) -> None:
        self.path = path
        # An absolute path, because FFmpeg takes a relative one with a colon for a URL.
        self._container = av.open(str(path.absolute()), "w", "mp4", options={"movflags": "+faststart"})
        self._stream = self._container.add_stream("libx264", rate=STEP_HZ, options=dict(_OPTIONS))
        self._stream.width, self._stream.height = SIZE
        self._stream.pix_fmt = "yuv420p"
        self._frame, self._count = av.VideoFrame(*SIZE, "yuv420p"), 0
        self._planes = [
            np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
            for plane in self._frame.planes
        ]

    def add(self, picture: np.ndarray) -> None:
        """Append RGB bytes [480, 640, 3]."""
        _to_yuv(byte_rows(picture), *self._planes)
        self._frame.pts, self._count = self._count, self._count + 1
        self._container.mux(self._stream.encode(self._frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


@kernel
def _to_yuv(rgb: np.ndarray, luma: np.ndarray, blues: np.ndarray, reds: np.ndarray) -> None:
    """BT.709 in 16-bit fixed point. OpenCV has only BT.601, and drops chroma instead of averaging it."""
    height, width = len(rgb), rgb.shape[1] // 3
    for row in range(height):
        pixels, line = rgb[row], luma[row]
        for i in range(width):
            red, green, blue = pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]
            line[i] = (11966 * red + 40254 * green + 4064 * blue + (33 << 15)) >> 16
    for row in range(height // 2):
        upper, lower = rgb[2 * row], rgb[2 * row + 1]
        for i in range(width // 2):
            red, green = _block(upper, lower, 6 * i), _block(upper, lower, 6 * i + 1)
            blue = _block(upper, lower, 6 * i + 2)
            blues[row, i] = (28784 * blue - 6596 * red - 22188 * green + (257 << 17)) >> 18
            reds[row, i] = (28784 * red - 26145 * green - 2639 * blue + (257 << 17)) >> 18


@device
def _block(upper: np.ndarray, lower: np.ndarray, byte: int) -> np.int32:
    """The sum of one channel over two by two pixels."""
    return np.int32(upper[byte] + upper[byte + 3] + lower[byte] + lower[byte + 3])


class VideoWriter:
    """Each view is rendered once: the overlay goes on the chase view, and all cars share the top view.

    A second thread finishes and encodes one frame while the next one's chase views are rendered.
    """

    def __init__(self, film: Film, folder: Path, views: Sequence[str] = VIEWS) -> None:
        if unknown := set(views) - set(VIEWS):
            raise ValueError(f"Unknown views {sorted(unknown)}; choose from {VIEWS}")
        self._folder, self._views, self._cars = folder, set(views), range(len(film.names))
        self._top = TopCamera(film) if TOP in views else None
        self._chasers = [ChaseCamera(film, car) for car in self._cars if self._views & {PIP, CHASE}]
        self._overlays = [Overlay(film, car) for car in self._cars if PIP in views]
        self._encoders: dict[tuple[int, str], Encoder] = {}
        self._files: dict[tuple[int, str], Path] = {}
        self._thread = ThreadPoolExecutor(1, "encoder")
        self._encoding: Future[None] = self._thread.submit(lambda: None)

    def add(self, frame: Frame) -> None:
        pictures = [camera.render(frame) for camera in self._chasers]
        self._encoding.result()
        self._encoding = self._thread.submit(self._finish, frame, pictures)

    def close(self) -> dict[tuple[int, str], Path]:
        """Finish the videos, and return a file of its own for each (car, view)."""
        with self._thread:
            self._encoding.result()
        while self._encoders:
            (car, view), encoder = self._encoders.popitem()
            encoder.close()
            self._files[car, view] = encoder.path
            if view == TOP:
                for other in self._cars[1:]:
                    self._files[other, TOP] = shutil.copyfile(encoder.path, self._path(other, TOP))
        return dict(sorted(self._files.items()))

    def _finish(self, frame: Frame, pictures: list[np.ndarray]) -> None:
        if self._top:
            self._encode(0, TOP, self._top.render(frame))
        for car, picture in enumerate(pictures):
            if CHASE in self._views:
                self._encode(car, CHASE, picture)
            if PIP in self._views:
                self._overlays[car].draw(picture, frame)
                self._encode(car, PIP, picture)

    def _encode(self, car: int, view: str, picture: np.ndarray) -> None:
        if (car, view) not in self._encoders:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._encoders[car, view] = Encoder(self._path(car, view))
        self._encoders[car, view].add(picture)

    def _path(self, car: int, view: str) -> Path:
        return self._folder / f"{car}-{view}.mp4"
