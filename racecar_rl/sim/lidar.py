"""DeepRacer's lidar: 64 level rays from the left side round the rear to the right, blind straight ahead."""

import math

import numpy as np

from racecar_rl.kernels import Record, device, gaussian, kernel, record, seed_stream
from racecar_rl.settings.sensors import LIDAR_RANGE, LIDAR_RAYS
from racecar_rl.sim.car import to_body, to_world
from racecar_rl.sim.interface import STEP_HZ, Mode
from racecar_rl.sim.rays import hit_block, hit_wall
from racecar_rl.sim.scenery import Scenery

RAYS = LIDAR_RAYS
FIRST_ANGLE, ANGLE_STEP = math.radians(30), math.radians(300) / (RAYS - 1)
_COS_STEP, _SIN_STEP = math.cos(ANGLE_STEP), math.sin(ANGLE_STEP)
MOUNT_X, MOUNT_Z = 0.0291, 0.1847
MIN_RANGE, MAX_RANGE = LIDAR_RANGE
NOISE = 0.01
SCAN_HZ = 10

SCANNER = record(random="u8", age="i8", ranges=("f4", RAYS))


class Lidar:
    """One car's lidar in every world. It turns more slowly than the camera, so some steps repeat a scan."""

    def __init__(self, car: int, worlds: int, seed: int, scenery: Scenery) -> None:
        self._car, self._scenery = car, scenery
        self.scanners = scanners_of(car, worlds, seed)

    def sense(self, commands: np.ndarray, tracks: np.ndarray, bodies: np.ndarray) -> np.ndarray:
        _scan_all(self.scanners, self._scenery, self._car, commands, tracks, bodies)
        return self.scanners["ranges"].copy()


def scanners_of(car: int, worlds: int, seed: int) -> np.ndarray:
    scanners = np.zeros(worlds, SCANNER)
    _seed(scanners, seed + ((car + 1) << 40))
    return scanners


@kernel
def _seed(scanners: np.ndarray, seed: int) -> None:
    for world in range(len(scanners)):
        seed_stream(scanners[world], seed, world)


@kernel
def _scan_all(
    scanners: np.ndarray,
    scenery: Scenery,
    car: int,
    commands: np.ndarray,
    tracks: np.ndarray,
    bodies: np.ndarray,
) -> None:
    for world in range(len(scanners)):
        scan_world(world, scanners, scenery, car, commands, tracks, bodies)


@device
def scan_world(
    world: int,
    scanners: np.ndarray,
    scenery: Scenery,
    car: int,
    commands: np.ndarray,
    tracks: np.ndarray,
    bodies: np.ndarray,
) -> None:
    scanner, mode = scanners[world], commands[world, car].mode
    scanner.age = 0 if mode == Mode.PLACE.value else scanner.age + 1
    if mode != Mode.OFF.value and is_due(scanner.age):
        _scan(scanner, scenery.fields[tracks[world]], scenery.blocks, car, bodies[world])


@device
def is_due(age: int) -> bool:
    """Whether there is a new scan, this many steps after the car was placed."""
    return age * SCAN_HZ % STEP_HZ < SCAN_HZ


@device
def _scan(scanner: Record, field: Record, blocks: np.ndarray, car: int, bodies: np.ndarray) -> None:
    x, y = to_world(bodies[car], MOUNT_X, 0.0)
    first, ranges = bodies[car].yaw + FIRST_ANGLE, scanner.ranges
    dx, dy = math.cos(first), math.sin(first)
    for ray in range(RAYS):
        ranges[ray] = hit_wall(field, x, y, dx, dy)[0]
        dx, dy = _next_ray(dx, dy)
    for i in range(len(blocks)):
        block = blocks[i]
        if block.body != car and block.bottom <= MOUNT_Z <= block.top:
            body = bodies[block.body]
            forward, left = to_body(body, x, y)
            dx, dy = math.cos(first - body.yaw), math.sin(first - body.yaw)
            for ray in range(RAYS):
                ranges[ray] = min(
                    ranges[ray], hit_block(block, forward, left, dx, dy, -math.inf, math.inf)[0]
                )
                dx, dy = _next_ray(dx, dy)
    for ray in range(RAYS):
        noisy = max(ranges[ray] + NOISE * gaussian(scanner), MIN_RANGE)
        ranges[ray] = noisy if ranges[ray] <= MAX_RANGE else math.inf


@device
def _next_ray(dx: float, dy: float) -> tuple[float, float]:
    """Turning the last ray costs far less than a sine and a cosine for each."""
    return dx * _COS_STEP - dy * _SIN_STEP, dx * _SIN_STEP + dy * _COS_STEP
