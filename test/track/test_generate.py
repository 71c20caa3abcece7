import runpy
from pathlib import Path

import numpy as np
import pytest
import shapely

from racecar_rl.errors import InputError
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.follower import follow_lane
from racecar_rl.race.status import Status
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.ground import ground_texture
from racecar_rl.track.generate import generate_track
from racecar_rl.track.load import checked_track, load_track
from support.data import shared_data
from support.scripted import rules_with, scripted_env
from support.tracks import square

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "compare_tracks.py"))


@pytest.fixture(scope="module")
def tracks():
    yield [generate_track(seed) for seed in range(40)]
    ground_texture.cache_clear()


def road(track):
    return shapely.Polygon(track.outer, [track.inner])


def test_a_seed_keeps_its_track(tracks):
    """Users name tracks by their seeds, so these figures hold for every version and machine."""
    rows = np.vstack([track.rows for track in tracks])
    assert len(rows) == 12010
    assert np.abs(rows).sum() == pytest.approx(353612.4845, abs=1e-3)
    np.testing.assert_array_equal(generate_track(7).rows, tracks[7].rows)


def test_the_road_is_a_loop_that_never_touches_itself(tracks):
    for track in tracks:
        assert checked_track(track.name, track.rows).is_loop
        assert road(track).is_valid, track.name
        assert road(track).contains(shapely.LineString(track.centre)), track.name
        assert road(track).buffer(0.03).area > road(track).area + 0.05 * track.length, track.name
        assert TOOL["measure"](track)["Grass to the nearest other stretch (m)"] > 0.05, track.name
        assert track.inner_is_left != track.is_clockwise, track.name


def test_the_hard_cases_are_common(tracks):
    measures = [TOOL["measure"](track) for track in tracks]

    def count(name, low=0.0, high=np.inf):
        return sum(low < each[name] < high for each in measures)

    assert 10 < sum(track.is_clockwise for track in tracks) < 30
    assert count("Width (m)", high=0.7) >= 4
    assert count("Width (m)", low=1.25) >= 4
    assert count("Widest over narrowest", low=1.1) >= 4
    assert count("Tightest bend's radius (m)", high=0.45) >= 8
    assert count("Sharpest turn between 1 m chords (°)", low=85) >= 8
    assert count("Grass to the nearest other stretch (m)", high=0.4) >= 4
    assert count("Longest straight (m)", low=7) >= 4


def test_the_tracks_cover_deepracers():
    theirs = TOOL["spread"](load_track(str(path)) for path in shared_data("tracks").glob("*.npy"))
    ours = TOOL["spread"](map(generate_track, TOOL["SEEDS"]))
    for name in ours:  # only the easy end of a measure may be missed
        if not name.startswith(("Sharpest", "Longest", "Widest")):
            assert ours[name][0] <= theirs[name][0], name
        if not name.startswith("Grass"):
            assert ours[name][-1] >= theirs[name][-1], name


def test_a_path_follower_laps_them_both_ways(tracks):
    worlds, ends = 2 * len(tracks), {}
    env = RaceEnv(simulator := BuiltinSimulator(), "laps", tracks, rules_with(alternate=True), worlds)
    with simulator.running():
        env.reset(0, worlds)
        while env.playing:
            rows = env.step(follow_lane(env, speed=0.8)).rows[:, 0]
            ends |= {row["course"]: row["status"] for row in rows[rows["last"]]}
    assert ends == dict.fromkeys(range(worlds), Status.LAP_COMPLETE)


def test_bots_lap_them_both_ways_on_the_road(tracks):
    worlds = 2 * len(tracks)
    rules = {"bots": 2, "bot_speed": 2.0, "bot_penalty": 0, "lane_changes": True, "resets": 1000}
    env = scripted_env([], tracks=tracks, worlds=worlds, alternate=True, **rules)
    env.reset(0, worlds)
    steps = int(max(track.length for track in tracks) * 15 / 2.0) + 2
    paths = np.array([env.step(np.ones((worlds, 1, 2))).objects[["x", "y", "arc"]] for _ in range(steps)])
    for course in range(worlds):
        track, path = tracks[course // 2], paths[:, course]
        assert shapely.contains_xy(road(track), path["x"], path["y"]).all(), track.name
        assert np.ptp(path["arc"], axis=0).min() > track.length - 0.3, track.name


def test_a_name_gives_its_seeds_track_unless_a_file_has_it(tracks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("random", 0), ("random:7", 7), ("Random: 007", 7), ("random:3-3", 3)):
        assert load_track(name).name == f"random_{seed}"
        np.testing.assert_array_equal(load_track(name).rows, tracks[seed].rows)
    np.savetxt("random", square().rows)
    assert load_track("random").length == pytest.approx(40)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("random:0-9", "10 tracks, and only training takes several"),
        ("random_7", "Did you mean random:7"),
        ("randon", "Did you mean random"),
        *[
            (f"random:{seeds}", "not a generated track")
            for seeds in ("", "-1", "9-2", "1.5", 2**32, "9" * 99)
        ],
    ],
)
def test_a_wrong_name_is_explained(name, cause):
    with pytest.raises(InputError, match=cause):
        load_track(name)
