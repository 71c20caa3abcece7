"""The rules of one job, and how they are packed for the kernels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from racecar_rl.race.state import OBJECT, RACER, RULES, WORLD, Race
from racecar_rl.settings.evaluation import GridOptions, PenaltyOptions
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.sim import car
from racecar_rl.sim.interface import COMMAND, POSE, STEP_HZ, Shape
from racecar_rl.track.course import INNER, OUTER
from racecar_rl.track.track import Track

BOX_LENGTH, BOX_WIDTH = 0.5, 0.4
"""The rectangle that counts as a crash, which is larger than the box that is seen."""

_PARKED_YAW_DEG = {"bottom": 0, "right": 90, "top": 180, "left": 270}


@dataclass(frozen=True)
class Rules:
    """The defaults are those of training: one lap, which the first incident ends."""

    objects: ObjectOptions = field(default_factory=ObjectOptions)
    penalties: PenaltyOptions = field(default_factory=lambda: PenaltyOptions(resets=0))
    grid: GridOptions = field(default_factory=GridOptions)
    start_offset: float = 0.0
    start_advance: float = 0.0
    """Episode e starts at start_offset + e * start_advance of a loop, and at the start of an open track."""
    reverse: bool = False
    alternate: bool = False
    laps: int = 1
    max_steps: int = 100_000
    seed: int = 0
    randomise: bool = False
    transfer: bool = False
    jitter: bool = False
    """Whether episodes from one start differ a little, as the seed and their numbers decide."""
    has_learner: bool = False
    """The episode is car 0's, which starts from any place on the grid. The others are always put back."""

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """Of the obstacles, then the bots."""
        objects = self.objects
        box = Shape.SMALL_BOX if objects.obstacle_type == "deepracer_box_obstacle" else Shape.BOX
        return (Shape.CAR if objects.parked_cars else box,) * self._obstacles + (Shape.CAR,) * objects.bots

    @property
    def _obstacles(self) -> int:
        return len(self.objects.obstacle_positions) or self.objects.obstacles

    def race(self, tracks: Sequence[Track], worlds: int, cars: int) -> Race:
        """Worlds that have yet to start their first episodes."""
        objects = np.tile(self.pack_objects(), (worlds, 1))
        return Race(
            rules=self.pack(len(tracks)),
            parking=self.parking(tracks[0], cars),
            worlds=np.zeros(worlds, WORLD),
            racers=np.zeros((worlds, cars), RACER),
            objects=objects,
            rows=np.zeros((worlds, cars), RACER),
            commands=np.zeros((worlds, cars), COMMAND),
            poses=np.zeros(objects.shape, POSE),
        )

    def pack(self, tracks: int) -> np.ndarray:
        """RULES [1]. A field that is not computed here has the value of the option of its name."""
        penalties = self.penalties
        values = {
            **dict(self.objects),
            **dict(penalties),
            **vars(self),
            "tracks": tracks,
            "episode_limit": 0,
            "obstacles": self._obstacles,
            "grid_gap": self.grid.grid_gap,
            "wait_for_all": self.grid.done_condition == "all",
            "off_track_steps": _whole_steps(penalties.off_track_penalty),
            "collision_steps": _whole_steps(penalties.collision_penalty),
            "bot_penalty_steps": _whole_steps(self.objects.bot_penalty),
            "mercy_after": penalties.mercy_after if penalties.mercy else 0,
        }
        return np.array([tuple(values[name] for name in RULES.names or ())], RULES)

    def pack_objects(self) -> np.ndarray:
        """OBJECT [object], before they are laid out."""
        objects = np.zeros(len(self.shapes), OBJECT)
        is_car = np.array([shape is Shape.CAR for shape in self.shapes], bool)
        objects["half_length"] = np.where(is_car, car.LENGTH, BOX_LENGTH) / 2
        objects["half_width"] = np.where(is_car, car.WIDTH, BOX_WIDTH) / 2
        objects["is_bot"][self._obstacles :] = True
        objects["speed"][self._obstacles :] = self.objects.bot_speed
        objects["fixed_fraction"] = -1
        for thing, (fraction, lane) in zip(objects, self.objects.obstacle_positions, strict=False):
            thing["fixed_fraction"], thing["fixed_lane"] = fraction, OUTER if lane == -1 else INNER
        return objects

    def parking(self, track: Track, cars: int) -> np.ndarray:
        """POSE [place]: the user's places, then a row along one wall."""
        x0, y0, x1, y1 = track.field
        side, inset = self.grid.park_location, 0.4
        along = inset + 0.45 * np.arange(cars)
        spots = np.zeros(cars, POSE)
        spots["x"] = {"left": x0 + inset, "right": x1 - inset}.get(side, x0 + along)
        spots["y"] = {"bottom": y0 + inset, "top": y1 - inset}.get(side, y0 + along)
        for spot, (x, y) in zip(spots, self.grid.park_positions, strict=False):
            spot["x"], spot["y"] = x, y
        yaw = math.radians(_PARKED_YAW_DEG[side] + 180 * (track.is_clockwise != self.reverse))
        spots["yaw"] = math.remainder(yaw, 2 * math.pi)
        return spots


def _whole_steps(seconds: float) -> int:
    return math.ceil(seconds * STEP_HZ - 1e-9)
