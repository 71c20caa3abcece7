"""The camera on the GPU, with a thread for each row of each image."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from racecar_rl.gpu.arrays import Array
from racecar_rl.gpu.launch import launch
from racecar_rl.gpu.runtime import DEVICE
from racecar_rl.kernels import Record, device
from racecar_rl.sim.builtin import Motion
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.developing import add_noise, blur_line, develop_row
from racecar_rl.sim.drawing import draw_block_row, draw_row, draw_varied_row, outline
from racecar_rl.sim.interface import SENSOR_SHAPES, Mode, Scene, Sensor
from racecar_rl.sim.lens import Eye, eye_of, lenses_of, seen_from
from racecar_rl.sim.palette import GRAINS, mix_code, palette_of
from racecar_rl.sim.scenery import Scenery


class _Optics(NamedTuple):
    lenses: Any
    palettes: Any
    codes: Any
    """[row of samples, column, thread]: so neighbouring threads write to neighbouring memory."""
    depths: Any
    """[column, thread]."""


class GpuCamera:
    """A grey camera, or a pair, on each world's only car."""

    def __init__(self, sensor: Sensor, model: Record, scene: Scene, scenery: Scenery, motion: Motion) -> None:
        self._scenery, self._motion, self._varied = scenery, motion, scene.randomise
        self.readings = torch.zeros((scene.worlds, *SENSOR_SHAPES[sensor]), dtype=torch.uint8, device=DEVICE)
        lenses, rows = lenses_of(sensor, model), SENSOR_SHAPES[sensor][0]
        self._stereo, self._rows = len(lenses) == 2, scene.worlds * len(lenses) * rows
        samples = int(lenses["rows"][0]) // rows, int(lenses["columns"][0]), self._rows
        self._optics = _Optics(
            Array.of(lenses),
            Array.zeros((scene.worlds, GRAINS * 256, 1), np.uint8)
            if scene.randomise
            else Array.of(palette_of(NOMINAL, 1, self._stereo)[None]),
            Array.zeros(samples, np.uint16),
            Array.zeros(samples[1:], np.float32),
        )

    def sense(self, commands: Array) -> None:
        images, conditions, optics = self.readings, self._motion.conditions, self._optics
        if self._varied:
            launch(_mix, len(images) * 256, commands, conditions, self._stereo, optics.palettes)
        launch(_photograph, self._rows, optics, self._scenery, self._motion, self._varied, images)
        if self._varied:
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
    i: int, optics: _Optics, scenery: Scenery, motion: Motion, varied: bool, images: np.ndarray
) -> None:
    world, side, row = _line(i, images.shape[1], images.shape[3])
    lens, conditions, bodies = optics.lenses[side], motion.conditions[world], motion.bodies[world]
    eye, field = eye_of(lens, bodies[0], conditions), scenery.fields[motion.tracks[world]]
    codes = optics.codes[:, :, i]
    for k in range(len(codes)):
        sampled = row * len(codes) + k
        if varied:
            draw_varied_row(lens, eye, field, scenery.texels, conditions, sampled, codes[k])
        else:
            draw_row(lens, eye, field, scenery.texels, sampled, codes[k])
        if len(bodies) > 1:
            _draw_blocks(lens, eye, scenery.blocks, bodies, sampled, codes[k], optics.depths[:, i])
    develop_row(lens, codes, optics.palettes[world if varied else 0], 0, images[world, row : row + 1], side)


@device
def _draw_blocks(
    lens: Record,
    eye: Eye,
    blocks: np.ndarray,
    bodies: np.ndarray,
    row: int,
    codes: np.ndarray,
    depths: np.ndarray,
) -> None:
    for column in range(len(depths)):
        depths[column] = math.inf
    for i in range(len(blocks)):
        if blocks[i].body != 0:
            local = seen_from(bodies[blocks[i].body], eye)
            first_row, end_row, first, end = outline(lens, local, blocks[i])
            if first_row <= row < end_row:
                draw_block_row(lens, local, blocks[i], row, first, end, codes, depths)


@device
def _spoil_column(i: int, conditions: np.ndarray, images: np.ndarray) -> None:
    world, side, column = _line(i, images.shape[2], images.shape[3])
    blur_line(conditions[world], images.shape[2], images[world, :, column, side])


@device
def _spoil_row(i: int, conditions: np.ndarray, images: np.ndarray) -> None:
    _, rows, columns, sides = images.shape
    world, side, row = _line(i, rows, sides)
    blur_line(conditions[world], columns, images[world, row, :, side])
    add_noise(conditions[world], columns, side * rows + row, images[world, row, :, side])
