"""What the generator can put into a side of a polygon.

A feature gives new corners in the side's own frame: it runs along the real axis from 0 to `side`, with the
infield above. The corners need not fit, since the generator tries each feature before it keeps it.
"""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

import numpy as np


class Site(NamedTuple):
    side: float
    others: np.ndarray
    """The polygon's corners, from the end of this side round to its start."""
    clearance: float
    """The least distance between the centre lines of two stretches."""


Feature = Callable[[Random, Site], list[complex]]


def elbow(random: Random, site: Site) -> list[complex]:
    """One more corner. It is shallow or makes a wedge, and may lean."""
    if site.side < 3.5:
        return []
    return [site.side * complex(random.uniform(0.2, 0.8), random.uniform(-0.6, 0.6))]


def chicane(random: Random, site: Site) -> list[complex]:
    """A swerve to one side and back, or to each side in turn."""
    step, swerve = random.uniform(1.0, 2.2), _either(random) * random.uniform(0.3, 1.1)
    offsets = (0, swerve, 0) if random.random() < 0.5 else (0, swerve, -swerve, 0)
    if (spare := site.side - step * (len(offsets) - 1)) < 1:
        return []
    start = random.uniform(0.5, spare - 0.5)
    return [complex(start + step * number, offset) for number, offset in enumerate(offsets)]


def hairpin(random: Random, site: Site) -> list[complex]:
    """Out and back. The legs may lean, and may spread towards their feet."""
    tip = max(site.clearance, 1.4) * (1.02 + random.random() ** 3)
    foot = tip + 3 * random.random() ** 2
    if foot > site.side:
        return []
    reach = _either(random) * random.uniform(1.5, 8.0) * complex(random.uniform(-0.4, 0.4), 1)
    middle = random.uniform(foot / 2, site.side - foot / 2)
    across = tip / 2 * 1j * reach / abs(reach) * -np.sign(reach.imag)
    corners = [middle - foot / 2, middle + reach - across, middle + reach + across, middle + foot / 2]
    return _without_stubs(corners, site)


def alongside(random: Random, site: Site) -> list[complex]:
    """A detour to the stretch opposite, which runs beside it as closely as is allowed."""
    begin, end = site.side * random.uniform(0.1, 0.4), site.side * random.uniform(0.6, 0.9)
    a, b = site.others[:-1], site.others[1:]
    middle, sign = (begin + end) / 2, _either(random)
    facing = (a.real > middle) != (b.real > middle)
    a, b = a[facing], b[facing]
    slopes = (b - a).imag / (b - a).real
    distances = sign * (a.imag + slopes * (middle - a.real))
    if not (distances > 0).any():
        return []
    nearest = np.where(distances > 0, distances, np.inf).argmin()
    slope = slopes[nearest]
    height = sign * (distances[nearest] - 1.01 * site.clearance * np.hypot(1, slope))
    beside = [complex(x, height + slope * (x - middle)) for x in (begin, end)]
    return _without_stubs([begin - random.uniform(0, 2), *beside, end + random.uniform(0, 2)], site)


def _either(random: Random) -> int:
    return 1 if random.random() < 0.5 else -1


def _without_stubs(corners: list[complex], site: Site) -> list[complex]:
    """A foot with no room for a bend between it and the side's end is left out."""
    first, *between, last = corners
    return [first] * int(first.real > 1.5) + between + [last] * int(last.real < site.side - 1.5)
