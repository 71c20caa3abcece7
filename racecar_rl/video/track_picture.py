"""A track from above, annotated for someone who is writing a reward function."""

import numpy as np

from racecar_rl.track.track import Track
from racecar_rl.video import ink, raster
from racecar_rl.video.lens import Lens
from racecar_rl.video.mesh import PART, quads
from racecar_rl.video.stage import still_landscape

HEADER, NUMBER_SIZE = 44, 12
ARROW_RGB = (96, 214, 255)
_ARROW = np.array([(0.5, 0, 0), (-0.5, 0.45, 0), (-0.2, 0, 0), (-0.5, -0.45, 0)])


def track_picture(track: Track, size: tuple[int, int] = (1280, 960), numbers: bool = True) -> np.ndarray:
    """RGB bytes [height, width, 3], with +x to the right and +y up."""
    plan, lens = plan_of(track, (size[0], size[1] - HEADER))
    if numbers:
        _number_waypoints(plan, lens, track)
    facts = (
        f"{track.length:.2f} m long · {track.width:.2f} m wide · {len(track.rows)} waypoints · {track.sense}"
    )
    return np.vstack([header(track, size[0], facts), plan])


def plan_of(track: Track, size: tuple[int, int]) -> tuple[np.ndarray, Lens]:
    lens = Lens.above(np.reshape(track.field, (2, 2)), size, margin=0.2, may_turn=False)
    plan = still_landscape(track, lens)
    _draw_arrows(plan, lens, track)
    return plan, lens


def header(track: Track, width: int, facts: str) -> np.ndarray:
    strip = np.full((HEADER, width, 3), ink.DARK, np.uint8)
    name = ink.legible(track.name)[:48]
    size = ink.fitting(f"{name}    {facts}", 18, width - 28)
    ink.text(strip, 14, HEADER / 2, name, size)
    ink.text(strip, width - 14, HEADER / 2, facts, size - 2, ink.MUTED, ink.RIGHT)
    return strip


def _draw_arrows(plan: np.ndarray, lens: Lens, track: Track) -> None:
    """One just after the start line, and more along the way."""
    arcs = np.linspace(0, track.length, 8, endpoint=False) + 0.7 * track.width
    arrow = quads(max(0.42 * track.width, 16 / lens.scale) * _ARROW, ARROW_RGB)
    for tail, tip in zip(*(track.points_at(arcs + ahead)[:, :2] for ahead in (-0.1, 0.1)), strict=True):
        (x, y), (dx, dy) = (tail + tip) / 2, tip - tail
        raster.draw(plan, lens, arrow, np.array([(x, y, np.arctan2(dy, dx), 1)], PART))


def _number_waypoints(plan: np.ndarray, lens: Lens, track: Track) -> None:
    """Round numbers choose their places first; one that finds none beside the road is left out."""
    centre, inner, outer = (lens.pixels(line) for line in (track.centre, track.inner, track.outer))
    count = len(centre) - track.is_loop
    road = lens.pixels(track.points_at(np.linspace(0, track.length, 2000))[:, :2])
    half_width = track.width / 2 * lens.scale
    half = np.array([ink.text_width(str(count), NUMBER_SIZE) + NUMBER_SIZE + 2, NUMBER_SIZE + 7]) / 2
    spacing = track.length * lens.scale / count
    stride = next((n for n in (1, 2, 5, 10, 20, 50, 100, 200) if n * spacing > 2 * half[0]), 500)
    taken = np.empty((0, 2))
    for x, y in centre[:count] if spacing > 8 else ():
        ink.disc(plan, x, y, 1.75, ink.WHITE)
    for index in sorted(range(0, count, stride), key=lambda index: (index % 10 > 0, index % 5 > 0)):
        for border in (outer[index], inner[index]):
            outwards = (border - centre[index]) / max(np.hypot(*(border - centre[index])), 1e-9)
            place = border + outwards * (np.abs(outwards) @ half + 5)
            is_free = not (np.abs(taken - place) < 2 * half).all(axis=1).any()
            is_inside = (place > half).all() and (place < lens.size - half).all()
            if is_free and is_inside and (index == 0 or np.hypot(*(road - place).T).min() > half_width + 4):
                taken = np.vstack([taken, place])
                for x, y in (centre[index], border):
                    ink.disc(plan, x, y, 3.75, ink.DARK)
                    ink.disc(plan, x, y, 2.5, ink.WHITE)
                ink.tag(plan, place[0], place[1], str(index), NUMBER_SIZE)
                break
