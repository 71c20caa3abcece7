"""Works out the results of races that stored only their logs, as DeepRacer and the first release do."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.evaluation.results import CarResult, LapResult, LapSummary, RaceResult, with_positions
from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.settings.formats import parse_yaml
from racecar_rl.settings.table import Table, content_lines
from racecar_rl.settings.text import decode
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.evaluation_log import LEADERBOARD, metrics_key, params_key, trace_key
from racecar_rl.store.interface import Store
from racecar_rl.video.frame import VIEWS

_METRICS = re.compile(r"(|racecar_\d+/|\d+-[^/]*/)metrics/evaluation/evaluation-(\d{14})\.json")
_INCIDENTS = {status.label for status in INCIDENTS}


def logged_races(
    store: Store, keys: Sequence[str], stored: Collection[str]
) -> Iterator[tuple[str, str, Callable[[], RaceResult]]]:
    """Each race's stamp, its main file and its reader. The races whose stamps are `stored` are left out."""
    logs = _Logs(store, set(keys))
    grids: dict[str, list[str]] = defaultdict(list)
    entries = []
    for match in filter(None, map(_METRICS.fullmatch, keys)):
        folder, stamp = match.groups()
        if stamp not in stored and folder[:1].isdigit():
            entries.append((stamp, folder))
        elif stamp not in stored:
            grids[stamp].append(folder)
    for stamp, folders in grids.items():
        yield stamp, folders[0] + metrics_key(stamp), partial(logs.race, stamp, folders)
    if LEADERBOARD in keys:
        # A leaderboard's cars each had a stamp. It has none, which also puts it after every other race.
        yield "", LEADERBOARD, partial(logs.leaderboard, sorted(entries))


class _Logs:
    def __init__(self, store: Store, keys: set[str]) -> None:
        self._store = store
        self._keys = keys

    def race(self, stamp: str, folders: Sequence[str]) -> RaceResult:
        params = self._params(folders[0], stamp)
        cars = []
        for number, folder in enumerate(sorted(folders, key=lambda folder: (len(folder), folder))):
            models = _per_car(params, "MODEL_S3_PREFIX", len(folders))
            names = _per_car(params, "DISPLAY_NAME", len(folders))
            name = names[number] or PurePosixPath(models[number] or folder or self._store.location).name
            laps = self._laps(folder, stamp, params)
            files = self._files(folder, stamp)
            cars.append(CarResult(name, models[number], "", LapSummary.of(laps), laps, **files))
        return _result(params, stamp, with_positions(cars))

    def leaderboard(self, entries: Sequence[tuple[str, str]]) -> RaceResult:
        """The table has the standings. `entries` are its cars' stamps and folders, the oldest first."""
        latest = {}
        for stamp, folder in entries:
            params = self._params(folder, stamp)
            latest[_per_car(params, "DISPLAY_NAME", 1)[0]] = stamp, folder, params
        cars, failures = [], {}
        stamp, params = "", {}
        for row in self._rows(LEADERBOARD):
            name, model = (re.sub(r"^'(?=\s*[=+@-])", "", row[column]) for column in ("name", "model"))
            if row["error"]:
                failures[model or name] = row["error"]
                continue
            car = CarResult(
                name, model, row["checkpoint"], _summary(row), [], "", "", [], int(row["position"])
            )
            if name in latest:
                stamp, folder, params = latest[name]
                laps = self._laps(folder, stamp, params)
                car = replace(car, summary=LapSummary.of(laps), laps=laps, **self._files(folder, stamp))
            cars.append(car)
        if not cars and not failures:
            raise InputError(f"{self._store.where(LEADERBOARD)} is damaged: it lists no car.")
        return replace(_result(params, stamp, cars), leaderboard=LEADERBOARD, failures=failures)

    def _laps(self, folder: str, stamp: str, params: Mapping[str, Any]) -> list[LapResult]:
        """The metrics round progress down and omit penalties, so the trace gives those if it can be read."""
        try:
            progress, pauses = self._traced(folder + trace_key(stamp))
        except (InputError, ValueError, KeyError, AttributeError, csv.Error):
            progress, pauses = {}, Counter()
        items = json.loads(self._text(folder + metrics_key(stamp)))["metrics"]
        laps = []
        for number, item in enumerate(items):
            complete = item["completion_percentage"] >= 100
            status = Status.LAP_COMPLETE.label if complete else str(item["episode_status"])
            incidents = int(item.get("reset_count", 0))
            lap = LapResult(
                trial=number + 1,
                status=status,
                complete=complete,
                progress=progress.get(number, float(item["completion_percentage"])),
                seconds=item["elapsed_time_in_milliseconds"] / 1000,
                penalty_seconds=pauses[number] / STEP_HZ,
                crashes=int(item.get("crash_count", 0)),
                off_track=int(item.get("off_track_count", 0)),
                incidents=incidents,
                resets=max(incidents - (status in _INCIDENTS), 0),
            )
            if number in progress:
                lap = replace(lap, seconds=_unrounded(lap.seconds))
            else:
                lap = replace(lap, penalty_seconds=_penalties(lap, params))
            laps.append(lap)
        return laps

    def _traced(self, key: str) -> tuple[dict[int, float], Counter[int]]:
        """Each lap's last progress, and the steps that it paused for."""
        rows = (row for row in self._rows(key) if row["episode_status"] != Status.PARK.trace_name)
        ends: dict[int, tuple[float, float]] = {}
        pauses = Counter[int]()
        for row in rows:
            lap = int(row["episode"])
            here = _number(row["steps"]), _number(row["progress"])
            ends[lap] = max(here, ends.get(lap, here))
            pauses[lap] += row["episode_status"] == Status.PAUSE.trace_name
        return {lap: progress for lap, (_, progress) in ends.items()}, pauses

    def _rows(self, key: str) -> Iterator[dict[str, str]]:
        text = self._text(key)
        if header := content_lines(text.partition("\n")[0]):
            delimiter = Table(header, self._store.where(key)).delimiter
            rows = csv.DictReader(io.StringIO(text), delimiter=delimiter)
            yield from (row for row in rows if any(row.values()))

    def _files(self, folder: str, stamp: str) -> dict[str, Any]:
        videos = (f"{folder}evaluation-{stamp}/mp4/{view}/0-video.mp4" for view in VIEWS)
        return {
            "trace": folder + trace_key(stamp) if folder + trace_key(stamp) in self._keys else "",
            "metrics": folder + metrics_key(stamp),
            "videos": [video for video in videos if video in self._keys],
        }

    def _params(self, folder: str, stamp: str) -> dict[str, Any]:
        key = folder + params_key(stamp)
        return parse_yaml(self._text(key), self._store.where(key)) if key in self._keys else {}

    def _text(self, key: str) -> str:
        data = self._store.get(key)
        return decode(data, self._store.where(key)) if data else ""


