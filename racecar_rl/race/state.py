"""The records that the rule kernels work on."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import record


class Phase(IntEnum):
    PREPARE = 0
    RUN = 1
    PAUSE = 2
    PARK = 3


RACER = record(
    # The body, as the simulator reports it.
    x="f8",
    y="f8",
    yaw="f8",
    measured_speed="f8",
    measured_steering="f8",
    yaw_rate="f8",
    moved="f8",  # metres since the last step
    # Where its nose is on the course.
    nose_x="f8",
    nose_y="f8",
    arc="f8",
    search_arc="f8",  # where to look for it next
    off_centre="f8",
    travelled="f8",  # from the start line, in this lap
    advance="f8",  # metres of that since the last step
    lap_length="f8",
    progress="f8",
    # This step's action, as commanded, and what came of it.
    steering_deg="f8",
    speed="f8",
    reward="f8",
    wall_clock="f8",
    action="i4",
    # Counters.
    episode="i8",
    clock="i8",  # steps that its world has ever played
    course="i4",
    steps="i4",
    lap="i4",
    closest_waypoint="i4",
    resets="i4",
    pause_steps="i4",
    still_steps="i4",
    reverse_steps="i4",
    hit="i4",  # the object it crashed into; -1 for none, or for another racer
    mercy_object="i4",
    mercy_count="i4",
    wheels_on="i1",
    phase="i1",
    status="i1",
    driven="?",  # its action counts: the step was not spent preparing, paused, parked or idle
    lap_done="?",
    done="?",
    last="?",  # the episode ends here for every car
)
"""A car in a race. A copy, taken once a step has been judged, is that step's row in every log."""

OBJECT = record(
    x="f8",
    y="f8",
    yaw="f8",
    arc="f8",
    lane="f8",  # course.INNER or OUTER; while changing lanes, the one that it is leaving
    across="f8",  # where it is between the lanes
    crossed="f8",  # metres driven since a lane change began
    hold_steps="i8",  # until the next lane change
    speed="f8",
    half_length="f8",  # of the rectangle that counts as a crash
    half_width="f8",
    fixed_fraction="f8",  # where the user put it; negative if nowhere
    fixed_lane="f8",
    is_bot="?",
    waiting="?",  # its place is yet to be drawn
)

WORLD = record(random="u8", episode="i8", clock="i8", course="i8", bot_wait="i8", parked="i8", playing="?")

RULES = record(
    seed="i8",
    tracks="i8",
    episode_limit="i8",
    start_offset="f8",
    start_advance="f8",
    reverse="?",
    alternate="?",
    jitter="?",
    grid_gap="f8",
    has_learner="?",
    laps="i8",
    max_steps="i8",
    wait_for_all="?",
    resets="i8",
    off_track_steps="i8",
    collision_steps="i8",
    reverse_steps="i8",
    reset_behind="f8",
    reset_ahead="f8",
    mercy_after="i8",  # 0 for no mercy
    obstacles="i8",
    obstacle_spacing="f8",
    random_obstacles="?",
    bot_spacing="f8",
    random_bots="?",
    lane_changes="?",
    lane_time_min="f8",
    lane_time_max="f8",
    lane_change_distance="f8",
    bot_penalty_steps="i8",
)


class Race(NamedTuple):
    """All that the referee reads and writes, for a batch of worlds."""

    rules: np.ndarray
    """RULES [1]."""
    parking: np.ndarray
    """POSE [place]."""
    worlds: np.ndarray
    racers: np.ndarray
    objects: np.ndarray
    rows: np.ndarray
    """The racers, as the last step judged them."""
    commands: np.ndarray
    poses: np.ndarray
    """Of the objects, for the simulator."""


def snapshot(records: np.ndarray) -> np.ndarray:
    """A copy of contiguous records. NumPy's own goes field by field, and takes many times as long."""
    return records.view(np.uint8).copy().view(records.dtype)


def join(parts: Sequence[np.ndarray]) -> np.ndarray:
    """np.concatenate for contiguous records, faster for the same reason."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
