"""All that a camera's kernels read, apart from the scenery and the poses."""

import functools
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import Record, device
from racecar_rl.settings.sensors import SENSOR_SHAPES, Sensor
from racecar_rl.sim.conditions import CONDITIONS
from racecar_rl.sim.ground import ground_texture
from racecar_rl.sim.interface import Scene
from racecar_rl.sim.lens import lenses_of
from racecar_rl.sim.palette import GRAINS, palettes_of
from racecar_rl.sim.texels import clearances_of
from racecar_rl.track.track import Track


class Optics(NamedTuple):
    lenses: np.ndarray
    palettes: np.ndarray
    """Bytes [world, colour, code]. Without variation, there is one for each track instead."""
    texels: np.ndarray
    """The ground texture of each track, end to end."""
    clearances: np.ndarray
    """Of each texel. Only whole frames under nominal conditions read them."""


def is_ray_cast(sensor: Sensor, scene: Scene) -> bool:
    """Whether it needs the slower way of drawing, which copes with any conditions."""
    return scene.randomise or (scene.transfer and not sensor.is_pooled)


def optics_of(sensor: Sensor, model: Record, scene: Scene, nominal: np.ndarray) -> Optics:
    """`nominal` are the CONDITIONS [track]."""
    lenses, texels, unread = lenses_of(sensor, model), _texels(scene.tracks), np.zeros(1, np.uint8)
    colours = SENSOR_SHAPES[sensor][2] // len(lenses)
    if scene.varied:
        return Optics(lenses, np.zeros((scene.worlds, colours, GRAINS * 256), np.uint8), texels, unread)
    clearances = unread if sensor.is_pooled else _clearances(scene.tracks, nominal.tobytes())
    return Optics(lenses, palettes_of(nominal, colours, sensor.is_stereo), texels, clearances)


@device
def palette_number(optics: Optics, world: int, track: int) -> int:
    """Only the palettes of varied worlds have levels of grain."""
    return world if optics.palettes.shape[2] > 256 else track


# Both are kept for the next scene, since a run loads one for each evaluation, and a track takes megabytes.
@functools.lru_cache(maxsize=1)
def _texels(tracks: tuple[Track, ...]) -> np.ndarray:
    return np.concatenate([ground_texture(track).ravel() for track in tracks])


@functools.lru_cache(maxsize=1)
def _clearances(tracks: tuple[Track, ...], nominal: bytes) -> np.ndarray:
    looks = zip(tracks, palettes_of(np.frombuffer(bytearray(nominal), CONDITIONS), 3), strict=True)
    return np.concatenate([clearances_of(ground_texture(track), palette).ravel() for track, palette in looks])
