"""Where a ray meets the ground, a wall or a block. Distances are in lengths of its direction vector."""

import math

from racecar_rl.kernels import Record, ceil, device, floor
from racecar_rl.sim.lens import Vector

_INSET = 0.001  # keeps rounding errors from reading outside the ground's texture


@device
def span(origin: float, direction: float, low: float, high: float) -> tuple[float, float]:
    """Where a ray enters and leaves the interval from low to high, along one axis."""
    inverse = 1.0 / (direction if direction != 0.0 else 1e-30)
    a, b = (low - origin) * inverse, (high - origin) * inverse
    return min(a, b), max(a, b)


@device
def columns_over_field(
    field: Record, at: Vector, ray: Vector, step: Vector, height: float, columns: int
) -> tuple[int, int]:
    """The first and end column whose ray, `ray + column * step`, reaches a height before it meets a wall.

    There are none from outside the field, or from a pose that is not finite.
    """
    is_inside = field.x0 < at.x < field.x1 and field.y0 < at.y < field.y1 and 0 < at.z < math.inf
    if not (is_inside and math.isfinite(ray.x)):
        return 0, 0
    rise, first, last = height - at.z, 0.0, columns - 1.0
    for wall, along, change, sign in (
        (field.x0 + _INSET - at.x, ray.x, step.x, 1.0),
        (field.y0 + _INSET - at.y, ray.y, step.y, 1.0),
        (field.x1 - at.x, ray.x, step.x, -1.0),
        (field.y1 - at.y, ray.y, step.y, -1.0),
    ):
        # A ray stays on this side of the wall if room + column * growth is not negative.
        room = sign * rise * (along * rise - wall * ray.z)
        growth = sign * rise * (change * rise - wall * step.z)
        if room + first * growth < 0:
            first = -room / growth if growth > 0 else math.inf
        if room + last * growth < 0:
            last = -room / growth if growth < 0 else -math.inf
        if first > last:
            return 0, 0
    return ceil(first), floor(last) + 1


@device
def hit_wall(field: Record, x: float, y: float, dx: float, dy: float) -> tuple[float, int]:
    """The distance to the wall from inside the field, and which of appearance.WALLS_RGB it is."""
    along_x, along_y = span(x, dx, field.x0, field.x1)[1], span(y, dy, field.y0, field.y1)[1]
    if along_x < along_y:
        return along_x, 2 if dx > 0 else 0
    return along_y, 3 if dy > 0 else 1


@device
def hit_block(
    block: Record, x: float, y: float, dx: float, dy: float, enter: float, leave: float
) -> tuple[float, int]:
    """The distance to a block, infinite for a miss, and which of appearance.SHADES its face has.

    The ray is in the body's frame, and is between the block's bottom and top from `enter` to `leave`.
    """
    enter_x, leave_x = span(x, dx, block.back, block.front)
    enter_y, leave_y = span(y, dy, -block.half_width, block.half_width)
    distance = max(enter, enter_x, enter_y)
    if distance <= 0.0 or distance > min(leave, leave_x, leave_y):
        return math.inf, 0
    return distance, 0 if distance == enter else 1 if distance == enter_x else 2
