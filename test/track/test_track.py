import numpy as np
import pytest
from pytest import approx

from racecar_rl.track.load import load_track
from support.data import shared_data
from support.tracks import square, straight, with_repeats


@pytest.mark.parametrize(
    ("name", "rows", "length", "width", "repeats"),
    [
        ("reinvent_base", 119, 17.7092, 0.762, []),
        ("reInvent2019_track", 155, 23.1182, 1.067, [38]),
        ("reInvent2019_wide", 112, 16.6350, 1.067, [105]),
    ],
)
def test_deepracers_tracks_measure_as_they_do_there(name, rows, length, width, repeats):
    track = load_track(str(shared_data(f"tracks/{name}.npy")))
    assert (len(track.rows), round(track.length, 4), round(track.width, 3)) == (rows, length, width)
    assert (track.sense, track.inner_is_left) == ("anticlockwise", True)
    assert np.array_equal(
        track.without_repeats().centre, np.delete(track.centre, [i + 1 for i in repeats], 0)
    )


def test_reversing_changes_the_sense_but_keeps_the_line_and_the_inner_border():
    track, back = square(), square().reversed()
    assert (track.sense, track.inner_is_left) == ("anticlockwise", True)
    assert (back.sense, back.inner_is_left) == ("clockwise", False)
    assert np.array_equal(back.rows[0], track.rows[0])
    assert np.array_equal(back.inner[1], track.inner[-2])
    assert (straight().sense, straight().reversed().sense) == ("open", "open")


@pytest.mark.parametrize("track", [square(), straight()], ids=["loop", "open"])
def test_repeated_rows_change_only_the_numbering(track):
    repeated = with_repeats(track, [0, 2, 2, len(track.rows) - 1])
    assert (repeated.length, repeated.sense) == (track.length, track.sense)
    assert np.array_equal(repeated.without_repeats().rows, track.rows)
    assert repeated.points_at(np.arange(11)) == approx(track.points_at(np.arange(11)))


def test_the_walls_stand_clear_of_the_road():
    assert square().field == approx((-6.4, -1.4, 6.4, 11.4))
