"""A scene packed for the sensor kernels: the ground of each track, and the blocks that bodies are made of."""

import functools
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import record
from racecar_rl.sim.appearance import BOX_SIZES, PAINT_CODES
from racecar_rl.sim.car import LENGTH, WIDTH
from racecar_rl.sim.ground import ground_texture
from racecar_rl.sim.interface import Scene, Shape
from racecar_rl.track.track import Track

FIELD = record(x0="f8", y0="f8", x1="f8", y1="f8", first_texel="i8", columns="i8")
BLOCK = record(body="i8", paint="i8", back="f8", front="f8", half_width="f8", bottom="f8", top="f8")
"""A cuboid in the frame of a body. The cars are the first bodies, and the objects follow."""


class Scenery(NamedTuple):
    fields: np.ndarray
    texels: np.ndarray
    blocks: np.ndarray


def pack_scenery(scene: Scene) -> Scenery:
    bodies = [_car(car.colour) for car in scene.cars]
    bodies += [_car("bot") if shape is Shape.CAR else _box(shape) for shape in scene.objects]
    blocks = [(body, *block) for body, parts in enumerate(bodies) for block in parts]
    return Scenery(*_pack_grounds(scene.tracks), np.array(blocks, BLOCK))


@functools.lru_cache(maxsize=1)
def _pack_grounds(tracks: tuple[Track, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Kept for the next scene, since a run loads one for each evaluation, and a track takes 3 MB."""
    textures = [ground_texture(track) for track in tracks]
    firsts = np.cumsum([0] + [texture.size for texture in textures])
    fields = [
        (*track.field, first, texture.shape[1])
        for track, first, texture in zip(tracks, firsts, textures, strict=False)
    ]
    return np.array(fields, FIELD), np.concatenate([texture.ravel() for texture in textures])


def _car(colour: str) -> list[tuple[float, ...]]:
    """Two axles, the shell and the cabin."""
    tyre, paint = PAINT_CODES["tyre"], PAINT_CODES[colour]
    return [
        (tyre, -0.118, -0.046, WIDTH / 2, 0.0, 0.072),
        (tyre, 0.046, 0.118, WIDTH / 2, 0.0, 0.072),
        (paint, -LENGTH / 2, LENGTH / 2, 0.085, 0.035, 0.115),
        (paint, -0.11, 0.05, 0.065, 0.115, 0.19),
    ]


def _box(shape: Shape) -> list[tuple[float, ...]]:
    length, width, height = BOX_SIZES[shape]
    return [(PAINT_CODES["box"], -length / 2, length / 2, width / 2, 0.0, height)]
