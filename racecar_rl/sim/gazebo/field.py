"""A track's field as meshes, one for each colour. A texture would blur at the low angle of a car's camera."""

import functools

import numpy as np
import shapely

from racecar_rl.sim.appearance import DASH_WIDTH, LINE_WIDTH, WALL_HEIGHT
from racecar_rl.sim.ground import dashes_of
from racecar_rl.track.outline import paved_area
from racecar_rl.track.track import Track

DASH_HEIGHT = 0.0005


@functools.lru_cache(maxsize=1024)
def field_meshes(track: Track) -> dict[str, str]:
    """OBJ files, by the names of conditions.SURFACES."""
    paved = paved_area(track)
    road = paved.buffer(-LINE_WIDTH, quad_segs=2)
    ground = {"grass": shapely.box(*track.field) - paved, "line": paved - road, "road": road}

    x0, y0, x1, y1 = track.field
    corners = [(x0, y1), (x0, y0), (x1, y0), (x1, y1)]
    walls = {
        f"wall_{i}": np.array([[(*b, 0), (*a, 0), (*a, WALL_HEIGHT), (*b, WALL_HEIGHT)]])
        for i, (a, b) in enumerate(zip(corners, corners[1:] + corners[:1], strict=True))
    }
    sky = np.array([[(*corner, WALL_HEIGHT) for corner in corners[::-1]]])  # a lid, which can be repainted
    faces = {name: _triangles(area) for name, area in ground.items()} | {"dash": _dashes(track), "sky": sky}
    return {name: _obj(polygons) for name, polygons in (faces | walls).items() if len(polygons)}


def floor_mesh(tracks: list[Track]) -> str:
    """An OBJ file of one rectangle under all their fields."""
    fields = shapely.MultiPolygon([shapely.box(*track.field) for track in tracks])
    return _obj(_triangles(shapely.box(*fields.bounds)))


def _triangles(area: shapely.Geometry) -> np.ndarray:
    """[triangle, 3, 3], facing up."""
    triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(area))
    return shapely.get_coordinates(shapely.force_3d(triangles), include_z=True).reshape(-1, 4, 3)[:, :3]


def _dashes(track: Track) -> np.ndarray:
    """[dash, 4, 3]"""
    a, b = np.hsplit(dashes_of(track), 2)
    left = (b - a)[:, ::-1] * (-1, 1) * DASH_WIDTH / 2 / np.hypot(*(b - a).T).clip(1e-9)[:, None]
    corners = np.stack([a - left, b - left, b + left, a + left], axis=1)
    return np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=DASH_HEIGHT)


def _obj(polygons: np.ndarray) -> str:
    """Each polygon's corners run anticlockwise as it is seen. Only the ground is lit, so normals point up."""
    numbers = 1 + np.arange(polygons[..., 0].size).reshape(polygons.shape[:2])
    vertices = [f"v {x:.5f} {y:.5f} {z:.5f}" for x, y, z in polygons.reshape(-1, 3)]
    faces = ["f " + " ".join(f"{number}//1" for number in face) for face in numbers]
    return "\n".join([*vertices, "vn 0 0 1", *faces, ""])
