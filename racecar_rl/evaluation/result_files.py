"""Stores and reads results: a race's, and the test of a run's best model."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import PurePath

from pydantic import TypeAdapter, ValidationError

from racecar_rl.errors import InputError
from racecar_rl.evaluation.logged_races import logged_races
from racecar_rl.evaluation.results import LapSummary, RaceResult
from racecar_rl.settings.text import decode
from racecar_rl.store.evaluation_log import LEADERBOARD, RESULTS, result_key
from racecar_rl.store.interface import Store
from racecar_rl.store.run import BEST_MODEL_TEST, Run

FORMAT_VERSION = 1
SIGNS = (RESULTS, LEADERBOARD, "metrics/evaluation", "racecar_0/metrics/evaluation")
"""A folder holds races if it has one of these."""

_RESULT = re.compile(rf"{RESULTS}/(\d{{14}})\.json")
_SCHEMA = TypeAdapter(RaceResult)
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, csv.Error)


@dataclass(frozen=True)
class UnreadableRace:
    stamp: str
    reason: str


def write_race(store: Store, result: RaceResult) -> None:
    """Files are named by their keys, so that the folder can move. Those of other folders are left out."""

    def key(place: str) -> str:
        return place.removeprefix(store.where("")) if place.startswith(store.where("")) else ""

    cars = [
        replace(
            car,
            model=PurePath(car.model).name if PurePath(car.model).is_absolute() else car.model,
            trace=key(car.trace),
            metrics=key(car.metrics),
            videos=list(filter(None, map(key, car.videos))),
        )
        for car in result.cars
    ]
    portable = replace(result, cars=cars, leaderboard=result.leaderboard and key(result.leaderboard))
    record = {"format_version": FORMAT_VERSION, **vars(portable)}
    store.put(result_key(result.stamp), json.dumps(record, default=vars).encode())


def read_races(store: Store) -> Iterator[RaceResult | UnreadableRace]:
    """The newest first, each read only when it is reached. Their files are named by their keys in `store`."""
    keys = store.list()
    readers: list[tuple[str, str, Callable[[], RaceResult]]] = [
        (match[1], match[0], partial(_read, store, match[0]))
        for match in map(_RESULT.fullmatch, keys)
        if match
    ]
    readers += logged_races(store, keys, {stamp for stamp, _, _ in readers})
    tables = set[str | None]()
    for stamp, key, read in sorted(readers, key=lambda reader: reader[0], reverse=True):
        try:
            if key not in tables:  # a table that a stored result names is no race of its own
                result = read()
                tables.add(result.leaderboard)
                yield result
        except InputError as error:
            yield UnreadableRace(stamp, str(error))
        except _DAMAGE:
            yield UnreadableRace(stamp, f"{store.where(key)} is damaged or half-written.")


def _read(store: Store, key: str) -> RaceResult:
    record = json.loads(decode(store.get(key) or b"", store.where(key)))
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{store.where(key)} was written by a later racecar_rl. Upgrade to read it.")
    return _SCHEMA.validate_python(record)


@dataclass(frozen=True)
class BestModelTest:
    checkpoint: str
    tracks: list[str]
    summary: LapSummary


def store_test(run: Run, test: BestModelTest) -> None:
    run.put_json(BEST_MODEL_TEST, {"format_version": FORMAT_VERSION} | asdict(test))


def stored_test(run: Run) -> BestModelTest | None:
    """None unless the checkpoint that is the run's best now has been tested."""
    record = run.get_json(BEST_MODEL_TEST)
    if record is None or not run.checkpoints():
        return None
    where = run.store.where(BEST_MODEL_TEST)
    if isinstance(record, dict) and (version := record.get("format_version")) != FORMAT_VERSION:
        raise InputError(f"{where} has format version {version}. Upgrade racecar_rl.")
    try:
        test = TypeAdapter(BestModelTest).validate_python(record)
    except ValidationError as error:
        raise InputError(f"{where} is damaged: {error.errors()[0]['msg']}.") from error
    return test if test.checkpoint == run.choose("best") else None
