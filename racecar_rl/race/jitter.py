"""The small differences that make trials from one start independent samples.

DeepRacer's trials differ because its steps are uneven, so each command acts a little early or late.
Every draw here has a mean of zero, which keeps lap times comparable with those of even steps.
"""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, scramble
from racecar_rl.sim.car import MAX_SPEED, MIN_SPEED

TIMING = 0.17
"""Of a step, either way. Nine intervals in ten are then within 0.051 to 0.082 s, as DeepRacer's are."""
START_SIDEWAYS = 0.02
START_YAW = math.radians(1.0)
_TIMING, _SIDEWAYS, _YAW = range(3)


@device
def jitter_start(rules: Record, racer: Record, k: int, command: Record) -> None:
    """Shift and turn car k on the grid, without bringing it nearer to the finish."""
    left = START_SIDEWAYS * _draw(rules, racer, k, _SIDEWAYS)
    command.x -= left * math.sin(command.yaw)
    command.y += left * math.cos(command.yaw)
    command.yaw += START_YAW * _draw(rules, racer, k, _YAW)


@device
def jitter_timing(
    rules: Record, racer: Record, k: int, last_steering: float, last_speed: float, command: Record
) -> None:
    """A late command leaves the last one in force for a share of the step. An early one gains that share."""
    late = TIMING * _draw(rules, racer, k, _TIMING)
    command.steering += late * (last_steering - command.steering)
    command.speed = clip(command.speed + late * (last_speed - command.speed), MIN_SPEED, MAX_SPEED)


@device
def _draw(rules: Record, racer: Record, k: int, purpose: int) -> float:
    """Uniform from -1 to 1. It keeps no state, so every model meets the same draws and the same bots."""
    bits = scramble(np.uint64(rules.seed) + np.uint64(1))
    bits = scramble(bits + np.uint64(racer.episode))
    bits = scramble(bits + np.uint64(racer.steps))
    bits = scramble(bits + np.uint64(3 * k + purpose))
    return float(bits >> np.uint64(11)) * 2.0**-52 - 1.0
