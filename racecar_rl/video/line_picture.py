"""A racing line over its track, coloured by speed."""

import cv2
import numpy as np

from racecar_rl.race.line import Line
from racecar_rl.track.track import Track
from racecar_rl.video import ink
from racecar_rl.video.track_picture import HEADER, header, plan_of

_KEY_WIDTH = 240


def line_picture(track: Track, line: Line, size: tuple[int, int] = (1280, 960)) -> np.ndarray:
    """RGB bytes [height, width, 3]."""
    plan, lens = plan_of(track, (size[0], size[1] - HEADER))
    slowest, fastest = line.speeds.min(), line.speeds.max()
    colours = _colours((line.speeds - slowest) / max(fastest - slowest, 0.1))
    ends = np.rint(lens.pixels(line.points) * 16).astype(int).tolist()
    for thickness, paints in ((9, [ink.DARK] * len(ends)), (5, colours)):
        for start, end, paint in zip(ends, ends[1:] + ends[:1], paints, strict=True):
            cv2.line(plan, start, end, paint, thickness, cv2.LINE_AA, shift=4)

    x, y = 104, len(plan) - 28
    ink.panel(plan, 12, y - 16, _KEY_WIDTH + 184, 32)
    plan[y - 5 : y + 5, x : x + _KEY_WIDTH] = _colours(np.linspace(0, 1, _KEY_WIDTH))
    ink.text(plan, x - 10, y, f"{slowest:.1f} m/s", 16, align=ink.RIGHT)
    ink.text(plan, x + _KEY_WIDTH + 10, y, f"{max(fastest, slowest + 0.1):.1f} m/s", 16)
    return np.vstack([header(track, size[0], f"minimum-time line · {line.seconds:.2f} s"), plan])


def _colours(shares: np.ndarray) -> list:
    levels = (70 + 185 * shares).astype(np.uint8)  # the darkest would vanish on the road
    return cv2.applyColorMap(levels[:, None], cv2.COLORMAP_PLASMA)[:, 0, ::-1].tolist()
