"""One car's camera, or its pair, in every world."""

import math
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import Record, device, kernel, unsigned
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.parallel.threads import share_out, threads_for
from racecar_rl.settings.sensors import SENSOR_SHAPES, Sensor
from racecar_rl.sim.blocks import draw_blocks
from racecar_rl.sim.developing import pool_row, spoil
from racecar_rl.sim.drawing import draw_field
from racecar_rl.sim.interface import Mode, Scene
from racecar_rl.sim.lens import eye_of
from racecar_rl.sim.motion import Motion
from racecar_rl.sim.optics import Optics, is_ray_cast, optics_of, palette_number
from racecar_rl.sim.palette import UNMIXED, mix_palettes
from racecar_rl.sim.scenery import Scenery
from racecar_rl.sim.varied import NOTES, draw_varied_field

_BYTES_PER_SHARE = 400_000
"""About 20 whole grey frames. With fewer, handing them to a thread costs much of what it saves."""
_POOLED_PER_SHARE = 32


class _Scratch(NamedTuple):
    """One thread's, for one channel of one image."""

    samples: np.ndarray
    depths: np.ndarray
    plane: np.ndarray
    places: np.ndarray


class Camera:
    def __init__(
        self, sensor: Sensor, car: int, model: Record, scene: Scene, scenery: Scenery, motion: Motion
    ) -> None:
        self._car = car
        self._scenery = scenery
        self._conditions = motion.conditions
        self._varied = scene.varied
        self._optics = optics_of(sensor, model, scene, motion.nominal)
        self._shape = (scene.worlds, *SENSOR_SHAPES[sensor])
        self._mixed_for = np.full(scene.worlds, UNMIXED)
        rows, columns = self._optics.lenses[["rows", "columns"]][0].item()
        shares = min(math.prod(self._shape) // _BYTES_PER_SHARE, scene.worlds)
        if sensor.is_pooled:  # training's learner needs a core too
            shares = min(scene.worlds // _POOLED_PER_SHARE, usable_cores() - 1)
        threads = threads_for(shares)
        self._parts = 1 if threads == 1 else shares // threads * threads
        self._scratches = [
            _Scratch(
                np.empty((rows, columns), np.uint8),
                np.full((rows, columns), math.inf, np.float32),
                np.empty(self._shape[1:3], np.uint8),
                np.empty((2, columns), np.uint32),
            )
            for _ in range(threads)
        ]
        self._notes = [
            np.empty((NOTES, columns), np.int32) if is_ray_cast(sensor, scene) else None
            for _ in range(threads)
        ]

    def sense(self, commands: np.ndarray, tracks: np.ndarray, bodies: np.ndarray) -> np.ndarray:
        images, optics = np.empty(self._shape, np.uint8), self._optics
        if self._varied:
            mix_palettes(self._conditions, len(optics.lenses) == 2, self._mixed_for, optics.palettes)
        scene = optics, self._scenery, self._conditions, self._car, commands, tracks, bodies
        flat = images.reshape(*self._shape[:2], -1)

        def draw(thread: int, part: int) -> None:
            _photograph(part, self._parts, *scene, self._scratches[thread], self._notes[thread], flat)

        share_out(draw, self._parts, len(self._scratches))
        return images


@kernel
def _photograph(
    first: int,
    every: int,
    optics: Optics,
    scenery: Scenery,
    conditions: np.ndarray,
    car: int,
    commands: np.ndarray,
    tracks: np.ndarray,
    bodies: np.ndarray,
    scratch: _Scratch,
    notes: np.ndarray | None,
    images: np.ndarray,
) -> None:
    """Fill [world, row, column and channel]. Without `notes`, no ray casting is done or compiled."""
    (samples, depths, plane, places), colours = scratch, optics.palettes.shape[1]
    rows, channels = images.shape[1], len(optics.lenses) * colours
    for world in range(first, len(images), every):
        if commands[world, car].mode == Mode.OFF.value:
            images[world] = 0
            continue
        field, own = scenery.fields[tracks[world]], conditions[world]
        palettes = optics.palettes[palette_number(optics, world, tracks[world])]
        pixels = images[world] if channels == 1 else plane
        for channel in range(channels):
            lens, palette = optics.lenses[channel // colours], palettes[channel % colours]
            eye, drawn = eye_of(lens, bodies[world, car], own), samples if lens.pooled else pixels
            if notes is None:
                draw_field(lens, eye, field, optics, own, palette, 0, places, drawn)
            else:
                draw_varied_field(lens, eye, field, optics.texels, own, palette, 0, notes, drawn)
            draw_blocks(lens, eye, scenery.blocks, car, bodies[world], palette, 0, depths, drawn)
            if lens.pooled:
                for row in range(rows):
                    pool_row(samples[2 * row], samples[2 * row + 1], pixels[row])
            if notes is not None:
                spoil(own, (car * channels + channel) * rows, samples, pixels)
            if channels > 1:
                _interleave(pixels, channel, channels, images[world])


@device
def _interleave(pixels: np.ndarray, channel: int, channels: int, image: np.ndarray) -> None:
    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1]):
            image[row, unsigned(column * channels + channel)] = pixels[row, column]
