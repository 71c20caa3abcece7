"""From what the user gave to a race or a leaderboard that is ready to run. Racing never changes a model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from racecar_rl.console import log, short
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.evaluation.conditions import choose_conditions
from racecar_rl.evaluation.entrants import Entrant, Policies, enter, warn_if_unprepared
from racecar_rl.evaluation.heat import Heat, noting_errors
from racecar_rl.evaluation.leaderboard import Leaderboard
from racecar_rl.evaluation.result_files import write_race
from racecar_rl.evaluation.results import RaceResult
from racecar_rl.evaluation.tournament import Tournament
from racecar_rl.settings.document import DEFAULT
from racecar_rl.settings.evaluation import EvaluationSettings, car_names, grid_size
from racecar_rl.settings.resolve import resolve_evaluation
from racecar_rl.sim.choose import check_downloads, check_simulator
from racecar_rl.sim.interface import Simulator
from racecar_rl.store.access import flush_uploads, open_output, open_store, use_storage
from racecar_rl.store.copies import CopyingStore
from racecar_rl.store.evaluation_log import free_stamp
from racecar_rl.store.interface import Store
from racecar_rl.store.lookup import new_run_folder
from racecar_rl.video.recorder import Recording


def plan_event(
    flags: Mapping[str, object], given: Policies | None = None
) -> "SingleRace | Leaderboard | Tournament":
    resolved = resolve_evaluation(flags)
    settings, cars = resolved.settings, len(resolved.settings.models)
    check_simulator(settings.simulator)
    use_storage(settings)
    for note in resolved.notes:
        log.warning("Note: %s", note)
    if settings.leaderboard:
        return Leaderboard(settings, given or {})
    if settings.tournament:
        return Tournament(settings, given or {})
    if cars > 1 and resolved.origins["race_type"] == DEFAULT:
        settings = settings.model_copy(update={"race_type": "HEAD_TO_MODEL" if cars == 2 else "F1"})
    return SingleRace(settings, given or {})


class SingleRace:
    """Everything is loaded and checked on construction, before a simulator is needed."""

    def __init__(self, settings: EvaluationSettings, given: Policies) -> None:
        self.settings = settings
        self._entries: list[Entrant] = []
        for index in range(grid_size(settings)):
            self._entries.append(enter(settings, index, self._entries, given))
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


def _stores(settings: EvaluationSettings, entries: Sequence[Entrant]) -> tuple[list[Store], list[Store]]:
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
