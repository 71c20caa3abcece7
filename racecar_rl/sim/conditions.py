"""The conditions of one episode: its track's look, varied as the seed and the episode's number decide."""

import math
from enum import IntEnum

import numpy as np

from racecar_rl.kernels import Record, clip, device, floor, kernel, record, scramble, seed_stream, uniform
from racecar_rl.sim import appearance as look
from racecar_rl.sim.car import SUBSTEPS
from racecar_rl.sim.interface import Mode, Scene, Shape
from racecar_rl.track.load import looks

SURFACES = ("grass", "line", "road", "dash", *look.BACKDROPS, *look.PAINTS)
"""The rows of CONDITIONS' colours."""
GRASS, LINE, ROAD, DASH, FIRST_BACKDROP = range(5)
FIRST_PAINT = FIRST_BACKDROP + len(look.BACKDROPS)

CONDITIONS = record(
    episode="i8",  # -1 before the first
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
    latency="i8",  # sub-steps added to the car's own delay
    grip="f8",  # multiplies the largest lateral acceleration
    steering_bias="f8",
    throttle="f8",  # multiplies the commanded speed
    shake="f8",  # multiplies the random jolts of the car's wheels
)

COLOUR_RANGE = record(darkest="f8", lightest="f8", tint="f8")
"""A surface's colour is a grey between two levels, with up to `tint` added to or taken from each channel."""
_RANGES = {
    "grass": (15, 215, 45),
    "line": (175, 255, 15),
    "road": (10, 115, 15),
    "dash": (110, 230, 60),
    "box": (15, 230, 50),
    "bot": (40, 245, 60),
    "tyre": (5, 35, 5),
    **dict.fromkeys(look.BACKDROPS, (0, 240, 40)),
}
_IN_SHADE = {"tyre": ("bot", 0.75), "box": ("box", 0.8)}
"""A look's colours are of lit faces. A real bot's wheels are grey too, and a box is often met unlit."""
BARE_FLOORS = 0.35
"""The share of fully randomised episodes whose track is only lines on a floor of one colour."""
_STREAM = 1 << 60  # keeps these draws apart from those of the objects' places


class Variation(IntEnum):
    NONE = 0
    TRANSFER = 1
    RANDOMISE = 2


def variation_of(scene: Scene) -> int:
    return int(Variation.RANDOMISE if scene.randomise else Variation(scene.transfer))


def _nominal() -> np.ndarray:
    conditions = np.zeros(1, CONDITIONS)
    ground = (look.GRASS_RGB, look.LINE_RGB, look.ROAD_RGB, look.DASH_RGB)
    conditions["colours"] = [*ground, *look.BACKDROPS.values(), *look.PAINTS.values()]
    conditions["line_width"], conditions["wall_height"] = look.LINE_WIDTH, look.WALL_HEIGHT
    conditions["episode"], conditions["grain_shift"] = -1, 3
    for name in ("light", "clutter_size", "zoom", "grip", "throttle", "shake"):
        conditions[name] = 1.0
    return conditions


NOMINAL = _nominal()
"""CONDITIONS [1] without variation, on a track that has no look of its own."""
COLOUR_RANGES = np.array([_RANGES.get(name, (0, 0, -1)) for name in SURFACES], COLOUR_RANGE)
"""A negative tint keeps a surface's colour: racers are told apart by theirs."""


def nominal_conditions(scene: Scene, plain: np.ndarray = NOMINAL) -> np.ndarray:
    """CONDITIONS [track]: the `plain` ones, in each track's look."""
    conditions = plain.repeat(len(scene.tracks))
    for own, track in zip(conditions, scene.tracks, strict=True):
        if measured := looks().get(track.look):
            colours = dict(measured["colours"])
            for surface, (lit, share) in _IN_SHADE.items():
                colours[surface] = [share * value for value in colours[lit]] if colours.get(lit) else None
            if Shape.SMALL_BOX in scene.objects:
                colours["box"] = colours.get("small_box")
            for number, surface in enumerate(SURFACES):
                if colour := colours.get("wall_0" if surface.startswith("clutter") else surface):
                    own["colours"][number] = colour
            for name in ("line_width", "grain"):
                own[name] = measured[name]
    return conditions


def conditions_of(scene: Scene, episode: int, track: int = 0) -> np.ndarray:
    """CONDITIONS [1]."""
    conditions, nominal = NOMINAL.copy(), nominal_conditions(scene)[track:]
    _draw_one(conditions, nominal, COLOUR_RANGES, variation_of(scene), scene.seed, episode)
    return conditions


@kernel
def _draw_one(
    conditions: np.ndarray, nominal: np.ndarray, ranges: np.ndarray, variation: int, seed: int, episode: int
) -> None:
    _begin(conditions, 0, nominal, 0, ranges, variation, seed, episode)


