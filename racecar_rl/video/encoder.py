"""An H.264 file that browsers play, written one picture at a time."""

from pathlib import Path

import av
import numpy as np

from racecar_rl.kernels import kernel
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.video.lens import SIZE

_OPTIONS = {
    "preset": "superfast",
    "crf": "24",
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
        self._count = 0

    def add(self, picture: np.ndarray) -> None:
        """Append RGB bytes [480, 640, 3]."""
        width, height = SIZE
        planes = np.empty((height * 3 // 2, width), np.uint8)
        _to_yuv(picture, planes[:height], planes[height:].reshape(2, height // 2, width // 2))
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.pts, self._count = self._count, self._count + 1
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


@kernel
def _to_yuv(rgb: np.ndarray, luma: np.ndarray, chroma: np.ndarray) -> None:
    """BT.709 in 16-bit fixed point. OpenCV has only BT.601, and drops chroma instead of averaging it."""
    for row in range(luma.shape[0]):
        pixels, line = rgb[row], luma[row]
        for i in range(len(line)):
            line[i] = (11966 * pixels[i, 0] + 40254 * pixels[i, 1] + 4064 * pixels[i, 2] + (33 << 15)) >> 16
    for row in range(chroma.shape[1]):
        a, b, blues, reds = rgb[2 * row], rgb[2 * row + 1], chroma[0, row], chroma[1, row]
        for i in range(len(blues)):
            red = a[2 * i, 0] + a[2 * i + 1, 0] + b[2 * i, 0] + b[2 * i + 1, 0]
            green = a[2 * i, 1] + a[2 * i + 1, 1] + b[2 * i, 1] + b[2 * i + 1, 1]
            blue = a[2 * i, 2] + a[2 * i + 1, 2] + b[2 * i, 2] + b[2 * i + 1, 2]
            blues[i] = (
                28784 * np.int32(blue) - 6596 * np.int32(red) - 22188 * np.int32(green) + (257 << 17)
            ) >> 18
            reds[i] = (
                28784 * np.int32(red) - 26145 * np.int32(green) - 2639 * np.int32(blue) + (257 << 17)
            ) >> 18
