import numpy as np
import pytest
from pytest import approx

from racecar_rl.race.env import Steps
from racecar_rl.race.features import FEATURES, critic_features
from racecar_rl.sim.interface import Shape
from racecar_rl.track.course import pack
from support.scripted import along, play, rules_with, scripted_env, story
from support.tracks import square

LONG = square(40)
"""Straight for 20 m from the line."""


def layouts(worlds=1, first=0, **options):
    env = scripted_env([], worlds=worlds, **options)
    env.reset(first)
    return env.objects


def watch(script, steps, **options):
    """The car's rows, and OBJECT [step, object]."""
    env = scripted_env(script, tracks=[LONG], **options)
    env.reset(0, 1)
    rows, objects = play(env, steps)
    return rows[:, 0, 0], objects[:, 0]


def fidget(x, y, steps):
    return [(x, y + 0.001 * (i % 2), 0) for i in range(steps)]


@pytest.mark.parametrize("kind", ["obstacles", "bots"])
def test_objects_are_spread_evenly_in_alternate_lanes(kind):
    (objects,) = layouts(**{kind: 3})
    assert objects["arc"] == approx([2, 20.5, 39])
    assert objects["lane"].tolist() == [1, -1, 1]
    assert objects[0][["y", "yaw"]].item() == approx((0.25, 0))
    assert objects[1][["y", "yaw"]].item() == approx((10.25, np.pi))


def test_fixed_positions_override_the_count_and_chance_and_follow_the_direction():
    options = {"obstacle_positions": [(0.05, -1), (0.1, 7)], "obstacles": 6, "random_obstacles": True}
    for reverse, sign in ((False, 1), (True, -1)):
        objects = layouts(4, reverse=reverse, **options)
        assert objects["y"] == approx(np.tile([-0.25, 0.25], (4, 1)))
        assert objects["arc"] == approx(np.tile([2, 4], (4, 1)))
        assert (np.sign(objects["x"]) == sign).all()


@pytest.mark.parametrize(("count", "kind"), [(1, "obstacle"), (6, "obstacle"), (15, "bot")])
def test_random_places_keep_their_spacing_and_cover_the_lap(count, kind):
    objects = layouts(500, **{f"{kind}s": count, f"random_{kind}s": True, f"{kind}_spacing": 2.5})
    assert (np.diff(objects["arc"]) >= 2.5).all()
    assert 2.5 <= objects["arc"].min() < 3
    assert 38.5 < objects["arc"].max() <= 39
    assert np.histogram(objects["arc"], 8, (2.5, 39))[0].min() > 30 * count
    assert abs(objects["lane"].mean()) < 0.12


def test_objects_with_no_room_to_move_stay_evenly_spaced():
    assert np.diff(layouts(5, obstacles=38, random_obstacles=True)["arc"]) == approx(np.ones((5, 37)))


def test_the_seed_and_the_episode_alone_decide_a_layout():
    options = {"obstacles": 3, "bots": 2, "random_obstacles": True, "random_bots": True}
    batch = layouts(8, seed=1, **options)
    assert layouts(1, first=5, seed=1, **options).tolist() == batch[5:6].tolist()
    assert len(np.unique([batch["arc"], layouts(8, seed=2, **options)["arc"]])) == 2 * 8 * 5
    env = scripted_env([], worlds=3, seed=1, max_steps=3, **options)
    env.reset()
    assert play(env, 4).objects[3].tolist() == batch[3:6].tolist()


def test_the_options_choose_what_objects_look_like():
    assert rules_with(obstacles=2, bots=1).shapes == (Shape.BOX, Shape.BOX, Shape.CAR)
    assert rules_with(obstacles=1, obstacle_type="deepracer_box_obstacle").shapes == (Shape.SMALL_BOX,)
    assert rules_with(obstacles=1, parked_cars=True).shapes == (Shape.CAR,)


def test_bots_keep_their_speed_and_lane_while_obstacles_stand():
    _, objects = watch(fidget(0, 0, 200), 151, obstacles=1, bots=1, bot_speed=0.3)
    assert objects["arc"][-1] == approx([2, 5])
    assert objects["y"] == approx(np.full((151, 2), 0.25))


def test_a_bot_holds_its_lane_for_a_time_then_crosses_within_the_distance_without_a_jolt():
    options = {"lane_changes": True, "lane_time_min": 2, "lane_time_max": 2, "lane_change_distance": 1.5}
    bot = watch(fidget(0, 0, 400), 400, bots=1, bot_speed=0.3, **options)[1][:, 0]
    # 30 steps in a lane; then 1.5 m, and 0.12 m at each end to ease in and out, at 0.02 m a step.
    assert bot["y"][:31] == approx([0.25] * 31)
    assert bot["y"][[36, 111]] == approx([0.25, -0.25], abs=0.003)
    assert bot["y"][118:148] == approx([-0.25] * 30)
    assert bot["y"][236:265] == approx([0.25] * 29)
    assert np.degrees(np.abs(np.diff(bot["yaw"]))).max() < 1.5


def test_the_critic_sees_where_a_bot_is_during_a_lane_change():
    options = {"lane_changes": True, "lane_time_min": 1, "lane_time_max": 1, "lane_change_distance": 0.5}
    rows, objects = watch(fidget(0, 0, 60), 60, bots=1, bot_speed=0.3, **options)
    seen = critic_features(pack([LONG]), Steps(rows[:, None, None], objects[:, None]))[:, 0, FEATURES - 16 :]
    assert objects["y"][[0, -1], 0] == approx([0.25, -0.25])
    assert seen[:, 3] / seen[:, 0] == approx(objects["y"][:, 0] / 0.25, abs=0.15)


def test_each_bot_draws_its_own_times_between_the_limits():
    holds = layouts(300, bots=2, lane_changes=True)["hold_steps"]
    assert (holds.min(), holds.max()) == (45, 75)
    assert (holds[:, 0] != holds[:, 1]).mean() > 0.9


def test_all_bots_stand_still_when_one_hits_a_car_from_behind():
    script = [*along([1, 2, 2.5], -0.25, LONG), (2.3, 0.25, 0), *fidget(3, -0.25, 60)]
    rows, objects = watch(script, 50, bots=2, bot_speed=0.3)
    assert story(rows) == "prepare 1, in_progress 49"
    for bot in objects.T:
        assert np.diff(bot["arc"]) == approx([0.02] * 5 + [0] * 30 + [0.02] * 14)


def test_a_car_that_hits_a_bot_from_behind_is_at_fault_across_the_line_too():
    env = scripted_env(
        [*along([-0.2, -0.3], 0.25), *fidget(-0.3, 0.25, 14), (-0.2, -0.25, 0)], bots=2, bot_speed=0.9
    )
    env.reset(0, 1)
    rows, objects = play(env)
    assert story(rows.ravel()) == "prepare 1, in_progress 17, crashed 1"
    assert objects["arc"][-1, 0, 1] == approx(0.08)


def test_a_bot_passes_through_a_paused_car():
    script = [*along([1, 2, 2.5], -0.25, LONG), (2.5, 0.7, 0)]
    rows, objects = watch(script, 80, bots=1, bot_speed=0.3, resets=1, off_track_penalty=5)
    assert story(rows) == "prepare 1, in_progress 4, off_track 1, pause 74"
    assert objects["arc"][-1] == approx([2 + 79 * 0.02])
