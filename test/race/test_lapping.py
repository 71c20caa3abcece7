"""The real car, and bots, on whole tracks."""

import numpy as np
import pytest
import shapely

from racecar_rl.race.env import RaceEnv
from racecar_rl.race.follower import follow_lane
from racecar_rl.race.status import Status
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.ground import ground_texture
from racecar_rl.track.load import load_track, worlds_folder
from support.data import shared_data
from support.scripted import rules_with, scripted_env


@pytest.fixture(scope="module", params=["built-in", "DeepRacer's"])
def tracks(request):
    folder, count = (worlds_folder(), 6) if request.param == "built-in" else (shared_data("tracks"), 108)
    tracks = [load_track(str(path)) for path in sorted(folder.glob("*.npy"))]
    assert len(tracks) >= count
    yield tracks
    ground_texture.cache_clear()


def test_a_path_follower_laps_every_track_both_ways(tracks):
    rules, worlds = rules_with(alternate=True), 2 * len(tracks)
    env = RaceEnv(simulator := BuiltinSimulator(), "laps", tracks, rules, worlds)
    ends, leaps = {}, np.zeros(worlds)
    with simulator.running():
        env.reset(0, worlds)
        while env.playing:
            rows = env.step(follow_lane(env, speed=0.8)).rows[:, 0]
            leaps = np.maximum(leaps, np.abs(rows["advance"]))
            ends |= {row["course"]: row for row in rows[rows["last"]]}
    assert sorted(ends) == list(range(worlds))
    for course, row in ends.items():
        track = tracks[course // 2]
        assert row["status"] == Status.LAP_COMPLETE, (track.name, course % 2, row["progress"])
        assert row["steps"] / 15 == pytest.approx(track.length / 0.8, rel=0.12), track.name
        assert leaps[course] < 0.35, track.name


@pytest.mark.parametrize("lane_changes", [False, True])
def test_bots_lap_every_track_both_ways_smoothly_and_on_the_road(tracks, lane_changes):
    worlds = 2 * len(tracks)
    env = scripted_env(
        [],
        tracks=tracks,
        worlds=worlds,
        alternate=True,
        bots=2,
        bot_speed=0.9,
        bot_penalty=0,
        resets=1000,
        lane_changes=lane_changes,
    )
    env.reset(0, worlds)
    steps = int(max(track.length for track in tracks) / 0.06) + 2
    paths = np.array(
        [env.step(np.ones((worlds, 1, 2))).objects[["x", "y", "yaw", "arc"]] for _ in range(steps)]
    )
    for course in range(worlds):
        track, path = tracks[course // 2], paths[:, course]
        road = shapely.Polygon([*track.outer, *track.inner[::-1]])
        assert shapely.contains_xy(road, path["x"], path["y"]).all(), track.name
        assert np.ptp(path["arc"], axis=0).min() > track.length - 0.13, track.name
        onward = (np.diff(path["arc"], axis=0) > 0) | track.is_loop
        dx, dy, turn = (np.diff(path[name], axis=0)[onward] for name in ("x", "y", "yaw"))
        slip = np.angle((dx + 1j * dy) * np.exp(-1j * path["yaw"][1:][onward]))
        assert np.degrees(np.abs(np.angle(np.exp(1j * turn)))).max() < 32, track.name
        assert np.degrees(np.abs(slip)).max() < 25, track.name
        assert np.hypot(dx, dy).max() < 0.11, track.name
