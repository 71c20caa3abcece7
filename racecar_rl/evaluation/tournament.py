"""A tournament: every pair of models races from both places on the grid, and each model is rated."""

from dataclasses import asdict, replace
from itertools import permutations

from racecar_rl.console import log
from racecar_rl.errors import InputError
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.evaluation.conditions import choose_conditions
from racecar_rl.evaluation.entrants import Entrant, Policies, enter
from racecar_rl.evaluation.heat import Heat, noting_errors
from racecar_rl.evaluation.leaderboard import store_standings
from racecar_rl.evaluation.ratings import ratings
from racecar_rl.evaluation.result_files import write_race
from racecar_rl.evaluation.results import CarResult, LapSummary, RaceResult, Rating
from racecar_rl.settings.csv_file import csv_file
from racecar_rl.settings.evaluation import EvaluationSettings, car_names
from racecar_rl.sim.choose import check_downloads
from racecar_rl.sim.interface import Simulator
from racecar_rl.store.access import open_store
from racecar_rl.store.evaluation_log import free_stamp
from racecar_rl.store.lookup import new_run_folder
from racecar_rl.video.recorder import Recording


class Tournament:
    cars = 2

    def __init__(self, settings: EvaluationSettings, given: Policies) -> None:
        if len(settings.models) < 2:
            raise InputError("--tournament needs at least two models.")
        self.settings = settings.model_copy(update={"race_type": "HEAD_TO_MODEL"})
        self._entries: list[Entrant] = []
        for index in range(len(settings.models)):
            self._entries.append(enter(settings, index, self._entries, given))
        self._conditions = choose_conditions(settings, self._entries)
        check_downloads(settings.simulator, self._conditions.car, [self._conditions.track])
        self._out = open_store(settings.out or new_run_folder())

    def run(self, simulator: Simulator, recorder: Recording) -> RaceResult:
        whole = Heat(self.settings, self._conditions, free_stamp([self._out]))
        whole.announce(self._entries, [self._out])
        say_car(self.settings.simulator, self._conditions.car, [self._conditions.track])
        games: dict[tuple[int, int], list[float]] = {}
        driven: list[list[CarResult]] = [[] for _ in self._entries]
        errors: list[str] = []
        for first, second in permutations(range(len(self._entries)), 2):
            cars = self._race(whole, first, second, simulator, recorder, errors)
            scores = games[first, second] = self._scores(*cars)
            driven[first].append(cars[0])
            driven[second].append(cars[1])
            log.info("%s %g, %s %g.", cars[0].name, sum(scores), cars[1].name, len(scores) - sum(scores))
        rated = ratings(games, len(self._entries)).round(1).tolist()
        cars = []
        for number, parts in enumerate(driven):
            scores = [
                x if pair[0] == number else 1 - x for pair in games if number in pair for x in games[pair]
            ]
            laps = [lap for part in parts for lap in part.laps]
            counts = scores.count(1), scores.count(0.5), scores.count(0), sum(lap.crashes for lap in laps)
            elo, low, high = rated[number]
            position = 1 + sum(other[0] > elo for other in rated)
            car = replace(parts[0], summary=LapSummary.of(laps), laps=laps, trace="", metrics="", videos=[])
            cars.append(replace(car, position=position, rating=Rating(elo, low, high, *counts)))
        result = replace(whole.result(cars), cars=sorted(cars, key=lambda car: car.position), leaderboard="")
        return store_standings(self._out, result, "tournament", _table(result), errors)

    def _race(
        self,
        whole: Heat,
        first: int,
        second: int,
        simulator: Simulator,
        recorder: Recording,
        errors: list[str],
    ) -> list[CarResult]:
        """Every car is painted for its place on the grid, so that no model gains from a colour."""
        pair = [replace(self._entries[first], colour="Red"), replace(self._entries[second], colour="Blue")]
        home = open_store(self._out.where(f"{first + 1}-v-{second + 1}"), check=False)
        stores = [open_store(home.where(name), check=False) for name in car_names(2)]
        whole.announce(pair, stores)
        cars = whole.run(pair, stores, simulator, recorder, errors)
        with noting_errors(errors):
            write_race(home, whole.result(cars))
            recorder.wait()
        return cars

    def _scores(self, first: CarResult, second: CarResult) -> list[float]:
        """Each trial is a game, and so is a whole continuous race."""
        ours, theirs = (
            [car.summary.rank]
            if self.settings.continuous
            else [LapSummary.of([lap]).rank for lap in car.laps]
            for car in (first, second)
        )
        return [
            0.5 if mine == other else float(mine < other) for mine, other in zip(ours, theirs, strict=True)
        ]


def _table(result: RaceResult) -> bytes:
    rows = [
        {"position": car.position, "name": car.name, **asdict(car.rating), "model": car.model}
        for car in result.cars
        if car.rating
    ]
    return csv_file(list(rows[0]), rows)
