"""The evaluation worker: races models, and records the results. It never changes a model."""

import os
from collections.abc import Sequence

import yaml

from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import split_laps
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import EvaluationSettings, grid_size
from racecar_rl.settings.params import params_yaml
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.store.access import flush_uploads, open_output, open_store
from racecar_rl.store.evaluation_log import free_stamp, write_evaluation
from racecar_rl.store.interface import Store
from racecar_rl.store.lookup import new_run_folder
from racecar_rl.store.run import METADATA, Run
from racecar_rl.track.track import Track
from racecar_rl.video.frame import VIEWS, Film
from racecar_rl.workers.console import log, short
from racecar_rl.workers.entries import Entry, car_names, choose_track, enter, race_rules, warn_if_unprepared
from racecar_rl.workers.filming import TITLES, frames_of
from racecar_rl.workers.recorder import Clip, Recording
from racecar_rl.workers.result_files import write_race
from racecar_rl.workers.results import CarResult, LapResult, LapSummary, RaceResult, with_positions
from racecar_rl.workers.trials import play

TRIALS_AT_ONCE = 128


class Race:
    """Everything is loaded and checked on construction, before a simulator is needed."""

    def __init__(self, settings: EvaluationSettings) -> None:
        self.settings = settings
        self._entries: list[Entry] = []
        for index in range(grid_size(settings)):
            self._entries.append(enter(settings, index, self._entries))
        self._track = choose_track(settings, self._entries[0])
        self._stores, self._homes = _stores(settings, self._entries)
        self.cars = len(self._entries)

    def run(self, simulator: Simulator, recorder: Recording) -> RaceResult:
        settings, entries = self.settings, self._entries
        for entry in entries:
            log.info("Racing %s, checkpoint %s.", short(entry.found.source), entry.found.checkpoint_name)
            warn_if_unprepared(settings, entry)
        rules = race_rules(settings, entries[0])
        stamp = free_stamp([*self._stores, *self._homes])
        cars = run_heat(settings, entries, self._track, rules, stamp, self._stores, simulator, recorder)
        result = race_result(settings, self._track, rules, stamp, cars)
        for home in self._homes:
            write_race(home, result)
        recorder.wait()
        flush_uploads()
        return result


def run_heat(
    settings: EvaluationSettings,
    entries: Sequence[Entry],
    track: Track,
    rules: Rules,
    stamp: str,
    stores: Sequence[Store],
    simulator: Simulator,
    recorder: Recording,
) -> list[CarResult]:
    """Race the entries together. Each car's trace, metrics and videos go to its own store."""
    count, policies = 1 if settings.continuous else settings.trials, [entry.policy for entry in entries]
    cars = [CarSpec(e.manifest.metadata.version, e.policy.sensors, e.colour) for e in entries]
    env = RaceEnv(simulator, "race", [track], rules, min(count, TRIALS_AT_ONCE, simulator.max_worlds), cars)
    with simulator.running():
        trials = list(play(env, policies, BuiltinReward("centre-line", [track]), count, settings.video))

    results = []
    names, colours = tuple(e.name for e in entries), tuple(e.colour for e in entries)
    title = f"{TITLES[settings.race_type]} evaluation"
    film = Film(
        track.reversed() if rules.reverse else track, title, settings.trials, names, colours, rules.shapes
    )
    clip = Clip(film, tuple(store.location for store in stores), keep_under=f"evaluation-{stamp}")
    params = _params_in_force(settings, entries, track, rules)
    for car, (entry, store) in enumerate(zip(entries, stores, strict=True)):
        laps = [lap for trial in trials for lap in split_laps(trial.rows[:, car])]
        trace, metrics = write_evaluation(store, stamp, laps, track.length)
        store.put(f"evaluation-{stamp}/evaluation_params.yaml", params)
        if store.get(METADATA) is None:  # analysis tools know a folder by its model/
            Run(store).put_json(METADATA, entry.manifest.metadata.to_json())
        results.append(
            CarResult(
                name=entry.name,
                model=entry.found.source,
                checkpoint=entry.found.checkpoint_name,
                summary=LapSummary.of(laps),
                laps=[LapResult.of(lap, number + 1) for number, lap in enumerate(laps)],
                trace=trace,
                metrics=metrics,
                videos=[
                    store.where(f"{clip.keep_under}/{clip.key(view)}") for view in VIEWS if settings.video
                ],
            )
        )
    if settings.video:
        frames = frames_of(trials)
        log.info("Making videos of %d frames.", len(frames))
        recorder.record(clip, frames)
    return results


def race_result(
    settings: EvaluationSettings, track: Track, rules: Rules, stamp: str, cars: Sequence[CarResult]
) -> RaceResult:
    direction = "reversed" if rules.reverse else "forward"
    if track.is_loop:
        direction = "clockwise" if track.is_clockwise != rules.reverse else "anticlockwise"
    return RaceResult(
        settings.race_type,
        track.name,
        with_positions(cars),
        reverse=rules.reverse,
        direction=direction,
        continuous=settings.continuous,
        stamp=stamp,
    )


def _params_in_force(
    settings: EvaluationSettings, entries: Sequence[Entry], track: Track, rules: Rules
) -> bytes:
    """With what the models decided, so that the file says what was raced."""
    decided = {
        "track": settings.track or track.name,
        "reverse": rules.reverse,
        "models": tuple(entry.found.source for entry in entries),
        "names": tuple(entry.name for entry in entries),
        "colours": tuple(entry.colour for entry in entries),
    }
    return yaml.safe_dump(params_yaml(settings.model_copy(update=decided))).encode()


def _stores(settings: EvaluationSettings, entries: Sequence[Entry]) -> tuple[list[Store], list[Store]]:
    """Each car's folder, and the folders that keep the result.

    Both are the models' own runs, if each has one to itself and `out` is not given.
    """
    homes = places = [entry.found.run.store.location for entry in entries if entry.found.run]
    if settings.out or len(set(map(os.path.realpath, places))) < len(entries):
        out = settings.out or new_run_folder()
        homes = [out]
        places = [out if len(entries) == 1 else f"{out}/{name}" for name in car_names(len(entries))]
    return [open_output(place, car) for car, place in enumerate(places)], list(map(open_store, homes))
