import numpy as np
import pytest

from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.follower import follow_lane
from racecar_rl.race.line import Car, Line
from racecar_rl.race.rules import Rules
from racecar_rl.race.status import Status
from racecar_rl.report.page import maps, study, traces
from racecar_rl.report.page.attention import attention
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.driving import Driving
from racecar_rl.report.page.lap import compare
from racecar_rl.report.page.matching import stints_of
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.store.local import LocalStore
from racecar_rl.store.simtrace import HEADER, trace_lines
from racecar_rl.store.simtrace_reader import parse_simtrace
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track
from support.traces import drive, driving, joined, write_trace
from support.tracks import from_centre, square, straight

SQUARE, HARBOUR, OVAL = square(), load_track("harbour"), load_track("oval")
ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)
CIRCLE = from_centre(3 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]))


def centre_line(track, speed):
    points = track.points_at(np.linspace(0, track.length, 200, endpoint=False))[:, :2]
    durations = np.hypot(*(np.roll(points, -1, 0) - points).T) / speed
    return Line(points, np.full(200, speed), durations, *np.zeros((3, 200)))


def test_a_square_has_four_bends_and_the_start_line_lies_in_the_last():
    circuit = Circuit(SQUARE)
    assert [sector.apex for sector in circuit.sectors] == pytest.approx([5, 15, 25, 35], abs=0.1)
    assert circuit.sector_at(np.array([0, 3, 4.9, 13, 39.9])).tolist() == [3, 3, 0, 0, 3]


@pytest.mark.parametrize("track", [CIRCLE, straight()], ids=["circle", "straight"])
def test_a_track_without_bends_to_tell_apart_is_quartered(track):
    assert Circuit(track).gates == pytest.approx(np.linspace(0, track.length, 5))


def test_only_a_whole_clean_lap_can_be_the_fastest():
    leaping, excursion = drive(SQUARE, until=10, speed=4), drive(SQUARE, speed=4)
    leaping["progress"][-1], leaping["episode_status"][-1] = 100, Status.LAP_COMPLETE
    excursion["episode_status"][50] = Status.OFF_TRACK
    all_of_them = driving(
        [drive(SQUARE, speed=4)[20:], leaping, excursion, drive(SQUARE), drive(SQUARE, speed=1)]
    )
    assert all_of_them.fastest_lap().episodes["seconds"] == pytest.approx(20, abs=0.14)


def test_an_open_road_has_no_laps():
    rows = drive(straight(), until=9)
    rows["progress"][-1], rows["episode_status"][-1] = 100, Status.LAP_COMPLETE
    assert driving([rows]).fastest_lap() is None


def test_a_lap_is_timed_by_its_clock_unless_that_is_unusable():
    slow, timeless = drive(SQUARE), drive(SQUARE)
    slow["tstamp"], timeless["tstamp"] = 1.6e9 + 1.5 * slow["tstamp"], 0
    assert Driving.of([slow, timeless]).episodes["seconds"] == pytest.approx([30, 20], abs=0.14)


def test_the_latest_episodes_leave_out_early_training_and_races():
    training = joined([drive(SQUARE, until=2)] * 25 + [drive(SQUARE)] * 6)
    latest = Driving.of([training], [drive(SQUARE, until=9)]).latest()
    assert latest.rows["episode"][latest.starts].tolist() == [27, 28, 29, 30]


def test_maps_show_the_speed_and_reward_of_each_place():
    lap = drive(SQUARE, speed=3)
    lap["reward"] = np.where(lap["y"] > 5, 2e-4, 7e-4)
    speeds, rewards = (
        np.array(draw(driving([lap]), None)["data"][0]["z"], float)
        for draw in (maps.speed_map, maps.reward_map)
    )
    assert np.nanmedian(speeds) == pytest.approx(3)
    assert (np.nanmax(rewards[:45]), np.nanmax(rewards[55:])) == pytest.approx((7e-4, 2e-4))


