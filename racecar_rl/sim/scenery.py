"""A scene packed for the sensor kernels: the field of each track, and the blocks that bodies are made of."""

from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import record
from racecar_rl.sim.appearance import BOX_SIZES, PAINT_CODES
from racecar_rl.sim.car import HEIGHT, LENGTH, WIDTH
from racecar_rl.sim.ground import texture_shape
from racecar_rl.sim.interface import Scene, Shape

FIELD = record(x0="f8", y0="f8", x1="f8", y1="f8", first_texel="i8", columns="i8")
"""Where the walls stand, and where the ground is among the scene's textures, laid end to end."""
BLOCK = record(body="i8", paint="i8", back="f8", front="f8", half_width="f8", bottom="f8", top="f8")
"""A cuboid in the frame of a body. The cars are the first bodies, and the objects follow."""


class Scenery(NamedTuple):
    fields: np.ndarray
    blocks: np.ndarray


def pack_scenery(scene: Scene) -> Scenery:
    bodies = [_car(car.colour) for car in scene.cars]
    bodies += [_car("bot") if shape is Shape.CAR else _box(shape) for shape in scene.objects]
    blocks = [(body, *block) for body, parts in enumerate(bodies) for block in parts]
    fields, first_texel = [], 0
    for track in scene.tracks:
        rows, columns = texture_shape(track)
        fields.append((*track.field, first_texel, columns))
        first_texel += rows * columns
    return Scenery(np.array(fields, FIELD), np.array(blocks, BLOCK))


def _car(colour: str) -> list[tuple[float, ...]]:
    """Two axles, the shell and the cabin."""
    tyre, paint = PAINT_CODES["tyre"], PAINT_CODES[colour]
    return [
        (tyre, -0.118, -0.046, WIDTH / 2, 0.0, 0.072),
        (tyre, 0.046, 0.118, WIDTH / 2, 0.0, 0.072),
        (paint, -LENGTH / 2, LENGTH / 2, 0.085, 0.035, 0.115),
        (paint, -0.11, 0.05, 0.065, 0.115, HEIGHT),
    ]


def _box(shape: Shape) -> list[tuple[float, ...]]:
    length, width, height = BOX_SIZES[shape]
    return [(PAINT_CODES["box"], -length / 2, length / 2, width / 2, 0.0, height)]
