"""What the studio offers to start from: example rewards, the meaning of `params`, and tracks."""

import contextlib
import functools
import re
from pathlib import Path

from racecar_rl.errors import InputError
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.training import DEFAULT_TRACK
from racecar_rl.studio.replays import Json, outline
from racecar_rl.track.load import known_tracks, load_track, worlds_folder

EXAMPLES = {
    "centre_line": "Stay in the middle",
    "fast_progress": "Cover ground quickly",
    "slow_for_bends": "Slow down for bends",
    "avoid_objects": "Avoid boxes and bots",
}
"""Those in examples/ that run in the sandbox."""
THUMBNAIL_POINTS = 100

PARAMS = {
    "all_wheels_on_track": "True while all four wheels are on the road.",
    "distance_from_center": "Metres from the centre line, on either side.",
    "is_left_of_center": "True if the car is left of the centre line.",
    "track_width": "The width of the road here, in metres.",
    "speed": "The speed that the car has just chosen, in metres a second.",
    "steering_angle": "The steering that it has just chosen, in degrees. Left is positive.",
    "progress": "How much of the lap it has driven, from 0 to 100.",
    "steps": "How many steps this attempt has lasted. A second has 15, and the first is number 2.",
    "is_offtrack": "True if no wheel is on the road. That ends the attempt.",
    "is_crashed": "True if the car has just hit something. That ends the attempt.",
    "x": "The car's place from west to east, in metres.",
    "y": "The car's place from south to north, in metres.",
    "heading": "Where the car points, in degrees: 0 is east, 90 north and -90 south.",
    "waypoints": "A list of (x, y) points along the centre line, in the order of travel.",
    "closest_waypoints": "The numbers of two waypoints: [the one behind, the one ahead].",
    "track_length": "The length of the centre line, in metres.",
    "projection_distance": "Metres along the centre line from waypoint 0 to the car.",
    "is_reversed": "True if the track is driven the other way round. It says nothing of a spin.",
    "sim_time": "The car's own clock, in seconds.",
    "closest_objects": "The numbers of two boxes or bots: [the one behind, the one ahead].",
    "objects_location": "[x, y] of each box or bot. In a time trial, all the objects_ lists are empty.",
    "objects_distance": "For each box or bot, metres along the centre line from waypoint 0.",
    "objects_distance_from_center": "For each box or bot, metres from the centre line.",
    "objects_left_of_center": "For each box or bot, True if it is left of the centre line.",
    "objects_heading": "Where each bot points, in radians.",
    "objects_speed": "Each bot's speed, in metres a second.",
    "object_in_camera": "True if the box or bot ahead is in the camera's view.",
}


@functools.cache
def examples() -> dict[str, str]:
    """By their titles, without the command line that each gives for itself."""
    folder = worlds_folder().with_name("examples")
    sources = {title: (folder / f"{name}.py").read_text(encoding="utf-8") for name, title in EXAMPLES.items()}
    return {title: re.sub(r"\n\nracecar train .*\n", "", text, count=1) for title, text in sources.items()}


def first_draft(steps: int) -> Json:
    assert isinstance(DEFAULT_METADATA.actions, DiscreteActions)
    return {
        "reward": examples()[EXAMPLES["centre_line"]],
        "actions": list(map(list, DEFAULT_METADATA.actions.choices)),
        "track": DEFAULT_TRACK,
        "race_type": "TIME_TRIAL",
        "car": DEFAULT_METADATA.car,
        "steps": steps,
        "parent": None,
    }


def thumbnails() -> dict[str, Json]:
    """Of every track that can be asked for by name, and can be read."""
    found = {}
    for name, path in known_tracks().items():
        with contextlib.suppress(InputError):
            found[name] = _thumbnail(path)
    return found


@functools.cache
def _thumbnail(path: Path) -> Json:
    shape = outline(load_track(str(path)), THUMBNAIL_POINTS)
    return {key: shape[key] for key in ("length", "width", "centre")}
