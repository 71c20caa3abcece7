import cv2
import numpy as np
import pytest

from racecar_rl.race.status import Status
from racecar_rl.sim.interface import Shape
from racecar_rl.video import ink
from racecar_rl.video.notices import LINGER_STEPS, Notices
from racecar_rl.video.overlay import Overlay

POSE = (3, 0, 0)


def drawn(film, frame, car=0):
    picture = np.full((480, 640, 3), 128, np.uint8)
    Overlay(film, car).draw(picture, frame)
    return picture


@pytest.mark.parametrize("field", ["x", "speed", "lap", "progress", "time", "best_lap", "resets", "position"])
def test_each_fact_is_shown_and_the_car_is_left_clear(film, frame, field):
    one, other = (drawn(film("ab"), frame(POSE, POSE, **{field: value})) for value in (1, 2))
    assert not np.array_equal(one, other)
    assert (one[200:, 200:440] == 128).all()


def test_the_drivers_view_is_inset(film, frame):
    png = cv2.imencode(".png", np.full((120, 160), 77, np.uint8))[1].tobytes()
    assert (drawn(film(), frame(POSE, view=png))[:150, 440:] == 77).all(axis=2).sum() >= 120 * 160
    assert (drawn(film(), frame(POSE))[:150, 440:] == 128).all()


@pytest.mark.parametrize("shape", list(Shape))
def test_the_map_marks_objects(film, frame, shape):
    here, there = (drawn(film(objects=(shape,)), frame(POSE, objects=[(x, 0, 0)])) for x in (1, 6))
    assert not np.array_equal(here[340:, 460:], there[340:, 460:])


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("Zoë\tthe\nfast", "Zoë the fast"),
        ("a name that is far too long", "a name that is "),
        ("赛车 🏎\x00\x1b\u202e\ud800", "赛车 🏎"),
        ("น้ำ" * 10, "น้ำ" * 7 + "น้"),
        ("\ufdfd" * 15, "\ufdfd" * 2),
        ("W" * 40, "W" * 15),
        ("", ""),
    ],
)
def test_odd_names_stay_on_their_panel(film, frame, name, shown):
    assert ink.display_name(name) == shown
    assert (drawn(film([name, name]), frame(POSE, POSE))[:300, 180:] == 128).all()


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(0, "00:00.000"), (59.9996, "01:00.000"), (754.321, "12:34.321"), (np.nan, "--:--.---")],
)
def test_clock(seconds, shown):
    assert ink.clock(seconds) == shown


def test_a_penalty_keeps_its_cause_until_it_is_served(frame):
    notices = Notices(laps=3)
    steps = [(Status.OFF_TRACK, 2.0), (Status.PAUSE, 1.2), (Status.PAUSE, 0.0)]
    shown = [notices.update(frame(POSE, status=status, penalty_left=left).cars[0]) for status, left in steps]
    assert shown == [("Off track", "Penalty 2.0 s", True), ("Off track", "Penalty 1.2 s", True), None]


@pytest.mark.parametrize(
    ("status", "lap", "headline"),
    [
        (Status.LAP_COMPLETE, 1, "Lap 1 complete"),
        (Status.LAP_COMPLETE, 3, "Finished"),
        (Status.CRASHED, 3, "Crashed"),
    ],
)
@pytest.mark.parametrize("then", [Status.IN_PROGRESS, Status.PARK])
def test_the_end_of_a_lap_lingers_and_stays_while_parked(frame, status, lap, headline, then):
    notices = Notices(laps=3)
    shown = [notices.update(frame(POSE, status=s, lap=lap).cars[0]) for s in [status] + [then] * LINGER_STEPS]
    assert {notice.headline for notice in shown[:-1]} == {headline}
    assert (shown[-1] is not None) == (then is Status.PARK)


def test_a_notice_is_drawn(film, frame):
    assert (drawn(film(), frame(POSE, status=Status.PARK))[90:140, 220:420] != 128).any(axis=2).mean() > 0.9
