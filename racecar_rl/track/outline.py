"""A track's road as a shape."""

import numpy as np
import shapely

from racecar_rl.track.track import Track


def paved_area(track: Track) -> shapely.Geometry:
    """All that lies between the borders, which on some of DeepRacer's tracks cross themselves."""
    outlines = (track.inner, track.outer) if track.is_loop else (np.vstack([track.inner, track.outer[::-1]]),)
    areas = [shapely.make_valid(shapely.Polygon(outline)).buffer(0) for outline in outlines]
    return areas[0].symmetric_difference(areas[1]) if track.is_loop else areas[0]