@pytest.mark.parametrize("start", [0, 17, 39.9])
def test_time_is_lost_in_the_sector_where_the_car_lost_it(start):
    lap, circuit = drive(SQUARE, start=start), Circuit(SQUARE)
    lap["tstamp"][np.hypot(lap["x"] + 5, lap["y"] - 6).argmin() :] += 0.5  # at 29 m
    comparison = compare(driving([lap]), circuit, centre_line(SQUARE, 2.0), Car(speed=(1, 2)))
    assert comparison.losses == pytest.approx([0, 0, 0.5, 0], abs=0.07)
    assert comparison.start_cost is None


def test_a_standing_start_is_not_charged_to_the_first_sector():
    env, steps = RaceEnv(BuiltinSimulator(), "test", [CIRCLE], Rules()), []
    with env.simulator.running():
        env.reset(count=1)
        while env.playing:
            steps.append(env.step(follow_lane(env, 2.0)))
    lap = driving(
        [parse_simtrace(HEADER + trace_lines(Steps.stack(steps).rows.ravel(), 0, 0, CIRCLE.length), "")]
    )
    line = centre_line(CIRCLE, 2.0)
    comparison = compare(lap, Circuit(CIRCLE), line, Car(speed=(1, 2)))
    assert np.ptp(comparison.losses) < 0.06
    assert comparison.start_cost == pytest.approx(2 / 15 + 2 / (2 * 10), abs=0.05)  # 2 steps, then 10 m/s^2
    assert line.seconds + comparison.start_cost + comparison.losses.sum() == pytest.approx(
        len(steps) / 15, abs=1e-3
    )


def test_a_line_is_found_once_and_again_if_its_file_is_damaged(tmp_path, monkeypatch):
    searches = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(
        study,
        "minimum_time_line",
        lambda track, car, margin: searches.append(car) or centre_line(track, car.speed[1]),
    )
    slow, fast = Car(speed=(1, 2)), Car(speed=(1, 4))
    seconds = [study.cached_line(CIRCLE, car).seconds for car in (slow, fast, slow)]
    assert (searches, seconds[2]) == ([slow, fast], 2 * seconds[1])
    for file in tmp_path.rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:500])
    assert study.cached_line(CIRCLE, slow).seconds == seconds[0]


def test_the_track_and_direction_are_told_from_twins_of_the_same_length():
    mirrored = Track("mirrored", HARBOUR.rows * ((1, -1) * 3))
    episodes = [drive(track, start) for track in (HARBOUR, HARBOUR.reversed()) for start in (3, 9, 12)][1:]
    stints = stints_of(driving(episodes), [], [mirrored, OVAL, HARBOUR])
    assert [(stint.name, len(stint.driving.episodes)) for stint in stints] == [
        ("harbour in reverse", 3),
        ("harbour", 2),
    ]


def test_a_track_that_is_asked_for_comes_before_the_most_driven():
    mixed = driving([drive(HARBOUR), drive(HARBOUR), drive(OVAL)])
    assert [stint[1].name for stint in stints_of(mixed, [], [])] == ["harbour", "oval"]
    assert [stint[1].name for stint in stints_of(mixed, [OVAL], [])] == ["oval"]


def test_a_long_run_is_sampled_from_its_end_and_evenly_before(tmp_path, monkeypatch):
    episode = drive(SQUARE, until=1)
    for number in range(101):
        write_trace(tmp_path / f"training-simtrace/{number}-iteration.csv", [episode], number)
    monkeypatch.setattr(traces, "NEWEST_STEPS", 10 * len(episode))
    monkeypatch.setattr(traces, "OLDER_STEPS", 4 * len(episode))
    read = traces.read_traces(LocalStore(tmp_path))
    assert np.unique(read.driving.rows["episode"]).tolist() == [0, 30, 60, 90, *range(91, 101)]
    assert (np.diff(read.driving.rows["episode"]) >= 0).all()
    assert (read.files, read.unread) == (101, 87)


def test_attention_falls_where_the_answer_comes_from():
    frame = np.random.default_rng(0).integers(0, 256, (120, 160, 1))
    heat = attention(lambda frames: frames[:, 80:88, 24:32].std(axis=(1, 2)), frame)
    assert heat[84, 28] == 1
    heat[72:96, 16:40] = 0
    assert heat.max() < 0.01
    assert not attention(lambda frames: np.ones((len(frames), 2)), frame).any()
