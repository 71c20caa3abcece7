"""One car's camera, or its pair, in every world."""

import math

import numpy as np

from racecar_rl.kernels import Record, device, kernel
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.developing import add_noise, blur_line, develop_row
from racecar_rl.sim.drawing import draw_block_row, draw_row, draw_varied_row, outline
from racecar_rl.sim.interface import SENSOR_SHAPES, Mode, Scene, Sensor
from racecar_rl.sim.lens import Eye, eye_of, lenses_of, seen_from
from racecar_rl.sim.palette import GRAINS, mix_palette, palette_of
from racecar_rl.sim.scenery import Scenery


class Camera:
    def __init__(
        self, sensor: Sensor, car: int, model: Record, scene: Scene, scenery: Scenery, conditions: np.ndarray
    ) -> None:
        """`conditions` are each world's, and may change between steps."""
        self._car, self._scenery, self._conditions = car, scenery, conditions
        self._shape, self._lenses, self._varied = (
            SENSOR_SHAPES[sensor],
            lenses_of(sensor, model),
            scene.randomise,
        )
        self._stereo, channels = len(self._lenses) == 2, self._shape[2] // len(self._lenses)
        if scene.randomise:
            self._palettes = np.zeros((scene.worlds, GRAINS * 256, channels), np.uint8)
        else:
            self._palettes = palette_of(NOMINAL, channels, self._stereo)[None]
        self._mixed_for = np.full(scene.worlds, -2)  # each palette's episode
        samples = self._lenses["rows"][0], self._lenses["columns"][0]
        self._scratch = np.empty(samples, np.uint16), np.empty(samples, np.float32)

    def sense(self, commands: np.ndarray, tracks: np.ndarray, bodies: np.ndarray) -> np.ndarray:
        images = np.zeros((len(bodies), *self._shape), np.uint8)
        if self._varied:
            _mix_palettes(self._conditions, self._stereo, self._mixed_for, self._palettes)
        optics = self._lenses, self._palettes, self._conditions, self._varied
        _photograph(*optics, *self._scenery, self._car, commands, tracks, bodies, *self._scratch, images)
        if self._varied:
            _spoil(self._conditions, self._car, commands, images)
        return images


@kernel
def _mix_palettes(conditions: np.ndarray, stereo: bool, mixed_for: np.ndarray, palettes: np.ndarray) -> None:
    for world in range(len(conditions)):
        if mixed_for[world] != conditions[world].episode:
            mixed_for[world] = conditions[world].episode
            mix_palette(conditions[world], stereo, palettes[world])


@kernel
def _photograph(
    lenses: np.ndarray,
    palettes: np.ndarray,
    conditions: np.ndarray,
    varied: bool,
    fields: np.ndarray,
    texels: np.ndarray,
    blocks: np.ndarray,
    car: int,
    commands: np.ndarray,
    tracks: np.ndarray,
    bodies: np.ndarray,
    codes: np.ndarray,
    depths: np.ndarray,
    images: np.ndarray,
) -> None:
    for world in range(len(bodies)):
        if commands[world, car].mode == Mode.OFF.value:
            continue
        field, palette = fields[tracks[world]], palettes[world if varied else 0]
        for side in range(len(lenses)):
            lens = lenses[side]
            eye = eye_of(lens, bodies[world, car], conditions[world])
            for row in range(lens.rows):
                if varied:
                    draw_varied_row(lens, eye, field, texels, conditions[world], row, codes[row])
                else:
                    draw_row(lens, eye, field, texels, row, codes[row])
            if bodies.shape[1] > 1:
                _draw_blocks(lens, eye, blocks, car, bodies[world], codes, depths)
            for row in range(images.shape[1]):
                develop_row(lens, codes, palette, row, images[world], side * palette.shape[1])


@device
def _draw_blocks(
    lens: Record,
    eye: Eye,
    blocks: np.ndarray,
    car: int,
    bodies: np.ndarray,
    codes: np.ndarray,
    depths: np.ndarray,
) -> None:
    depths[:] = math.inf
    for i in range(len(blocks)):
        if blocks[i].body != car:
            local = seen_from(bodies[blocks[i].body], eye)
            first_row, end_row, first, end = outline(lens, local, blocks[i])
            for row in range(first_row, end_row):
                draw_block_row(lens, local, blocks[i], row, first, end, codes[row], depths[row])


@kernel
def _spoil(conditions: np.ndarray, car: int, commands: np.ndarray, images: np.ndarray) -> None:
    worlds, rows, columns, channels = images.shape
    for world in range(worlds):
        if commands[world, car].mode == Mode.OFF.value:
            continue
        for channel in range(channels):
            for column in range(columns):
                blur_line(conditions[world], columns, images[world, :, column, channel])
            for row in range(rows):
                pixels = images[world, row, :, channel]
                blur_line(conditions[world], columns, pixels)
                add_noise(conditions[world], columns, (car * channels + channel) * rows + row, pixels)
