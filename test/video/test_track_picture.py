from itertools import combinations

import numpy as np
import pytest

from racecar_rl.video import ink
from racecar_rl.video.track_picture import track_picture


@pytest.mark.parametrize("size", [(320, 240), (501, 777)])
def test_it_has_the_size_asked_for(straight, size):
    picture = track_picture(straight, size)
    assert (picture.shape, picture.dtype) == ((size[1], size[0], 3), np.uint8)


def test_it_shows_the_direction_of_travel(ring):
    forward, backward = (track_picture(t, (400, 400), numbers=False) for t in (ring, ring.reversed()))
    assert (forward[60:] != backward[60:]).any(axis=2).sum() > 500


def test_numbers_are_thinned_so_that_none_overlap(ring, monkeypatch):
    def tags(size, numbers=True):
        places = {}
        monkeypatch.setattr(ink, "tag", lambda _, x, y, words, size: places.update({words: np.array([x, y])}))
        track_picture(ring, size, numbers)
        return places

    small, large = tags((400, 400)), tags((1200, 1200))
    assert "0" in small
    assert 10 <= len(small) < len(large)
    for places in (small, large):
        assert all((np.abs(a - b) > (30, 17)).any() for a, b in combinations(places.values(), 2))
    assert not tags((400, 400), numbers=False)
