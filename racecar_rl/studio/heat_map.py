"""What a reward pays at each place on a track, for each action, to a car that points down the road."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rewards.survey import FIRST_DRIVEN_STEP
from racecar_rl.race.rules import Rules
from racecar_rl.race.state import RACER
from racecar_rl.race.status import Status
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.car import WHEELS
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.studio.replays import objects_of
from racecar_rl.track.track import Track

LANES = 7
"""Across the road. One more lies beyond each border."""
VERGE = 0.2
"""Metres: the width of those two."""
MAX_STATIONS, MIN_STATIONS = 120, 12
SECONDS = 1.0
"""A slow reward gets fewer stations along the lap, so that its calls take about this long."""


def heat_map(
    reward: Reward, track: Track, rules: Rules, actions: Sequence[tuple[float, float]], microseconds: float
) -> dict[str, Any]:
    """`values` is [action, station, lane], and `corners` [station + 1, lane + 1, 2] bounds each cell."""
    calls_per_station = 2 * len(actions) * (LANES + 2)
    affordable = int(SECONDS * 1e6 / max(microseconds, 10) / calls_per_station)
    stations = min(max(affordable, MIN_STATIONS), MAX_STATIONS)
    bounds = np.linspace(0, track.length, stations + 1)
    env = RaceEnv(BuiltinSimulator(), "heat", [track], rules)
    with env.simulator.running():
        env.reset()

    # Each cell takes two steps, since many rewards compare a step with the one before.
    rows = np.zeros((len(actions), stations, LANES + 2, 2), RACER)
    rows["steering_deg"], rows["speed"] = np.array(actions).T[..., None, None, None]
    stride = rows["speed"] / STEP_HZ
    arcs = np.maximum((bounds[:-1] + bounds[1:])[:, None, None] / 2 - stride * (1, 0), 0)
    centre, left, width = _cross_sections(track, arcs)
    offset = _offsets(np.arange(LANES + 2)[:, None] + 0.5, width)
    nose = centre + offset * left
    rows["nose_x"], rows["nose_y"], rows["yaw"] = nose.real, nose.imag, np.angle(left / 1j)
    rows["arc"], rows["off_centre"], rows["progress"] = arcs, np.abs(offset), 100 * arcs / track.length
    rows["steps"] = FIRST_DRIVEN_STEP + np.floor(arcs[..., :1] / stride) + (0, 1)
    rows["clock"] = np.arange(rows.size).reshape(rows.shape)
    rows["wheels_on"] = sum(np.abs(offset + across) <= width / 2 for _, across in WHEELS)
    rows["status"] = np.where(rows["wheels_on"] > 0, Status.IN_PROGRESS, Status.OFF_TRACK)
    for thing in env.objects[0]:
        seen = (nose - complex(thing["x"], thing["y"])) * np.exp(-1j * thing["yaw"])
        is_hit = (np.abs(seen.real) <= thing["half_length"]) & (np.abs(seen.imag) <= thing["half_width"])
        rows["status"][is_hit] = Status.CRASHED
    rows["driven"] = True

    objects = np.tile(env.objects, (rows.size, 1, 1))
    values = reward(Steps(rows.reshape(-1, 1, 1), objects), "heat").reshape(rows.shape)[..., 1]
    centre, left, width = _cross_sections(track, bounds[:, None])
    corners = centre + _offsets(np.arange(LANES + 3), width) * left
    return {
        "values": np.vectorize(lambda value: float(f"{value:.3g}"))(values).tolist(),
        "corners": np.stack([corners.real, corners.imag], axis=-1).round(2).tolist(),
        "objects": objects_of(env.objects),
    }


def _offsets(lanes: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Metres left of the centre line. Lane 0 begins at the outer edge of the right verge."""
    on_road = np.clip(lanes, 1, LANES + 1)
    return ((on_road - 1) / LANES - 0.5) * width + (lanes - on_road) * VERGE


def _cross_sections(track: Track, arcs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre and the direction to the left, as complex numbers, and the road's width."""

    def along(line: np.ndarray) -> np.ndarray:
        return np.interp(arcs, track.arc, line @ (1, 1j))

    across = along(track.abreast[:, :2]) - along(track.abreast[:, 2:])
    return along(track.centre), across / np.abs(across) * (1 if track.inner_is_left else -1), np.abs(across)
