"""Writes DeepRacer's simtrace CSV."""

import numpy as np

from racecar_rl.race.status import Status
from racecar_rl.sim.car import WHEELS
from racecar_rl.sim.interface import STEP_HZ

HEADER = (
    "episode,steps,X,Y,yaw,steer,throttle,action,reward,done,all_wheels_on_track,progress,closest_waypoint,"
    "track_len,tstamp,episode_status,pause_duration,obstacle_crash_counter,wall_clock\n"
)
_STATUS_NAMES = [status.trace_name for status in Status]


def trace_lines(rows: np.ndarray, episode: int, clock: int, track_length: float) -> str:
    """The lines of one car's episode or lap, which starts `clock` steps into the job."""
    steering, speed = rows["steering_deg"].tolist(), rows["speed"].tolist()
    actions = rows["action"].tolist()
    if actions[0] < 0:
        actions = [f"[{angle} {pace}]" for angle, pace in zip(steering, speed, strict=True)]
    columns = [
        [episode] * len(rows),
        rows["steps"].astype(float).tolist(),
        rows["nose_x"].tolist(),
        rows["nose_y"].tolist(),
        np.degrees(rows["yaw"]).tolist(),
        steering,
        speed,
        actions,
        rows["reward"].tolist(),
        rows["done"].tolist(),
        (rows["wheels_on"] == len(WHEELS)).tolist(),
        rows["progress"].tolist(),
        rows["closest_waypoint"].tolist(),
        [str(track_length)] * len(rows),
        ((clock + 1 + np.arange(len(rows))) / STEP_HZ).round(3).tolist(),
        [_STATUS_NAMES[status] for status in rows["status"].tolist()],
        (rows["pause_steps"] / STEP_HZ).round(3).tolist(),
        rows["mercy_count"].tolist(),
        rows["wall_clock"].tolist(),
    ]
    return "\n".join(map(",".join, zip(*(map(str, column) for column in columns), strict=True))) + "\n"
