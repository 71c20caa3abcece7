"""The evaluation worker: races models, and records the results. It never changes a model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import yaml

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import split_laps
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.settings.evaluation import EvaluationSettings, grid_size
from racecar_rl.settings.params import params_yaml
from racecar_rl.settings.record import METADATA
from racecar_rl.sim.choose import check_downloads
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.store.access import flush_uploads, open_output, open_store
from racecar_rl.store.copies import CopyingStore
from racecar_rl.store.evaluation_log import EvaluationLog, free_stamp, params_key
from racecar_rl.store.interface import Store
from racecar_rl.store.lookup import new_run_folder
from racecar_rl.store.run import Run
from racecar_rl.video.frame import VIEWS, Film
from racecar_rl.workers.announcing_car import say_car
from racecar_rl.workers.console import log, short
from racecar_rl.workers.entries import Entry, car_names, enter, warn_if_unprepared
from racecar_rl.workers.filming import TITLES, frames_of
from racecar_rl.workers.race_conditions import RaceConditions, choose_conditions
from racecar_rl.workers.recorder import Clip, Recording
from racecar_rl.workers.result_files import write_race
from racecar_rl.workers.results import CarResult, LapResult, LapSummary, RaceResult, with_positions
from racecar_rl.workers.trials import FILMED_TRIALS, Trial, play

TRIALS_AT_ONCE = 128


class Race:
    """Everything is loaded and checked on construction, before a simulator is needed."""

    def __init__(self, settings: EvaluationSettings) -> None:
        self.settings = settings
        self._entries: list[Entry] = []
        for index in range(grid_size(settings)):
            self._entries.append(enter(settings, index, self._entries))
        self._conditions = choose_conditions(settings, self._entries)
        check_downloads(settings.simulator, self._conditions.car, [self._conditions.track])
        self._stores, self._homes = _stores(settings, self._entries)
        self.cars = len(self._entries)

    def run(self, simulator: Simulator, recorder: Recording) -> RaceResult:
        heat = Heat(self.settings, self._conditions, free_stamp([*self._stores, *self._homes]))
        heat.announce(self._entries, self._stores)
        for entry in self._entries:
            log.info("Racing %s, checkpoint %s.", short(entry.found.source), entry.found.checkpoint_name)
            warn_if_unprepared(self.settings, entry)
        say_car(self.settings.simulator, self._conditions.car, [self._conditions.track])
        errors: list[str] = []
        result = heat.result(heat.run(self._entries, self._stores, simulator, recorder, errors))
        for home in self._homes:
            with noting_errors(errors):
                write_race(home, result)
        with noting_errors(errors):
            recorder.wait()
            flush_uploads()
        return replace(result, not_saved=next(iter(errors), None))


@dataclass(frozen=True)
class Heat:
    """The trials that a race's cars drive together, or that each entry of a leaderboard drives alone."""

    settings: EvaluationSettings
    conditions: RaceConditions
    stamp: str

    def announce(self, entries: Sequence[Entry], stores: Sequence[Store]) -> None:
        """Store what will be raced. This takes the stamp, and finds a full or read-only disk in time."""
        decided = {
            "track": self.settings.track or self.conditions.track.name,
            "reverse": self.conditions.rules.reverse,
            "car": self.conditions.car,
            "models": tuple(_relative(entry.found.source) for entry in entries),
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
        entries: Sequence[Entry],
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

    def _play(self, entries: Sequence[Entry], simulator: Simulator) -> Iterator[Trial]:
        count = 1 if self.settings.continuous else self.settings.trials
        worlds = min(count, TRIALS_AT_ONCE, simulator.max_worlds)
        tracks = [self.conditions.track]
        cars = [CarSpec(self.conditions.car, e.policy.sensors, e.colour) for e in entries]
        env = RaceEnv(simulator, "race", tracks, self.conditions.rules, worlds, cars)
        policies = [entry.policy for entry in entries]
        return play(env, policies, BuiltinReward("centre-line", tracks), count, self.settings.video)

    def _film(
        self, entries: Sequence[Entry], stores: Sequence[Store], trials: Sequence[Trial], recorder: Recording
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


def _relative(source: str) -> str:
    """A run holds no absolute path."""
    return os.path.relpath(source) if source.startswith("/") else source


def _stores(settings: EvaluationSettings, entries: Sequence[Entry]) -> tuple[list[Store], list[Store]]:
    """Each car's folder, and the folders that keep the result.

    Both are the models' own runs, if each has one to itself and `out` is not given.
    """
    homes = places = [entry.found.run.store.location for entry in entries if entry.found.run]
    if settings.out or len(set(map(os.path.realpath, places))) < len(entries):
        out = settings.out or new_run_folder()
        homes = [out]
        places = [out if len(entries) == 1 else f"{out}/{name}" for name in car_names(len(entries))]
    stores = [open_output(place, car) for car, place in enumerate(places)]
    for store in stores:
        if isinstance(store, CopyingStore):
            store.refuse_to_replace_others(race=True, videos=settings.video)
    return stores, list(map(open_store, homes))
