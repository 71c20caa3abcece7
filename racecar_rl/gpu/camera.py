"""The camera on the GPU, with a thread for each row of each image."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from racecar_rl.gpu.arrays import Array, uploaded
from racecar_rl.gpu.launch import launch
from racecar_rl.gpu.runtime import DEVICE
from racecar_rl.kernels import Record, device
from racecar_rl.settings.sensors import SENSOR_SHAPES, Sensor
from racecar_rl.sim.blocks import draw_blocks
from racecar_rl.sim.conditions import nominal_conditions
from racecar_rl.sim.developing import add_noise, blur_of, blurred, pool_row
from racecar_rl.sim.drawing import draw_field
from racecar_rl.sim.interface import Mode, Scene
from racecar_rl.sim.lens import eye_of
from racecar_rl.sim.motion import Motion
from racecar_rl.sim.optics import Optics, is_ray_cast, optics_of, palette_number
from racecar_rl.sim.palette import mix_code
from racecar_rl.sim.scenery import Scenery
from racecar_rl.sim.varied import NOTES, draw_varied_field


class _Scratch(NamedTuple):
    """Each is [row, column, thread]: so neighbouring threads write to neighbouring memory."""

    samples: Any
    depths: Any
    notes: Any


class GpuCamera:
    """A grey camera, or a pair, on each world's only car."""

    def __init__(self, sensor: Sensor, model: Record, scene: Scene, scenery: Scenery, motion: Motion) -> None:
        self._scenery, self._motion, self._varied = scenery, motion, scene.varied
        self._ray_cast = is_ray_cast(sensor, scene)
        self.readings = torch.zeros((scene.worlds, *SENSOR_SHAPES[sensor]), dtype=torch.uint8, device=DEVICE)
        optics = optics_of(sensor, model, scene, nominal_conditions(scene))
        (rows, _, sides) = SENSOR_SHAPES[sensor]
        self._optics = uploaded(optics)
        self._stereo = sensor.is_stereo
        self._rows = scene.worlds * sides * rows
        shape = int(optics.lenses["rows"][0]) // rows, int(optics.lenses["columns"][0]), self._rows
        self._scratch = _Scratch(
            torch.zeros(shape, dtype=torch.uint8, device=DEVICE),
            torch.full(shape, math.inf, dtype=torch.float32, device=DEVICE),
            torch.zeros(
                (NOTES, *shape[1:]) if self._ray_cast else (1, 1, 1), dtype=torch.int32, device=DEVICE
            ),
        )

    def sense(self, commands: Array) -> None:
        images, conditions, optics = self.readings, self._motion.conditions, self._optics
        if self._varied:
            launch(_mix, len(images) * 256, commands, conditions, self._stereo, optics.palettes)
        launch(
            _photograph,
            self._rows,
            optics,
            self._scenery,
            self._motion,
            self._ray_cast,
            self._scratch,
            images,
        )
        if self._ray_cast:
            launch(_spoil_column, images[:, 0].numel(), conditions, images)
            launch(_spoil_row, self._rows, conditions, images)


@device
def _mix(i: int, commands: np.ndarray, conditions: np.ndarray, stereo: bool, palettes: np.ndarray) -> None:
    world = i // 256
    if commands[world, 0].mode == Mode.PLACE.value:  # the only time when conditions change
        mix_code(conditions[world], stereo, i % 256, palettes[world])


@device
def _line(i: int, lines: int, sides: int) -> tuple[int, int, int]:
    """The world, the side, and the row or column of a thread."""
    return i // lines // sides, i // lines % sides, i % lines


@device
def _photograph(
    i: int,
    optics: Optics,
    scenery: Scenery,
    motion: Motion,
    ray_cast: bool,
    scratch: _Scratch,
    images: np.ndarray,
) -> None:
    world, side, row = _line(i, images.shape[1], images.shape[3])
    lens, conditions, bodies = optics.lenses[side], motion.conditions[world], motion.bodies[world]
    eye, field = eye_of(lens, bodies[0], conditions), scenery.fields[motion.tracks[world]]
    samples = scratch.samples[:, :, i]
    palette = optics.palettes[palette_number(optics, world, motion.tracks[world]), 0]
    top, pixels = row * len(samples), images[world, row, :, side]
    if ray_cast:
        notes = scratch.notes[:, :, i]
        draw_varied_field(lens, eye, field, optics.texels, conditions, palette, top, notes, samples)
    else:
        draw_field(lens, eye, field, optics, conditions, palette, top, None, samples)
    draw_blocks(lens, eye, scenery.blocks, 0, bodies, palette, top, scratch.depths[:, :, i], samples)
    if lens.pooled:
        pool_row(samples[0], samples[1], pixels)
    else:
        for column in range(len(pixels)):
            pixels[column] = samples[0, column]


@device
def _spoil_column(i: int, conditions: np.ndarray, images: np.ndarray) -> None:
    world, side, column = _line(i, images.shape[2], images.shape[3])
    _blur_line(conditions[world], images.shape[2], images[world, :, column, side])


@device
def _spoil_row(i: int, conditions: np.ndarray, images: np.ndarray) -> None:
    _, rows, columns, sides = images.shape
    world, side, row = _line(i, rows, sides)
    _blur_line(conditions[world], columns, images[world, row, :, side])
    add_noise(conditions[world], side * rows + row, images[world, row, :, side])


@device
def _blur_line(conditions: Record, width: int, pixels: np.ndarray) -> None:
    """One channel of a row or column, in place, so that its thread waits for no other."""
    passes, spread = blur_of(conditions, width)
    for _ in range(passes):
        before = here = pixels[0]
        for i in range(len(pixels)):
            after = pixels[min(i + 1, len(pixels) - 1)]
            pixels[i] = blurred(spread, before, here, after)
            before, here = here, after
