import numpy as np
import pytest
from scipy.stats import chisquare

from racecar_rl.algorithms.gcg.labeller import Labeller
from racecar_rl.algorithms.gcg.losses import labels_of, with_random_ends
from racecar_rl.algorithms.gcg.replay_buffer import ALPHA, EpisodeReplay, Replays, UnsavedEpisodes
from racecar_rl.policy.gcg.design import CUES, Cue, Design
from racecar_rl.race.state import RACER
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.local import LocalStore
from racecar_rl.store.rollouts import Rollouts
from support.episodes import episode, pool_of

NAN = np.nan
DESIGN = Design(cues=CUES | {"speed": Cue(transform="offset")}, horizon=4)


def labels(pool, start):
    return {name: x[0] for name, x in labels_of(DESIGN, pool.windows(np.array([start]), 4), {}).items()}


def test_a_crash_lasts_and_a_time_out_says_nothing_of_what_follows():
    pool = pool_of(episode(10, 4, "crash"), episode(20, 4), episode(30, 9))
    crash, time_out = labels(pool, 1), labels(pool, 5)
    np.testing.assert_array_equal(crash["collision"], [0, 1, 1, 1])
    np.testing.assert_array_equal(crash["lane"], [12, 13, NAN, NAN])
    np.testing.assert_array_equal(time_out["collision"], [0, 0, NAN, NAN])
    np.testing.assert_array_equal(time_out["speed"], [1, 2, NAN, NAN])


def test_history_is_zero_before_an_episode_and_where_the_ring_has_overwritten_it():
    pool = pool_of(episode(10, 6), episode(20, 5), capacity=8)  # steps 10 to 12 are gone
    frames, controls = pool.history(np.array([4, 7, 9]), 3, 2)
    assert frames[:, :, 0, 0].tolist() == [[0, 13, 14], [0, 20, 21], [21, 22, 23]]
    assert controls[..., 0].tolist() == [[0, 13], [0, 20], [21, 22]]
    np.testing.assert_array_equal(labels(pool, 7)["lane"], [22, 23, 24, NAN])


@pytest.mark.parametrize("sampling", ["uniform", "crashes", "prioritised"])
def test_no_window_starts_on_an_ending_or_holds_another_episodes_values(sampling):
    random, pool = np.random.default_rng(0), EpisodeReplay(17, list(CUES))
    assert not pool.can_sample
    for number in range(1, 12):
        pool.add(episode(20 * number, random.integers(2, 20), random.choice(["crash", "time-out"])))
        starts = pool.draw(64, 5, sampling, random)[0]
        windows, (frames, past) = pool.windows(starts, 5), pool.history(starts, 3, 4)
        values = np.hstack([windows.cues["lane"], windows.controls[..., 0], frames[..., 0, 0], past[..., 0]])
        assert windows.real[:, 0].all()
        assert ((values // 20 == values[:, :1] // 20) | (values == 0)).all()


def test_half_of_a_batch_can_end_in_a_crash():
    pool = pool_of(episode(0, 100), episode(100, 100, "crash"))
    starts = pool.draw(64, 5, "crashes", np.random.default_rng(0))[0]
    assert pool.windows(starts, 5).crashed[:, -1].sum() == 32


def test_steps_are_drawn_by_priority_and_new_ones_have_the_top():
    pool, random = pool_of(episode(0, 5)), np.random.default_rng(0)
    pool.prioritise(np.arange(4), np.array([0.5, 1.0, 2.0, 8.0]))
    pool.add(episode(5, 2))
    odds = np.array([0.5, 1, 2, 8, 8]) ** ALPHA
    starts, weights = pool.draw(20_000, 1, "prioritised", random, beta=0.5)
    drawn, which, counts = np.unique(starts, return_inverse=True, return_counts=True)
    assert drawn.tolist() == [0, 1, 2, 3, 5]
    assert chisquare(counts, 20_000 * odds / odds.sum()).pvalue > 0.01 > chisquare(counts).pvalue
    np.testing.assert_allclose(weights, ((odds[0] / odds) ** 0.5)[which], rtol=1e-5)


def test_actions_after_the_end_are_random():
    real = np.tile(np.arange(6) < 2, (50, 1))
    actions = with_random_ends(np.full((50, 6, 2), 0.5), real, np.random.default_rng(0))
    assert (actions[:, :2] == 0.5).all()
    assert actions[:, 2:].std(axis=0).min() > 0.15
    assert np.abs(actions).max() <= 1


@pytest.mark.parametrize("ending", ["crash", "time-out"])
def test_returns_equal_a_plain_loops_and_bootstrap_through_time_outs(ending):
    design = Design(cues={"lane": Cue(transform="value")}, horizon=1, discount=0.9)
    windows = pool_of(episode(1, 8, ending)).windows(np.arange(7), 5)
    found = labels_of(design, windows, {"lane": 100.0 + windows.places[:, 1:]})["lane"]
    for start, h in np.ndindex(found.shape):
        reached = start + h + 1
        expected = sum(0.9**i * (start + i + 2) for i in range(h + 1) if start + i < 7)
        if reached < 7 or ending == "time-out":
            expected += 0.9 ** (h + 1) * (100 + reached) if reached <= 7 else NAN
        assert found[start, h] == pytest.approx(expected, rel=1e-5, nan_ok=True)


def test_a_target_raises_a_live_steps_crash_label():
    windows = pool_of(episode(1, 4, "crash")).windows(np.array([0]), 4)
    found = labels_of(DESIGN, windows, {"collision": np.full((1, 4), 0.25)})["collision"]
    assert found.tolist() == [[0.25, 0.25, 1, 1]]


@pytest.mark.parametrize(("readings", "steps", "notes"), [((), 3 + 6, 2), (("speed",), 3 + 7, 3)])
def test_loading_leaves_out_what_cannot_be_learned_from_and_stops_at_the_cap(
    readings, steps, notes, tmp_path, caplog
):
    whole = [episode(0, count)._replace(rows=np.zeros(count, RACER)) for count in (3, 4, 5, 7)]
    flawed = [whole[1]._replace(ending="unfinished"), whole[2]._replace(frames=None), episode(0, 6)]
    Rollouts(store := LocalStore(tmp_path)).write([whole[0], *flawed, whole[3]])
    settings = TrainingSettings(rollouts=(str(tmp_path),), rollout_steps=12, buffer_size=1000)
    (replays := Replays(settings, store, Labeller(None), Design(cues=CUES, readings=readings))).preload()
    assert (len(replays.training), caplog.text.count("is left out")) == (steps, notes)


@pytest.mark.parametrize(
    ("off", "kept"),
    [("save_rollouts", []), ("save_frames", [(False, True)]), ("save_infos", [(True, False)])],
)
def test_rollouts_their_frames_and_their_infos_can_each_go_unsaved(off, kept, tmp_path):
    unsaved = UnsavedEpisodes(store := LocalStore(tmp_path), TrainingSettings(**{off: False}))
    unsaved.episodes["training"].append(episode(0, 3)._replace(rows=np.zeros(3, RACER)))
    for _ in range(2):
        unsaved.save()
    assert [(each.frames is not None, each.rows is not None) for (each,) in Rollouts(store).news()] == kept
