"""A leaderboard: every model drives the same trials alone, and one broken entry does not stop the rest."""

import itertools
import math
import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from racecar_rl.console import PEER_TIMEOUT, log
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.evaluation.conditions import choose_conditions
from racecar_rl.evaluation.entrants import Entrant, Policies, enter
from racecar_rl.evaluation.heat import TRIALS_AT_ONCE, Heat, noting_errors
from racecar_rl.evaluation.outbox import Outbox, Parcel
from racecar_rl.evaluation.result_files import write_race
from racecar_rl.evaluation.results import CarResult, RaceResult
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import Worker
from racecar_rl.settings.csv_file import csv_file
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.sim.choose import check_downloads, open_simulator
from racecar_rl.sim.interface import Simulator
from racecar_rl.store.access import flush_uploads, open_store, use_storage
from racecar_rl.store.evaluation_log import LEADERBOARD, free_stamp
from racecar_rl.store.interface import Store
from racecar_rl.store.lookup import new_run_folder
from racecar_rl.video.recorder import Recording

_FIGURES = (
    "completed",
    "trials",
    "clean",
    "total_seconds",
    "penalty_seconds",
    "best_lap_seconds",
    "mean_progress",
)
_COLUMNS = ("position", "name", *_FIGURES, "model", "checkpoint", "error", "track", "direction", "car")


_FOR_A_FOLDER = re.compile(r"[^\w.-]+")


class Leaderboard:
    cars = 1

    def __init__(self, settings: EvaluationSettings, given: Policies) -> None:
        self.settings = settings
        self._entries: list[Entrant] = []
        self._failures: dict[str, str] = {}
        for index, model in enumerate(settings.models):
            try:
                self._entries.append(enter(settings, index, self._entries, given))
            except InputError as error:
                self._failures[model] = str(error)
        if not self._entries:
            raise InputError(
                " ".join(["A leaderboard needs a model that can race.", *self._failures.values()])
            )
        self._conditions = choose_conditions(settings, self._entries)
        check_downloads(settings.simulator, self._conditions.car, [self._conditions.track])
        self._out = open_store(settings.out or new_run_folder())

    def run(self, simulator: Simulator, recorder: Recording) -> RaceResult:
        entries = self._entries
        folders = (
            f"{number}-{_FOR_A_FOLDER.sub('_', entry.name)[:60]}" for number, entry in enumerate(entries, 1)
        )
        stores = [open_store(self._out.where(folder), check=False) for folder in folders]
        heat = Heat(self.settings, self._conditions, free_stamp([self._out, *stores]))
        heat.announce(entries, [self._out])
        for entry, store in zip(entries, stores, strict=True):
            heat.announce([entry], [store])
        say_car(self.settings.simulator, self._conditions.car, [self._conditions.track])

        workers = min(self.settings.workers, len(entries))
        # One worker runs inline, and so can use the caller's simulator. Processes each have their own.
        shared = simulator if workers == 1 else None
        portable = (replace(entry, found=replace(entry.found, run=None)) for entry in entries)
        jobs = (
            (heat, shared, number, entry, stores[number].location) for number, entry in enumerate(portable)
        )
        cars: list[CarResult] = []
        errors: list[str] = []
        with Pool(workers, timeout=PEER_TIMEOUT * math.ceil(self.settings.trials / TRIALS_AT_ONCE)) as pool:
            for number, parcel, unsaved in pool.run_imap_unordered(_race_alone, jobs):
                entry = entries[number]
                if isinstance(parcel.result, RacecarError):
                    self._failures[entry.found.source] = str(parcel.result)
                    continue
                cars.append(parcel.unpack(stores[number], recorder))
                errors += unsaved
                log.info(
                    "Raced %s on %s (%d of %d).",
                    entry.name,
                    heat.conditions.track.name,
                    len(cars),
                    len(entries),
                )
                with noting_errors(errors):
                    recorder.wait()
        if not cars:
            reasons = dict.fromkeys(self._failures.values())
            raise RacecarError(" ".join(["No model could finish its trials.", *reasons]))
        result = heat.result(cars)
        result = replace(result, cars=result.standings, leaderboard="", failures=self._failures)
        return store_standings(self._out, result, Path(LEADERBOARD).stem, leaderboard_csv(result), errors)


def store_standings(out: Store, result: RaceResult, name: str, table: bytes, errors: list[str]) -> RaceResult:
    """A table takes the first name that is free, so earlier standings stay."""
    keys = itertools.chain([f"{name}.csv"], (f"{name}-{k}.csv" for k in itertools.count(2)))
    with noting_errors(errors):
        key = next(key for key in keys if out.get(key) is None)
        out.put(key, table)
        result = replace(result, leaderboard=out.where(key))
    with noting_errors(errors):
        write_race(out, result)
        flush_uploads()
    return replace(result, not_saved=next(iter(errors), None))


def _race_alone(
    worker: Worker, heat: Heat, shared: Simulator | None, number: int, entry: Entrant, location: str
) -> tuple[int, Parcel, list[str]]:
    """A worker stores its traces as it drives, since they can be long. Its frames return with its result."""
    if shared is None:
        use_storage(heat.settings)
    outbox = Outbox(location, {})
    errors: list[str] = []
    try:
        with nullcontext(shared) if shared else open_simulator(heat.settings.simulator) as simulator:
            (car,) = heat.run([entry], [open_store(location, check=False)], simulator, outbox, errors)
    except RacecarError as error:
        return number, outbox.pack(error), errors
    with noting_errors(errors):
        flush_uploads()
    return number, outbox.pack(car), errors


def leaderboard_csv(result: RaceResult) -> bytes:
    rows: list[dict[str, object]] = []
    conditions = {"track": result.track, "direction": result.direction, "car": result.car}
    for car in result.standings:
        figures = {
            name: round(value, 3) for name in _FIGURES if (value := getattr(car.summary, name)) is not None
        }
        words = {"name": car.name, "model": car.model, "checkpoint": car.checkpoint}
        rows.append({"position": car.position, **figures, **words, **conditions})
    for model, reason in (result.failures or {}).items():
        rows.append({"name": Path(model).name, "model": model, "error": reason})
    return csv_file(_COLUMNS, rows)
