"""What a car's state says of its driving: the labels of GCG's cues. No policy sees them."""

import math

import numpy as np

from racecar_rl.kernels import kernel
from racecar_rl.race.status import is_incident
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.track.course import CENTRE, Courses, heading_at, lane_point


def readings_of(courses: Courses, rows: np.ndarray) -> dict[str, np.ndarray]:
    """From RACER [step]. In m/s, metres and radians, with left positive."""
    readings = np.empty((5, len(rows)), np.float32)
    _read_all(*courses, rows, readings)
    return dict(zip(("collision", "progress", "speed", "lane", "heading"), readings, strict=True))


@kernel
def _read_all(table: np.ndarray, waypoints: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        row = rows[i]
        x, y = lane_point(table[row.course], waypoints, row.arc, CENTRE)
        way = heading_at(table[row.course], waypoints, row.arc)
        left = math.cos(way) * (row.nose_y - y) - math.sin(way) * (row.nose_x - x)
        out[0, i], out[1, i], out[2, i] = is_incident(row.status), row.advance * STEP_HZ, row.measured_speed
        out[3, i] = math.copysign(row.off_centre, left)
        out[4, i] = (row.yaw - way + math.pi) % (2 * math.pi) - math.pi
