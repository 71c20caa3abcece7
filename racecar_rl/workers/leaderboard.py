"""A leaderboard: every model drives the same trials alone, and one broken entry does not stop the rest."""

import csv
import io
import re
from dataclasses import replace

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import Worker
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import Simulator
from racecar_rl.store.access import flush_uploads, open_store
from racecar_rl.store.lookup import new_run_folder
from racecar_rl.track.track import Track
from racecar_rl.workers.channel import PEER_TIMEOUT
from racecar_rl.workers.console import log
from racecar_rl.workers.entries import Entry, choose_track, enter, race_rules
from racecar_rl.workers.evaluation import run_heat, with_positions
from racecar_rl.workers.outbox import Outbox, Parcel
from racecar_rl.workers.recorder import Recording
from racecar_rl.workers.results import CarResult, RaceResult

_FIGURES = (
    "completed",
    "trials",
    "clean",
    "total_seconds",
    "penalty_seconds",
    "best_lap_seconds",
    "mean_progress",
)


class Leaderboard:
    cars = 1

    def __init__(self, settings: EvaluationSettings) -> None:
        self._settings = settings
        self._entries: list[Entry] = []
        self._failures: dict[str, str] = {}
        for index, model in enumerate(settings.models):
            try:
                self._entries.append(enter(settings, index, self._entries))
            except InputError as error:
                self._failures[model] = str(error)
        if not self._entries:
            raise InputError(
                " ".join(["A leaderboard needs a model that can race.", *self._failures.values()])
            )
        host = next((entry for entry in self._entries if entry.found.run), self._entries[0])
        self._track, self._rules = choose_track(settings, host), race_rules(settings, host)
        self._out = open_store(settings.out or new_run_folder())

    def run(self, simulator: Simulator, recorder: Recording) -> RaceResult:
        track = self._track
        folders = (re.sub(r"[^\w.-]+", "_", entry.name)[:60] for entry in self._entries)
        stores = [
            open_store(self._out.where(f"{number}-{folder}"), check=False)
            for number, folder in enumerate(folders, 1)
        ]
        workers = min(self._settings.workers, len(self._entries))
        # One worker runs inline, and so can use the caller's simulator. Processes each have their own.
        heats = [
            (
                self._settings,
                replace(entry, found=replace(entry.found, run=None)),
                track,
                self._rules,
                store.location,
                simulator if workers == 1 else None,
            )
            for entry, store in zip(self._entries, stores, strict=True)
        ]
        results: dict[str, CarResult] = {}
        with Pool(workers, timeout=PEER_TIMEOUT) as pool:
            for location, parcel in pool.run_imap_unordered(_heat, heats):
                store = next(store for store in stores if store.location == location)
                results[location] = car = parcel.unpack(store, recorder)
                log.info("Raced %s on %s (%d of %d).", car.name, track.name, len(results), len(heats))
                recorder.wait()
        cars = sorted(
            with_positions([results[store.location] for store in stores]), key=lambda car: car.position
        )
        self._out.put("leaderboard.csv", self._csv(cars))
        flush_uploads()
        return RaceResult(
            self._settings.race_type, track.name, cars, self._out.where("leaderboard.csv"), self._failures
        )

    def _csv(self, cars: list[CarResult]) -> bytes:
        text = io.StringIO()
        writer = csv.DictWriter(text, ("position", "name", *_FIGURES, "model", "checkpoint", "error"))
        writer.writeheader()
        for car in cars:
            figures = {name: value for name in _FIGURES if (value := getattr(car.summary, name)) is not None}
            words = {"name": car.name, "model": car.model, "checkpoint": car.checkpoint}
            row = {name: round(value, 3) for name, value in figures.items()} | _as_text(words)
            writer.writerow(row | {"position": car.position})
        for model, reason in self._failures.items():
            writer.writerow(_as_text({"name": model.rpartition("/")[2], "model": model, "error": reason}))
        return text.getvalue().encode(errors="replace")


def _heat(
    worker: Worker,
    settings: EvaluationSettings,
    entry: Entry,
    track: Track,
    rules: Rules,
    location: str,
    simulator: Simulator | None,
) -> tuple[str, Parcel]:
    outbox = Outbox(location, {})
    try:
        (car,) = run_heat(
            settings, [entry], track, rules, [outbox.store], simulator or BuiltinSimulator(), outbox
        )
    except RacecarError as error:
        return location, outbox.pack(error)
    return location, outbox.pack(car)


def _as_text(cells: dict[str, str]) -> dict[str, str]:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return {
        key: f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text for key, text in cells.items()
    }
