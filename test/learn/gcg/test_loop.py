from collections import Counter

import pytest

from racecar_rl.learn.gcg.loop import run_turns
from racecar_rl.settings.gcg import GcgOptions


class Counting:
    between_episodes = True

    def __init__(self, cars, total):
        self.cars, self.total, self.step, self.events = cars, total, 0, []

    @property
    def finished(self):
        return self.step >= self.total

    def advance(self):
        self.step += self.cars
        return self.cars

    def __getattr__(self, event):
        return lambda: self.events.append((event, self.step))


@pytest.mark.parametrize("cars", [1, 3, 8])
@pytest.mark.parametrize(("every", "updates"), [(0.25, 4 * 1100), (1, 1100), (4, 275)])
def test_no_stride_skips_an_event(cars, every, updates):
    periods = {
        "evaluate_every": 50,
        "target_every": 70,
        "save_every": 100,
        "log_every": 11,
        "reset_every": 400,
    }
    options = GcgOptions(learn_after=100, train_every=every, target_after=300, **periods)
    run_turns(work := Counting(cars, 1200), options)
    expected = {"train": updates, "evaluate": 24, "copy_target": 17 - 4, "save": 12, "log": 109, "reset": 2}
    assert Counter(event for event, _ in work.events) == expected


def test_a_turn_keeps_its_order_and_evaluation_waits_for_an_episodes_end():
    class Episodic(Counting):
        between_episodes = property(lambda self: self.step % 6 == 0)

    periods = {"train_every": 6, "target_every": 6, "save_every": 6, "log_every": 6}
    run_turns(work := Episodic(1, 6), GcgOptions(learn_after=0, evaluate_every=4, **periods))
    assert work.events == [(event, 6) for event in ("evaluate", "train", "copy_target", "save", "log")]
