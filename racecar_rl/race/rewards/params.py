"""DeepRacer's `params`: as arrays, which travel between processes, and as the dictionaries made from them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

Params = dict[str, Any]

CALL = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "heading", "speed", "steering", "steps", "progress", "arc")),
        *((name, "f8") for name in ("off_centre", "width", "time")),
        *((name, "i4") for name in ("course", "waypoint_behind", "waypoint_ahead")),
        *((name, "i4") for name in ("object_behind", "object_ahead")),
        *((name, "?") for name in ("is_left", "all_wheels_on", "is_off", "is_crashed", "sees_object")),
    ],
    align=True,
)
"""What one call is told about the car."""

SEEN_OBJECT = np.dtype(
    [*((name, "f8") for name in ("x", "y", "arc", "off_centre", "heading", "speed")), ("is_left", "?")],
    align=True,
)


class CentreLine(NamedTuple):
    """Of one course."""

    waypoints: list[tuple[float, float]]
    length: float


class Calls(NamedTuple):
    cars: np.ndarray
    """CALL [call]."""
    objects: np.ndarray
    """SEEN_OBJECT [call, object]."""

    def part(self, start: int, stop: int) -> "Calls":
        return Calls(self.cars[start:stop], self.objects[start:stop])

    def where(self, mask: np.ndarray) -> "Calls":
        return Calls(self.cars[mask], self.objects[mask])

    def params(self, lines: list[CentreLine]) -> Iterator[Params]:
        """A fresh dictionary of plain Python values for each call. Only the immutable points are shared."""
        columns = zip(*(self.cars[name].tolist() for name in CALL.names or ()), strict=True)
        objects = self._object_params() if self.objects.size else None
        for (
            x, y, heading, speed, steering, steps, progress, arc, off_centre, width, time,
            course, waypoint_behind, waypoint_ahead, object_behind, object_ahead,
            is_left, all_wheels_on, is_off, is_crashed, sees_object,
        ) in columns:  # fmt: skip
            waypoints, length = lines[course]
            # Filling a copy takes half as long as building a dictionary of this size.
            params = _BLANK.copy()
            params["x"], params["y"], params["heading"] = x, y, heading
            params["speed"], params["steering_angle"] = speed, steering
            params["steps"], params["sim_time"] = steps, time
            params["progress"], params["projection_distance"] = progress, arc
            params["distance_from_center"], params["is_left_of_center"] = off_centre, is_left
            params["track_width"], params["track_length"] = width, length
            params["waypoints"] = waypoints.copy()
            params["closest_waypoints"] = [waypoint_behind, waypoint_ahead]
            params["all_wheels_on_track"], params["is_offtrack"] = all_wheels_on, is_off
            params["is_crashed"], params["is_reversed"] = is_crashed, course % 2 == 1
            params["closest_objects"], params["object_in_camera"] = [object_behind, object_ahead], sees_object
            (
                params["objects_location"],
                params["objects_distance"],
                params["objects_distance_from_center"],
                params["objects_left_of_center"],
                params["objects_heading"],
                params["objects_speed"],
            ) = next(objects) if objects else ([], [], [], [], [], [])
            yield params

    def _object_params(self) -> Iterator[tuple[list[Any], ...]]:
        locations = np.stack([self.objects["x"], self.objects["y"]], axis=-1)
        others = (self.objects[name] for name in ("arc", "off_centre", "is_left", "heading", "speed"))
        # Row by row: thousands of lists alive at once would keep the garbage collector busy.
        return zip(*(map(np.ndarray.tolist, column) for column in (locations, *others)), strict=True)


_BLANK: Params = dict.fromkeys(
    """x y heading speed steering_angle steps sim_time progress projection_distance distance_from_center
    is_left_of_center track_width track_length waypoints closest_waypoints all_wheels_on_track is_offtrack
    is_crashed is_reversed closest_objects object_in_camera objects_location objects_distance
    objects_distance_from_center objects_left_of_center objects_heading objects_speed""".split()  # noqa: SIM905
)
KEYS = tuple(_BLANK)