def _result(params: Mapping[str, Any], stamp: str, cars: list[CarResult]) -> RaceResult:
    direction = {"true": "reversed", "false": "forward"}.get(str(params.get("REVERSE_DIR")).lower(), "")
    return RaceResult(
        str(params.get("RACE_TYPE", "")),
        str(params.get("WORLD_NAME", "")),
        cars,
        reverse=direction == "reversed",
        direction=direction,
        continuous=str(params.get("IS_CONTINUOUS")).lower() == "true",
        stamp=stamp,
    )


def _per_car(params: Mapping[str, Any], key: str, cars: int) -> list[str]:
    """Empty texts unless the list is of these very cars. A run keeps only its own car of a race."""
    values = params.get(key)
    return list(map(str, values)) if isinstance(values, list) and len(values) == cars else [""] * cars


def _summary(row: Mapping[str, str]) -> LapSummary:
    return LapSummary(
        trials=int(row["trials"]),
        completed=int(row["completed"]),
        clean=int(row["clean"]),
        mean_progress=_number(row["mean_progress"]),
        best_lap_seconds=_number(row["best_lap_seconds"]) if row["best_lap_seconds"] else None,
        median_lap_seconds=None,
        total_seconds=_number(row["total_seconds"]),
        penalty_seconds=_number(row["penalty_seconds"]),
    )


def _number(cell: str) -> float:
    """A spreadsheet may have saved it with a decimal comma."""
    return float(cell.replace(",", "."))


def _unrounded(seconds: float) -> float:
    """Whole steps that were rounded to milliseconds, which would part cars that tied. Other times stay."""
    exact = round(seconds * STEP_HZ) / STEP_HZ
    return exact if round(exact, 3) == seconds else seconds


def _penalties(lap: LapResult, params: Mapping[str, Any]) -> float:
    """What the rules give for a lap's resets."""
    crashes = max(lap.crashes - (lap.status == Status.CRASHED.label), 0)
    collision = float(params.get("COLLISION_PENALTY", 5))
    return crashes * collision + (lap.resets - crashes) * float(params.get("OFF_TRACK_PENALTY", 2))
