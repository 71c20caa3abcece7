"""The trials that cars drive together, and their traces, metrics and videos."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import yaml

from racecar_rl.console import log
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.evaluation.conditions import RaceConditions
from racecar_rl.evaluation.entrants import Entrant
from racecar_rl.evaluation.results import CarResult, LapResult, LapSummary, RaceResult, with_positions
from racecar_rl.evaluation.trials import FILMED_TRIALS, TITLES, Trial, frames_of, play
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import split_laps
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.params import params_yaml
from racecar_rl.settings.paths import relative
from racecar_rl.settings.record import METADATA
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.store.access import flush_uploads
from racecar_rl.store.evaluation_log import EvaluationLog, params_key
from racecar_rl.store.interface import Store
from racecar_rl.store.run import Run
from racecar_rl.video.frame import VIEWS, Film
from racecar_rl.video.recorder import Clip, Recording

TRIALS_AT_ONCE = 128


@dataclass(frozen=True)
class Heat:
    """The trials that a race's cars drive together, or that each entry of a leaderboard drives alone."""

    settings: EvaluationSettings
    conditions: RaceConditions
    stamp: str

    def announce(self, entries: Sequence[Entrant], stores: Sequence[Store]) -> None:
        """Store what will be raced. This takes the stamp, and finds a full or read-only disk in time."""
        decided = {
            "track": self.settings.track or self.conditions.track.name,
            "reverse": self.conditions.rules.reverse,
            "car": self.conditions.car,
            "models": tuple(relative(entry.found.source) for entry in entries),
            "names": tuple(entry.name for entry in entries),
            "colours": tuple(entry.colour for entry in entries),
        }
        params = yaml.safe_dump(params_yaml(self.settings.model_copy(update=decided))).encode()
        try:
            for store in stores:
                store.put(params_key(self.stamp), params)
        except RacecarError as error:
            raise InputError(f"{error} Choose another folder for the results with --out.") from error
        flush_uploads()

    def run(
        self,
        entries: Sequence[Entrant],
        stores: Sequence[Store],
        simulator: Simulator,
        recorder: Recording,
        errors: list[str],
    ) -> list[CarResult]:
        """Each car's trace, metrics and videos go to its own store. Failed writes are added to `errors`."""
        logs = [EvaluationLog(store, self.stamp, self.conditions.track.length, errors) for store in stores]
        laps: list[list[LapResult]] = [[] for _ in entries]
        filmed = []
        with simulator.running():
            for trial in self._play(entries, simulator):
                for car, driven in enumerate(laps):
                    for lap in split_laps(trial.rows[:, car]):
                        logs[car].add(lap)
                        driven.append(LapResult.of(lap, len(driven) + 1))
                if trial.views:
                    filmed.append(trial)

        results = []
        for entry, store, driven, car_log in zip(entries, stores, laps, logs, strict=True):
            trace, metrics = car_log.close()
            with noting_errors(errors):
                if store.get(METADATA) is None:  # analysis tools know a folder by its model/
                    Run(store).put_json(METADATA, entry.manifest.metadata.to_json())
            source, checkpoint = entry.found.source, entry.found.checkpoint_name
            results.append(
                CarResult(entry.name, source, checkpoint, LapSummary.of(driven), driven, trace, metrics, [])
            )
        if filmed:
            with noting_errors(errors):
                videos = self._film(entries, stores, filmed, recorder)
                results = [replace(car, videos=own) for car, own in zip(results, videos, strict=True)]
        return results

    def result(self, cars: Sequence[CarResult]) -> RaceResult:
        return RaceResult(
            self.settings.race_type,
            self.conditions.track.name,
            with_positions(cars),
            reverse=self.conditions.rules.reverse,
            direction=self.conditions.direction,
            car=self.conditions.car,
            continuous=self.settings.continuous,
            stamp=self.stamp,
        )

    def _play(self, entries: Sequence[Entrant], simulator: Simulator) -> Iterator[Trial]:
        count = 1 if self.settings.continuous else self.settings.trials
        worlds = min(count, TRIALS_AT_ONCE, simulator.max_worlds)
        tracks = [self.conditions.track]
        cars = [CarSpec(self.conditions.car, e.policy.sensors, e.colour) for e in entries]
        env = RaceEnv(simulator, "race", tracks, self.conditions.rules, worlds, cars)
        policies = [entry.policy for entry in entries]
        return play(env, policies, BuiltinReward("centre-line", tracks), count, self.settings.video)

    def _film(
        self,
        entries: Sequence[Entrant],
        stores: Sequence[Store],
        trials: Sequence[Trial],
        recorder: Recording,
    ) -> list[list[str]]:
        """Returns where each car's videos will be kept."""
        settings = self.settings
        track, rules = self.conditions.track, self.conditions.rules
        film = Film(
            track.reversed() if rules.reverse else track,
            f"{TITLES[settings.race_type]} evaluation",
            settings.trials if settings.continuous else len(trials),
            tuple(entry.name for entry in entries),
            tuple(entry.colour for entry in entries),
            rules.shapes,
        )
        clip = Clip(film, tuple(store.location for store in stores), keep_under=f"evaluation-{self.stamp}")
        frames = frames_of(trials)
        part = f", from the first {FILMED_TRIALS} trials" if film.laps < settings.trials else ""
        log.info("Making videos of %d frames%s.", len(frames), part)
        recorder.record(clip, frames)
        return [[store.where(f"{clip.keep_under}/{clip.key(view)}") for view in VIEWS] for store in stores]


@contextmanager
def noting_errors(errors: list[str]) -> Iterator[None]:
    """For writing once cars have driven: a disk that fills up must not cost the user the result."""
    try:
        yield
    except (RacecarError, OSError) as error:
        errors.append(str(error))
