"""The results of races and leaderboards, as tables of text."""

import contextlib
import csv
import functools
import io
import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from racecar_rl.errors import InputError
from racecar_rl.report.dashboard.folder import CAR_FOLDER, EVALUATIONS, LEADERBOARD, Folder
from racecar_rl.settings.formats import parse_yaml
from racecar_rl.settings.text import decode
from racecar_rl.workers.filming import TITLES

MAX_RACES, MAX_LAPS = 20, 100
_METRICS = re.compile(rf"{EVALUATIONS}/evaluation-(\d{{14}})\.json")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, csv.Error)


class Result(NamedTuple):
    title: str
    time: float
    verdict: str
    """The outcome in a few words, or why the files cannot be read."""
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    """A row with fewer cells than columns ends with a remark."""


class _Lap(NamedTuple):
    status: str
    progress: float
    seconds: float
    incidents: int


def read_results(folder: Folder) -> list[Result]:
    """The newest first."""
    cars = [child for child in folder.children() if CAR_FOLDER.fullmatch(child.path.name)]
    cars = sorted(cars, key=lambda car: int(car.path.name.removeprefix("racecar_"))) or [folder]
    stamps = (folder.stamp(LEADERBOARD), *(car.stamp(key) for car in cars for key in ("", EVALUATIONS)))
    return _read(folder, tuple(cars), stamps)


@functools.lru_cache(maxsize=512)
def _read(folder: Folder, cars: tuple[Folder, ...], stamps: tuple[tuple[float, int], ...]) -> list[Result]:
    readers = {LEADERBOARD: functools.partial(_leaderboard, folder)} if stamps[0][0] else {}
    with contextlib.suppress(InputError):  # a link that leads outside holds no race
        for match in [*filter(None, map(_METRICS.fullmatch, cars[0].list(EVALUATIONS)))][::-1][:MAX_RACES]:
            readers[match[0]] = functools.partial(_race, cars, match[0], match[1])
    results = []
    for key, read in readers.items():
        try:
            results.append(read())
        except InputError as error:
            results.append(Result("Unreadable", max(stamps)[0], str(error)))
        except _DAMAGE:
            results.append(
                Result("Unreadable", max(stamps)[0], f"{folder.where(key)} is damaged or half-written.")
            )
    return results


def _leaderboard(folder: Folder) -> Result:
    rows = []
    for row in csv.DictReader(io.StringIO(_text(folder, LEADERBOARD))):
        if not any(row.values()):
            continue
        name = re.sub(r"^'(?=\s*[=+@-])", "", row["name"])  # the apostrophe is for spreadsheets
        if row["error"]:
            rows.append(["", name, row["error"]])
            continue
        times = (row[f"{figure}_seconds"] for figure in ("total", "best_lap", "penalty"))
        laps = f"{row['completed']} of {row['trials']}"
        rows.append([row["position"], name, laps, *(_time(float(t) if t else None) for t in times)])
    if not rows:
        raise InputError(f"{folder.where(LEADERBOARD)} is damaged: it lists no car.")
    columns = ("#", "Car", "Laps", "Total", "Best lap", "Penalties")
    return Result("Leaderboard", folder.stamp(LEADERBOARD)[0], _winners(rows), columns, rows)


def _race(cars: Sequence[Folder], key: str, stamp: str) -> Result:
    params_key, params = f"evaluation-{stamp}/evaluation_params.yaml", {}
    if cars[0].get(params_key):
        params = parse_yaml(_text(cars[0], params_key), cars[0].where(params_key))
    title = " on ".join(
        filter(None, [TITLES.get(params.get("RACE_TYPE", ""), "Race"), params.get("WORLD_NAME")])
    )
    time, driven = cars[0].stamp(key)[0], [_laps(car, key) for car in cars]
    if len(cars) == 1:
        rows = [
            [str(number), lap.status, f"{lap.progress:.0f} %", _time(lap.seconds), str(lap.incidents)]
            for number, lap in enumerate(driven[0][:MAX_LAPS], 1)
        ]
        completed, _, best, _ = _totals(driven[0])
        verdict = f"{completed} laps completed" + (f", best {best}" if best else "")
        return Result(title, time, verdict, ("Lap", "Status", "Progress", "Time", "Resets"), rows)
    ranks = list(map(_rank, driven))
    rows = [
        [str(1 + sum(other < ranks[car] for other in ranks)), _name(params, cars, car), *_totals(driven[car])]
        for car in sorted(range(len(cars)), key=ranks.__getitem__)
    ]
    return Result(title, time, _winners(rows), ("#", "Car", "Laps", "Total", "Best lap", "Resets"), rows)


def _laps(car: Folder, key: str) -> list[_Lap]:
    return [
        _Lap(
            str(item["episode_status"]),
            float(item["completion_percentage"]),
            item["elapsed_time_in_milliseconds"] / 1000,
            int(item.get("reset_count", 0)),
        )
        for item in json.loads(_text(car, key))["metrics"]
    ]


def _totals(laps: Sequence[_Lap]) -> list[str]:
    times = [lap.seconds for lap in laps if lap.progress >= 100]
    total, incidents = sum(lap.seconds for lap in laps), sum(lap.incidents for lap in laps)
    return [f"{len(times)} of {len(laps)}", _time(total), _time(min(times, default=None)), str(incidents)]


def _rank(laps: Sequence[_Lap]) -> tuple[float, ...]:
    """As LapSummary.rank, from what the metrics keep."""
    completed, progress = sum(lap.progress >= 100 for lap in laps), sum(lap.progress for lap in laps)
    return -completed, -progress, round(sum(lap.seconds for lap in laps), 2)


def _name(params: dict[str, Any], cars: Sequence[Folder], car: int) -> str:
    for key, shorten in (("DISPLAY_NAME", str), ("MODEL_S3_PREFIX", lambda model: PurePosixPath(model).name)):
        if isinstance(names := params.get(key), list) and car < len(names):
            return shorten(names[car])
    return cars[car].path.name


def _winners(rows: Sequence[Sequence[str]]) -> str:
    winners = [row[1] for row in rows if row[0] == "1"]
    return f"{' and '.join(winners)} came first of {len(rows)}" if winners else "Nobody finished"


def _text(folder: Folder, key: str) -> str:
    return decode(folder.get(key) or b"", folder.where(key))


def _time(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.3f} s"
