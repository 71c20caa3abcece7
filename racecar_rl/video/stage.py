"""A race as a scene: the landscape, and the cars and objects that move over it."""

import functools

import cv2
import numpy as np

from racecar_rl.sim.appearance import BOT_COLOUR, BOX_SIZES, CAR_RGB
from racecar_rl.sim.car import LENGTH, WIDTH
from racecar_rl.sim.interface import Shape
from racecar_rl.track.track import Track
from racecar_rl.video import models, raster, scenery
from racecar_rl.video.frame import Film, Frame
from racecar_rl.video.lens import Lens
from racecar_rl.video.light import SHADOW, cast_shadows
from racecar_rl.video.mesh import PART, joined
from racecar_rl.video.sky import draw_sky
from racecar_rl.video.terrain import draw_terrain

BLINK_SECONDS, BLINK_OPACITY = 0.5, 0.3
"""How long a car that serves a penalty takes to fade out or back in, and how far it fades."""

_CAR_SIZE = (LENGTH, WIDTH, 0.1)
_UNMOVED = np.array([(0, 0, 0, 1)], PART)


def landscape(track: Track, lens: Lens) -> np.ndarray:
    """RGB [row, column, 3] of all that stands still."""
    picture = np.empty((lens.size[1], lens.size[0], 3), np.uint8)
    draw_sky(picture, lens)
    draw_terrain(picture, lens, track)
    raster.draw(picture, lens, _scenery(track, with_trees=lens.sky_rows > 0), _UNMOVED)
    return picture


def still_landscape(track: Track, lens: Lens) -> np.ndarray:
    """A finer and slower one, for a camera that never moves."""
    return cv2.resize(landscape(track, lens.enlarged(2)), lens.size, interpolation=cv2.INTER_AREA)


@functools.lru_cache(maxsize=4)
def _scenery(track: Track, with_trees: bool) -> np.ndarray:
    trees = [scenery.trees(track)] if with_trees else []
    return joined([scenery.markings(track), scenery.walls(track), *trees])


class Cast:
    """A film's cars and objects. Its parts are their bodies, and then the front wheels of each car."""

    def __init__(self, film: Film) -> None:
        shapes = [Shape.CAR] * len(film.colours) + list(film.objects)
        colours = film.colours + (BOT_COLOUR,) * len(film.objects)
        self._wheeled = np.flatnonzero(np.equal(shapes, Shape.CAR)).repeat(2)
        self._sizes = np.array([BOX_SIZES.get(shape, _CAR_SIZE) for shape in shapes])
        meshes = [
            models.car_body(CAR_RGB[colour])
            if shape == Shape.CAR
            else models.cardboard_box(*BOX_SIZES[shape])
            for shape, colour in zip(shapes, colours, strict=True)
        ] + [models.wheel()] * len(self._wheeled)
        self._faces = joined(meshes)
        self._faces["part"] = np.repeat(np.arange(len(meshes)), [len(mesh) for mesh in meshes])
        self._axles = np.resize([complex(*place) for place in models.FRONT_WHEELS], len(self._wheeled))

    def draw(self, picture: np.ndarray, lens: Lens, frame: Frame) -> None:
        """Draw them over a landscape."""
        bodies, shadows = np.ones(len(self._sizes), PART), np.empty(len(self._sizes), SHADOW)
        for field in ("x", "y", "yaw"):
            bodies[field] = np.concatenate([frame.cars[field], frame.objects[field]])
        fade = np.sin(np.pi / 2 * np.maximum(frame.cars["penalty_left"], 0) / BLINK_SECONDS) ** 2
        bodies["opacity"][: len(fade)] = 1 - (1 - BLINK_OPACITY) * fade

        wheels = bodies[self._wheeled]
        axles = self._axles * np.exp(1j * wheels["yaw"])
        wheels["x"] += axles.real
        wheels["y"] += axles.imag
        wheels["yaw"][: 2 * len(frame.cars)] += frame.cars["steering"].repeat(2)

        shadows[["x", "y", "yaw", "opacity"]] = bodies
        shadows["length"], shadows["width"], shadows["height"] = self._sizes.T
        cast_shadows(picture, lens, shadows)
        raster.draw(picture, lens, self._faces, np.concatenate([bodies, wheels], dtype=PART))
