"""Made-up simtraces of a car that keeps to the centre line, so that every measure of them is known."""

import numpy as np

from racecar_rl.race.status import Status
from racecar_rl.report.page.driving import Driving
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.simtrace import HEADER
from racecar_rl.store.simtrace_reader import TRACE


def drive(track, start=0.0, until=None, speed=2.0, pay=1.0, steer=0.0):
    """A flying lap from the arc `start`, or an episode that leaves the road `until` metres after it."""
    metres = np.append(np.arange(0, until or track.length, speed / STEP_HZ), until or track.length)
    arcs = (start + metres) % track.length
    points, ahead = (track.points_at((arcs + lead) % track.length)[:, :2] for lead in (0, 0.01))
    rows = np.zeros(len(arcs), TRACE)
    rows["x"], rows["y"], rows["yaw"] = *points.T, np.angle((ahead - points) @ (1, 1j), deg=True)
    rows["steps"], rows["progress"] = 1 + np.arange(len(rows)), 100 * (metres / track.length)
    rows["steer"], rows["throttle"], rows["reward"] = np.resize(steer, len(rows)), speed, pay
    rows["closest_waypoint"] = np.abs(arcs[:, None] - track.arc).argmin(axis=1)
    rows["tstamp"], rows["track_len"] = rows["steps"] / STEP_HZ, track.length
    rows["episode_status"] = Status.IN_PROGRESS
    rows["episode_status"][-1] = Status.OFF_TRACK if until else Status.LAP_COMPLETE
    return rows


def joined(episodes, first=0):
    rows = np.concatenate(episodes)
    rows["episode"] = np.repeat(first + np.arange(len(episodes)), [*map(len, episodes)])
    return rows


def driving(episodes):
    return Driving.of([joined(episodes)])


def write_trace(path, episodes, first=0):
    line = (
        "{episode},{steps},{x},{y},{yaw},{steer},{throttle},0,{reward},False,True,{progress},"
        "{closest_waypoint},{track_len},{tstamp},{status},0,0,0\n"
    )
    rows = [dict(zip(TRACE.names, row, strict=True)) for row in joined(episodes, first).tolist()]
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (line.format(**row, status=Status(row["episode_status"]).trace_name) for row in rows)
    path.write_text(HEADER + "".join(lines))
    return path
