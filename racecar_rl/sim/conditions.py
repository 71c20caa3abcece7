"""Domain randomisation: the conditions of one episode, which its seed and number decide."""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel, record, scramble, seed_stream, uniform
from racecar_rl.sim import appearance as look
from racecar_rl.sim.car import SUBSTEPS
from racecar_rl.sim.interface import Mode

SURFACES = ("grass", "line", "road", "dash", *look.BACKDROPS, *look.PAINTS)
"""The rows of CONDITIONS' colours."""
GRASS, LINE, ROAD, DASH, FIRST_BACKDROP = range(5)
FIRST_PAINT = FIRST_BACKDROP + len(look.BACKDROPS)

CONDITIONS = record(
    episode="i8",  # -1 for the nominal conditions
    random="u8",
    light=("f8", 3),  # multiplies red, green and blue
    colours=("f8", (len(SURFACES), 3)),  # 0 to 255, in white light
    line_width="f8",
    dash_growth="f8",  # metres added all round a dash
    grain="f8",  # the ground's brightness varies by up to this share
    grain_shift="i8",  # in squares of 2 ** this texels
    clutter="f8",  # the share of the background that has another colour
    clutter_size="f8",
    pattern="i8",  # decides where grain and clutter lie
    wall_height="f8",
    camera_rise="f8",  # added to the camera's mount
    camera_pitch="f8",
    camera_yaw="f8",
    camera_roll="f8",
    zoom="f8",
    noise="f8",  # the deviation of a 160 x 120 frame's pixels, in grey levels
    blur="f8",  # a deviation in those pixels
    latency="i8",  # sub-steps for which a car still obeys its last command
    grip="f8",  # multiplies the largest lateral acceleration
    steering_bias="f8",
    throttle="f8",  # multiplies the commanded speed
)

COLOUR_RANGE = record(darkest="f8", lightest="f8", tint="f8")
"""A surface's colour is a grey between two levels, with up to `tint` added to or taken from each channel."""
_RANGES = {
    "grass": (15, 215, 45),
    "line": (175, 255, 15),
    "road": (10, 115, 15),
    "dash": (110, 230, 60),
    "box": (110, 230, 50),
    "bot": (110, 245, 60),
    "tyre": (5, 35, 5),
    **dict.fromkeys(look.BACKDROPS, (0, 240, 40)),
}
_STREAM = 1 << 60  # keeps these draws apart from those of the objects' places


def _nominal() -> np.ndarray:
    conditions = np.zeros(1, CONDITIONS)
    ground = (look.GRASS_RGB, look.LINE_RGB, look.ROAD_RGB, look.DASH_RGB)
    conditions["colours"] = [*ground, *look.BACKDROPS.values(), *look.PAINTS.values()]
    conditions["line_width"], conditions["wall_height"] = look.LINE_WIDTH, look.WALL_HEIGHT
    conditions["episode"] = -1
    for name in ("light", "clutter_size", "zoom", "grip", "throttle"):
        conditions[name] = 1.0
    return conditions


NOMINAL = _nominal()
"""CONDITIONS [1] without randomisation."""
COLOUR_RANGES = np.array([_RANGES.get(name, (0, 0, -1)) for name in SURFACES], COLOUR_RANGE)
"""A negative tint keeps a surface's colour: racers are told apart by theirs."""


def conditions_of(seed: int, episode: int) -> np.ndarray:
    """CONDITIONS [1]."""
    conditions = NOMINAL.copy()
    _draw_one(conditions, NOMINAL, COLOUR_RANGES, seed, episode)
    return conditions


@kernel
def _draw_one(
    conditions: np.ndarray, nominal: np.ndarray, ranges: np.ndarray, seed: int, episode: int
) -> None:
    draw_conditions(conditions[0], nominal[0], ranges, seed, episode)


@device
def update_conditions(
    conditions: Record, nominal: Record, ranges: np.ndarray, seed: int, commands: np.ndarray
) -> None:
    """Before a world's step: take up the episode of any car that is placed, and move the noise on."""
    for car in range(len(commands)):
        if commands[car].mode == Mode.PLACE.value:
            draw_conditions(conditions, nominal, ranges, seed, int(commands[car].episode))
    conditions.random = scramble(conditions.random)


@device
def draw_conditions(drawn: Record, nominal: Record, ranges: np.ndarray, seed: int, episode: int) -> None:
    """Each episode has its own strength, so that some are close to nominal and a third go the whole way."""
    seed_stream(drawn, seed + _STREAM, episode)
    drawn.episode, strength = episode, min(uniform(drawn, 0.0, 1.5), 1.0)
    _draw_colours(drawn, nominal, ranges, strength)

    drawn.line_width = nominal.line_width + strength * uniform(drawn, -0.036, 0.024)
    drawn.dash_growth = strength * uniform(drawn, -0.02, 0.015)  # below -0.0125 there are no dashes
    drawn.grain, drawn.grain_shift = strength * uniform(drawn, 0.0, 0.25), int(uniform(drawn, 1.0, 6.0))
    drawn.clutter, drawn.clutter_size = strength * uniform(drawn, 0.0, 0.7), uniform(drawn, 0.15, 0.9)
    drawn.pattern = int(uniform(drawn, 0.0, 2.0**20))
    drawn.wall_height = nominal.wall_height - strength * uniform(drawn, 0.0, 0.75)

    drawn.camera_rise = strength * uniform(drawn, -0.015, 0.015)
    drawn.camera_pitch = strength * math.radians(uniform(drawn, -2.5, 2.5))
    drawn.camera_yaw = strength * math.radians(uniform(drawn, -2.0, 2.0))
    drawn.camera_roll = strength * math.radians(uniform(drawn, -5.0, 5.0))
    drawn.zoom = 1.0 + strength * uniform(drawn, -0.05, 0.05)
    drawn.noise, drawn.blur = strength * uniform(drawn, 0.0, 10.0), strength * uniform(drawn, 0.0, 1.5)

    drawn.latency = int(strength * uniform(drawn, 0.0, SUBSTEPS + 1.0))
    drawn.grip = 1.0 + strength * uniform(drawn, -0.15, 0.15)
    drawn.steering_bias = strength * math.radians(uniform(drawn, -2.0, 2.0))
    drawn.throttle = 1.0 + strength * uniform(drawn, -0.1, 0.1)


@device
def _draw_colours(drawn: Record, nominal: Record, ranges: np.ndarray, strength: float) -> None:
    brightness = uniform(drawn, 0.65, 1.25)
    for channel in range(3):
        drawn.light[channel] = 1.0 + strength * (brightness * uniform(drawn, 0.9, 1.1) - 1.0)
    for surface in range(len(ranges)):
        limits = ranges[surface]
        grey, share = uniform(drawn, limits.darkest, limits.lightest), strength if limits.tint >= 0 else 0.0
        for channel in range(3):
            own = nominal.colours[surface, channel]
            other = clip(grey + uniform(drawn, -limits.tint, limits.tint), 0.0, 255.0)
            drawn.colours[surface, channel] = own + share * (other - own)
