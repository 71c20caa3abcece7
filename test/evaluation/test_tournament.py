import csv
from itertools import permutations

import numpy as np
import pytest

import racecar_rl
from racecar_rl.errors import InputError
from racecar_rl.evaluation.ratings import ratings
from racecar_rl.evaluation.summary import describe_race
from racecar_rl.report.dashboard.folder import Folder
from racecar_rl.report.dashboard.races import read_results


def test_odds_of_ten_to_one_are_400_points():
    (first, *_), (second, *_) = ratings({(0, 1): [1] * 5000 + [0] * 500, (1, 0): [0] * 5000 + [1] * 500}, 2)
    assert (first, second) == pytest.approx((200, -200), abs=1)


def test_intervals_hold_the_true_ratings_about_19_times_in_20():
    random, truth, held = np.random.default_rng(1), np.array([150, 0, -150]), []
    for _ in range(100):
        chances = {
            (a, b): 1 / (1 + 10 ** ((truth[b] - truth[a]) / 400)) for a, b in permutations(range(3), 2)
        }
        _, low, high = ratings({pair: (random.random(20) < p).tolist() for pair, p in chances.items()}, 3).T
        held += ((low < truth) & (truth < high)).tolist()
    assert 0.9 <= np.mean(held) <= 0.99


def test_every_pair_meets_from_both_places(tmp_path):
    def straight_on(frame):
        return 5

    models = straight_on, "pretrained", "pretrained"
    result = racecar_rl.evaluate(*models, tournament=True, trials=4, resets=0, track="oval", out=tmp_path)
    first, second, last = result.cars
    assert (last.name, last.position, last.rating.wins + last.rating.draws + last.rating.losses) == (
        "straight_on()",
        3,
        16,
    )
    assert first.rating.elo == second.rating.elo
    assert first.rating.low > last.rating.high
    assert sum(car.rating.wins for car in result.cars) == sum(car.rating.losses for car in result.cars)
    assert len([*tmp_path.glob("?-v-?/race-results/*.json")]) == 6
    with (tmp_path / "tournament.csv").open(encoding="utf-8-sig") as table:
        assert [float(row["elo"]) for row in csv.DictReader(table)] == [car.rating.elo for car in result.cars]
    assert "95 % interval" in describe_race(result)
    assert read_results(Folder(tmp_path, tmp_path))[0].rows[2][2:] == last.rating.cells
    with pytest.raises(InputError, match="two models"):
        racecar_rl.evaluate("pretrained", tournament=True)
