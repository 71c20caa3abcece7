"""The stored results of races and leaderboards, as tables of text. Nothing is ranked or added up here."""

import contextlib
import functools
import itertools
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from racecar_rl.errors import InputError
from racecar_rl.evaluation.result_files import SIGNS, UnreadableRace, read_races
from racecar_rl.evaluation.results import RATING_COLUMNS, CarResult, RaceResult
from racecar_rl.evaluation.trials import TITLES
from racecar_rl.report.dashboard.folder import Folder
from racecar_rl.store.evaluation_log import RESULTS

MAX_RACES, MAX_LAPS = 20, 100
_LAP_COLUMNS = ("Lap", "Status", "Progress", "Time", "Penalties", "Resets")
_CAR_COLUMNS = ("#", "Car", "Laps", "Progress", "Total", "Best lap", "Penalties", "Resets")

Rows = Sequence[Sequence[str]]


class Result(NamedTuple):
    title: str
    time: float
    verdict: str
    """The outcome in a few words, or why the files cannot be read."""
    columns: Sequence[str] = ()
    rows: Rows = ()
    """One car's laps, or the standings of several. A row with fewer cells than columns ends with a remark."""
    laps: Sequence[dict[str, object]] = ()
    """Each car's name, and the columns and rows of its laps, where several raced together."""


def read_results(folder: Folder, count: int = MAX_RACES) -> list[Result]:
    """The newest first."""
    return [_result(race, folder) for race in latest_races(folder, count)]


def latest_races(folder: Folder, count: int = MAX_RACES) -> list[RaceResult | UnreadableRace]:
    """They are read again only when the folder's races change."""
    keys = list(SIGNS)
    with contextlib.suppress(InputError):  # a link that leads outside holds no race
        keys += folder.list(RESULTS)
    return _read(folder, count, tuple(map(folder.stamp, keys)))


@functools.lru_cache(maxsize=512)
def _read(
    folder: Folder, count: int, stamps: tuple[tuple[float, int], ...]
) -> list[RaceResult | UnreadableRace]:
    return list(itertools.islice(read_races(folder), count))


def _result(race: RaceResult | UnreadableRace, folder: Folder) -> Result:
    time = folder.stamp("")[0]
    with contextlib.suppress(ValueError):  # a table alone has no stamp
        time = datetime.strptime(race.stamp, "%Y%m%d%H%M%S").timestamp()
    if isinstance(race, UnreadableRace):
        return Result("Unreadable", time, race.reason)
    kind = TITLES.get(race.race_type, "Race")
    if rated := [[str(car.position), car.name, *car.rating.cells] for car in race.cars if car.rating]:
        return Result(
            f"Tournament on {race.conditions}", time, _winners(race), ("#", "Car", *RATING_COLUMNS), rated
        )
    if race.leaderboard:
        kind = f"{kind} leaderboard" if race.race_type in TITLES else "Leaderboard"
    title = " on ".join(filter(None, [kind, race.conditions]))
    if len(race.cars) == 1 and not race.leaderboard:
        (car,) = race.cars
        return Result(title, time, _outcome(car), _LAP_COLUMNS, _laps(car))
    rows = [*map(_standing, race.standings)]
    rows += (["", Path(model).name, reason] for model, reason in (race.failures or {}).items())
    together = [] if race.leaderboard else race.standings
    laps: list[dict[str, object]] = [
        {"name": car.name, "columns": _LAP_COLUMNS, "rows": _laps(car)} for car in together
    ]
    return Result(title, time, _winners(race), _CAR_COLUMNS, rows, laps)


def _laps(car: CarResult) -> Rows:
    rows = [
        [
            str(lap.trial),
            lap.status,
            _percent(lap.progress),
            _time(lap.seconds),
            _time(lap.penalty_seconds),
            str(lap.resets),
        ]
        for lap in car.laps[:MAX_LAPS]
    ]
    more = car.summary.trials - len(rows)
    return [*rows, ["", f"And {more:,} more."]] if more > 0 else rows


def _standing(car: CarResult) -> list[str]:
    summary = car.summary
    return [
        str(car.position),
        car.name,
        f"{summary.completed} of {summary.trials}",
        _percent(summary.mean_progress),
        *map(_time, (summary.total_seconds, summary.best_lap_seconds, summary.penalty_seconds)),
        str(summary.resets),
    ]


def _outcome(car: CarResult) -> str:
    summary = car.summary
    best = f", best {_time(summary.best_lap_seconds)}" if summary.completed else ""
    return f"{car.name} completed {summary.completed} of {summary.trials} laps{best}"


def _winners(race: RaceResult) -> str:
    if not (winners := [car.name for car in race.standings if car.position == 1]):
        return "No model could race"
    return f"{' and '.join(winners)} came {'joint ' * (len(winners) > 1)}first of {len(race.cars)}"


def _percent(progress: float) -> str:
    return "100 %" if progress >= 100 else f"{min(progress, 99.9):.1f} %"


def _time(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.3f} s"
