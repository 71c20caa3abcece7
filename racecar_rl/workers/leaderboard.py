"""A leaderboard: every model drives the same trials alone, and one broken entry does not stop the rest."""

import csv
import io
import itertools
import re
from contextlib import nullcontext
from dataclasses import dataclass, replace

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import Worker
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import Simulator
from racecar_rl.store.access import flush_uploads, open_store
from racecar_rl.store.evaluation_log import LEADERBOARD, free_stamp
from racecar_rl.store.lookup import new_run_folder
from racecar_rl.track.track import Track
from racecar_rl.workers.channel import PEER_TIMEOUT
from racecar_rl.workers.console import log
from racecar_rl.workers.entries import Entry, choose_track, enter, race_rules
from racecar_rl.workers.evaluation import race_result, run_heat
from racecar_rl.workers.outbox import Outbox, Parcel
from racecar_rl.workers.recorder import Recording
from racecar_rl.workers.result_files import write_race
from racecar_rl.workers.results import CarResult, RaceResult

_FOR_A_FOLDER = re.compile(r"[^\w.-]+")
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
        self.settings = settings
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
        host = next(filter(_brings_a_track, self._entries), self._entries[0])
        self._track, self._rules = choose_track(settings, host), race_rules(settings, host)
        self._out = open_store(settings.out or new_run_folder())

    def run(self, simulator: Simulator, recorder: Recording) -> RaceResult:
        track, entries, raced = self._track, self._entries, dict[int, CarResult]()
        stores = [
            open_store(
                self._out.where(f"{number + 1}-{_FOR_A_FOLDER.sub('_', entry.name)[:60]}"), check=False
            )
            for number, entry in enumerate(entries)
        ]
        stamp = free_stamp([self._out, *stores])
        workers = min(self.settings.workers, len(entries))
        # One worker runs inline, and so can use the caller's simulator. Processes each have their own.
        heat = _Heat(self.settings, track, self._rules, stamp, simulator if workers == 1 else None)
        portable = (replace(entry, found=replace(entry.found, run=None)) for entry in entries)
        with Pool(workers, timeout=PEER_TIMEOUT) as pool:
            jobs = ((number, entry, stores[number].location) for number, entry in enumerate(portable))
            for number, parcel in pool.run_imap_unordered(heat.run, jobs):
                if isinstance(parcel.result, RacecarError):
                    self._failures[entries[number].found.source] = str(parcel.result)
                    continue
                raced[number] = parcel.unpack(stores[number], recorder)
                log.info(
                    "Raced %s on %s (%d of %d).", entries[number].name, track.name, len(raced), len(entries)
                )
                recorder.wait()
        if not raced:
            reasons = dict.fromkeys(self._failures.values())
            raise RacecarError(" ".join(["No model could finish its trials.", *reasons]))
        result = race_result(self.settings, track, self._rules, stamp, list(raced.values()))
        names = itertools.chain([LEADERBOARD], (f"leaderboard-{k}.csv" for k in itertools.count(2)))
        table = next(name for name in names if self._out.get(name) is None)
        result = replace(
            result, cars=result.standings, leaderboard=self._out.where(table), failures=self._failures
        )
        write_race(self._out, result)
        self._out.put(table, self._csv(result.cars))
        flush_uploads()
        return result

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


@dataclass(frozen=True)
class _Heat:
    """What every entry's trials have in common."""

    settings: EvaluationSettings
    track: Track
    rules: Rules
    stamp: str
    simulator: Simulator | None

    def run(self, worker: Worker, number: int, entry: Entry, location: str) -> tuple[int, Parcel]:
        outbox, settings = Outbox(location, {}), self.settings
        try:
            with (
                nullcontext(self.simulator)
                if self.simulator
                else open_simulator(settings.simulator) as simulator
            ):
                (car,) = run_heat(
                    settings, [entry], self.track, self.rules, self.stamp, [outbox.store], simulator, outbox
                )
        except RacecarError as error:
            return number, outbox.pack(error)
        return number, outbox.pack(car)


def _brings_a_track(entry: Entry) -> bool:
    try:
        return bool(entry.found.tracks())
    except InputError:
        return False


def _as_text(cells: dict[str, str]) -> dict[str, str]:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return {
        key: f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text for key, text in cells.items()
    }
