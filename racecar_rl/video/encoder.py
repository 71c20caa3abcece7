"""An H.264 file that browsers play, written one picture at a time."""

from pathlib import Path

import av
import numpy as np

from racecar_rl.kernels import device, kernel
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.video.lens import SIZE, byte_rows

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