@device
def update_conditions(
    conditions: np.ndarray,
    world: int,
    nominal: np.ndarray,
    ranges: np.ndarray,
    variation: int,
    seed: int,
    commands: np.ndarray,
) -> None:
    """Before a world's step: take up the episode of any car that is placed, and move the noise on."""
    for car in range(len(commands)):
        if commands[car].mode == Mode.PLACE.value:
            track, episode = int(commands[car].track), int(commands[car].episode)
            _begin(conditions, world, nominal, track, ranges, variation, seed, episode)
    conditions[world].random = scramble(conditions[world].random)


@device
def _begin(
    conditions: np.ndarray,
    world: int,
    nominal: np.ndarray,
    track: int,
    ranges: np.ndarray,
    variation: int,
    seed: int,
    episode: int,
) -> None:
    conditions[world] = nominal[track]
    drawn = conditions[world]
    drawn.episode = episode
    seed_stream(drawn, seed + _STREAM, episode)
    if variation == Variation.TRANSFER.value:
        _vary_a_little(drawn, ranges)
    elif variation == Variation.RANDOMISE.value:
        _randomise(drawn, ranges)


@device
def _vary_a_little(drawn: Record, ranges: np.ndarray) -> None:
    """Only in ways that cost little to draw: the camera stays level, and the background plain."""
    brightness = uniform(drawn, 0.85, 1.15)
    for surface in range(len(ranges)):
        if ranges[surface].tint >= 0:
            reach = 15.0 if surface in (LINE, ROAD) else 30.0 if surface < FIRST_BACKDROP else 45.0
            shift = uniform(drawn, -reach, reach)
            for channel in range(3):
                drawn.colours[surface, channel] = clip(
                    brightness * drawn.colours[surface, channel] + shift, 0.0, 255.0
                )
    drawn.line_width = clip(drawn.line_width + uniform(drawn, -0.012, 0.012), 0.0, look.WIDEST_LINE)
    drawn.dash_growth = min(drawn.dash_growth + uniform(drawn, -0.005, 0.005), 0.02)
    drawn.grain = drawn.grain * uniform(drawn, 0.5, 1.5) + uniform(drawn, 0.0, 0.08)
    drawn.grain_shift, drawn.pattern = int(uniform(drawn, 2.0, 6.0)), int(uniform(drawn, 0.0, 2.0**20))
    drawn.camera_rise = uniform(drawn, -0.004, 0.004)
    drawn.camera_pitch = math.radians(uniform(drawn, -1.0, 1.0))

    drawn.latency = floor(uniform(drawn, -0.5, 1.75))
    drawn.grip = uniform(drawn, 0.9, 1.05)
    drawn.steering_bias = math.radians(uniform(drawn, -0.7, 0.7))
    drawn.throttle = uniform(drawn, 0.97, 1.03)
    drawn.shake = uniform(drawn, 0.8, 1.4)


@device
def _randomise(drawn: Record, ranges: np.ndarray) -> None:
    """Each episode has its own strength, so that some are close to nominal and a third go the whole way."""
    strength = min(uniform(drawn, 0.0, 1.5), 1.0)
    _draw_colours(drawn, ranges, strength)

    drawn.line_width += strength * (uniform(drawn, 0.04, look.WIDEST_LINE) - drawn.line_width)
    # Below -0.0125 there are no dashes.
    drawn.dash_growth += strength * (uniform(drawn, -0.02, 0.015) - drawn.dash_growth)
    drawn.grain += strength * (uniform(drawn, 0.0, 0.25) - drawn.grain)
    drawn.grain_shift = int(uniform(drawn, 1.0, 6.0))
    drawn.clutter, drawn.clutter_size = strength * uniform(drawn, 0.0, 0.7), uniform(drawn, 0.15, 0.9)
    drawn.pattern = int(uniform(drawn, 0.0, 2.0**20))
    drawn.wall_height -= strength * uniform(drawn, 0.0, 0.75)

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
    drawn.shake = 1.0 + strength * uniform(drawn, -0.2, 0.4)


@device
def _draw_colours(drawn: Record, ranges: np.ndarray, strength: float) -> None:
    brightness = uniform(drawn, 0.65, 1.25)
    for channel in range(3):
        drawn.light[channel] = 1.0 + strength * (brightness * uniform(drawn, 0.9, 1.1) - 1.0)
    for surface in range(len(ranges)):
        limits = ranges[surface]
        grey, share = uniform(drawn, limits.darkest, limits.lightest), strength if limits.tint >= 0 else 0.0
        for channel in range(3):
            own = drawn.colours[surface, channel]
            other = clip(grey + uniform(drawn, -limits.tint, limits.tint), 0.0, 255.0)
            drawn.colours[surface, channel] = own + share * (other - own)
    if uniform(drawn, 0.0, 1.0) < BARE_FLOORS * strength:
        for channel in range(3):
            drawn.colours[ROAD, channel] += 0.3 * (
                drawn.colours[GRASS, channel] - drawn.colours[ROAD, channel]
            )
            drawn.colours[GRASS, channel] = drawn.colours[ROAD, channel]
