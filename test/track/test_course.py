"""The kernels' geometry, uncompiled, against shapely's."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from shapely import LineString, Point, Polygon
from shapely.ops import nearest_points

from racecar_rl.track import course as geometry
from racecar_rl.track.course import CENTRE, INNER, OUTER, directed, pack
from racecar_rl.track.track import Track
from support.tracks import from_centre, square, straight, with_repeats

seeded = settings(max_examples=100, derandomize=True, database=None, deadline=None)
fractions = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)
offsets = st.floats(-0.55, 0.55)


def packed(track, reverse=False):
    """The directed track, and the arguments that the geometry takes for it. It is not the first packed."""
    table, waypoints = pack([straight(), track])
    return directed([track])[reverse], (table.view(np.recarray)[2 + reverse], waypoints.view(np.recarray))


@st.composite
def courses(draw):
    """A wavy ring, or most of one, in either sense, with sparse or dense and sometimes repeated rows."""
    count, loop, radius = (
        draw(st.integers(8, 70)),
        draw(st.booleans()),
        draw(st.sampled_from([0.9, 2.0, 6.0])),
    )
    angles = np.linspace(0, 2 * np.pi if loop else 4, count, endpoint=False) + draw(st.floats(0, 6))
    ring = radius * (1 + draw(st.floats(0, 0.1)) * np.sin(3 * angles)) * np.exp(1j * angles)
    rows = from_centre(np.column_stack([ring.real, ring.imag]), draw(st.floats(0.4, 0.8)), loop).rows
    track = Track("ring", rows * np.tile([1, draw(st.sampled_from([1, -1]))], 3))
    repeats = draw(st.lists(st.sampled_from([0, 1, count // 2, len(rows) - 1]), max_size=4))
    return packed(with_repeats(track, repeats), draw(st.booleans()))


def beside(track, fraction, dx, dy):
    return Point(track.points_at([fraction * track.length])[0, :2] + (dx, dy))


@seeded
@given(courses(), fractions, offsets, offsets)
def test_locate_finds_the_nearest_point_of_the_centre_line(drawn, fraction, dx, dy):
    track, course = drawn
    point, line = beside(track, fraction, dx, dy), LineString(track.centre)
    arc, distance = geometry.locate(*course, fraction * track.length, point.x, point.y)
    assert distance == approx(line.distance(point), abs=1e-9)
    assert line.interpolate(arc).distance(point) == approx(distance, abs=1e-9)


@seeded
@given(courses(), fractions, offsets, offsets)
def test_on_road_means_between_the_borders(drawn, fraction, dx, dy):
    track, course = drawn
    point = beside(track, fraction, dx, dy)
    road = (
        Polygon(track.outer, [track.inner]) if track.is_loop else Polygon([*track.outer, *track.inner[::-1]])
    )
    assume(road.boundary.distance(point) > 1e-9)
    arc, _ = geometry.locate(*course, fraction * track.length, point.x, point.y)
    assert geometry.on_road(*course, *geometry.window(*course, arc), point.x, point.y) == road.contains(point)


@seeded
@given(courses(), fractions)
def test_nearest_borders_are_the_nearest(drawn, fraction):
    track, course = drawn
    centre = beside(track, fraction, 0, 0)
    found = np.reshape(geometry.nearest_borders(*course, fraction * track.length), (2, 2))
    for point, border in zip(map(Point, found), map(LineString, (track.inner, track.outer)), strict=True):
        assert border.distance(point) < 1e-9
        assert point.distance(centre) == approx(nearest_points(border, centre)[0].distance(centre))


@pytest.mark.parametrize("loop", [False, True])
def test_chords_change_no_answer_on_a_dense_and_ragged_track(loop):
    random, ring = np.random.default_rng(0), 1.5 * np.exp(1j * np.linspace(0, 6.26, 400))
    rows = from_centre(np.column_stack([ring.real, ring.imag]), 0.6, loop).rows
    rows[1:-1] += random.normal(0, 0.02, rows[1:-1].shape) * (0.2, 0.2, 1, 1, 1, 1)
    track, (course, waypoints) = packed(with_repeats(Track("ragged", rows), [0, 50, 50]))
    plain = waypoints.copy()
    plain.leap = 1
    assert np.median(waypoints.leap) > 5
    for arc in [0, track.length, *random.uniform(0, track.length, 25)]:
        points = track.points_at([arc]).reshape(3, 2)
        x, y = points[random.integers(3)] + random.normal(0, 0.02, 2)
        with_chords, without = (
            (
                geometry.locate(course, each, arc - 0.2, x, y),
                geometry.nearest_borders(course, each, arc),
                geometry.on_road(course, each, *geometry.window(course, each, arc), x, y),
            )
            for each in (waypoints, plain)
        )
        assert with_chords == without


@seeded
@given(courses(), fractions, st.integers(-1, 1))
def test_a_lane_runs_midway_between_the_centre_line_and_a_border(drawn, fraction, laps):
    track, course = drawn
    arc = (fraction + laps * track.is_loop) * track.length
    centre = LineString(track.centre).interpolate(fraction, normalized=True)
    assert Point(geometry.lane_point(*course, arc, CENTRE)).distance(centre) < 1e-9
    for lane, border in ((INNER, track.inner), (OUTER, track.outer)):
        point = Point(geometry.lane_point(*course, arc, lane))
        assert LineString((track.centre + border) / 2).distance(point) < 1e-6
        assert LineString(border).distance(Point(2 * point.x - centre.x, 2 * point.y - centre.y)) < 1e-6


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("slant", [-5, 3])
def test_lanes_are_straight_across_where_rows_are_slanted(slant, reverse):
    ring = 3 * np.exp(2j * np.pi * np.arange(100) / 100)
    rows = from_centre(np.column_stack([ring.real, ring.imag])).rows[:-1]
    slanted = np.hstack([rows[:, :2], np.roll(rows[:, 2:4], slant, 0), np.roll(rows[:, 4:], -slant, 0)])
    track, course = packed(with_repeats(Track("slanted", np.vstack([slanted, slanted[0]])), [0, 7]), reverse)
    assert track.width == approx(1, abs=0.001)
    for arc in np.linspace(0, track.length, 37):
        centre, inner, outer = (
            complex(*geometry.lane_point(*course, arc, lane)) for lane in (CENTRE, INNER, OUTER)
        )
        assert [inner / centre, outer / centre] == approx([2.75 / 3, 3.25 / 3], abs=0.001)


@pytest.mark.parametrize("jitter", [0, 6e-10])
def test_the_heading_passes_over_repeated_rows(jitter):
    track = with_repeats(straight(10), [0, 0, 5, 5, 10, 10, 10])
    track.rows[:, 1] += jitter * np.arange(len(track.rows))
    _, course = packed(Track("jittery", track.rows))
    for arc in (0, 5, 10 - 1e-9, 10, course[0].length - 1e-9, course[0].length - 1.5e-9, 11):
        assert geometry.heading_at(*course, arc) == approx(0, abs=1e-6)


def test_at_a_waypoint_the_heading_is_towards_the_next():
    _, course = packed(with_repeats(square(), [0, 2, 13]))
    assert [geometry.heading_at(*course, arc) for arc in (0, 4.99, 5, 40)] == approx([0, 0, math.pi / 2, 0])


def test_a_car_never_leaps_to_another_stretch_beside_sparse_waypoints():
    dense = [(x, 1.1) for x in np.linspace(10, 0, 50)]
    _, course = packed(from_centre([(0, 0), (3, 0), (7, 0), (10, 0), *dense]))
    assert geometry.locate(*course, 4.9, 5, 0.45) == approx((5, 0.45))
    assert geometry.locate(*course, 4.9, 5, 0.8) == approx((5, 0.8))
    assert geometry.segment_at(*course, 5) == 1
    assert not geometry.on_road(*course, *geometry.window(*course, 5), 5, 0.8)


def test_a_gap_is_signed_and_takes_the_shorter_way_round_a_loop_only():
    (loop, _), (line, _) = packed(square())[1], packed(straight(40))[1]
    assert [geometry.gap(loop, 39, 1), geometry.gap(loop, 1, 39), geometry.gap(line, 39, 1)] == [2, -2, -38]
