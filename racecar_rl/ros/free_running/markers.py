"""The track, and the bodies on it, for RViz and for planners."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PoseStamped, Vector3
from nav_msgs.msg import Path
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from racecar_rl.race.bodies import Body
from racecar_rl.race.free_drive import Car, FreeDrive
from racecar_rl.race.pose import Pose
from racecar_rl.ros import names
from racecar_rl.ros.free_running.geometry import header, pose_message
from racecar_rl.ros.free_running.outlet import Outlet, latch
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim import appearance as look
from racecar_rl.sim.interface import Shape


def marker_outlet(node: RacecarNode, drive: FreeDrive) -> Outlet:
    latch(node, names.TRACK_MARKERS, MarkerArray(markers=_track(drive)))
    return Outlet(
        node,
        MarkerArray,
        names.BODY_MARKERS,
        lambda: MarkerArray(markers=[_body(drive, body) for body in drive.bodies]),
    )


def latch_centre_line(node: RacecarNode, drive: FreeDrive, reverse: bool) -> None:
    """In the direction of travel. A loop ends with its first point."""
    track = (drive.track.reversed() if reverse else drive.track).without_repeats()
    dx, dy = np.gradient(track.centre, axis=0).T
    poses = [
        PoseStamped(header=header(drive), pose=pose_message(Pose(*place)))
        for place in np.column_stack([track.centre, np.arctan2(dy, dx)]).tolist()
    ]
    latch(node, names.CENTRE_LINE, Path(header=header(drive), poses=poses))


def _track(drive: FreeDrive) -> list[Any]:
    track, (x0, y0, x1, y1) = drive.track, drive.track.field
    inner, outer = track.inner, track.outer
    triangles = np.stack([inner[:-1], outer[:-1], outer[1:], inner[:-1], outer[1:], inner[1:]], axis=1)
    road = triangles.reshape(-1, 2)[:: 1 if track.inner_is_left else -1]  # anticlockwise faces look up
    walls = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])

    def points(places: np.ndarray, height: float) -> list[Any]:
        return [Point(x=x, y=y, z=height) for x, y in places.tolist()]

    def line(name: str, rgb: Sequence[int], width: float, places: np.ndarray) -> Any:
        return _marker(drive, name, Marker.LINE_STRIP, rgb, (width, 0.0, 0.0), points=points(places, 0.0))

    return [
        _marker(drive, "road", Marker.TRIANGLE_LIST, look.ROAD_RGB, (1.0,) * 3, points=points(road, -0.01)),
        line("inner_border", look.LINE_RGB, look.LINE_WIDTH / 2, inner),
        line("outer_border", look.LINE_RGB, look.LINE_WIDTH / 2, outer),
        line("start_line", look.LINE_RGB, look.LINE_WIDTH, np.array([inner[0], outer[0]])),
        line("centre_line", look.DASH_RGB, look.DASH_WIDTH, track.centre),
        line("walls", look.WALLS_RGB[0], look.LINE_WIDTH, walls),
    ]


def _body(drive: FreeDrive, body: Body) -> Any:
    colour = body.spec.colour if isinstance(body, Car) else look.BOT_COLOUR
    rgb = look.CAR_RGB[colour] if body.shape is Shape.CAR else look.BOX_RGB
    pose = pose_message(body.pose, height=body.size[2] / 2)
    return _marker(drive, body.name, Marker.CUBE, rgb, body.size, pose=pose)


def _marker(
    drive: FreeDrive, name: str, kind: int, rgb: Sequence[int], size: Sequence[float], **fields: Any
) -> Any:
    colour = ColorRGBA(r=rgb[0] / 255, g=rgb[1] / 255, b=rgb[2] / 255, a=1.0)
    scale = Vector3(x=size[0], y=size[1], z=size[2])
    return Marker(header=header(drive), ns=name, type=kind, color=colour, scale=scale, **fields)
