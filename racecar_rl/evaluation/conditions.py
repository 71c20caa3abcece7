"""The one track, direction and car of a race, and its rules.

What the user does not name is what most entries trained with. No tie is settled by the entries' order.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import multimode
from typing import TypeVar

from racecar_rl.console import log
from racecar_rl.errors import InputError
from racecar_rl.evaluation.entrants import Entrant
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.training import DEFAULT_TRACK
from racecar_rl.settings.world import TODAYS_CAR, CarName
from racecar_rl.store.lookup import FoundModel
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class RaceConditions:
    track: Track
    rules: Rules
    car: CarName

    @property
    def direction(self) -> str:
        if self.track.is_loop:
            return "clockwise" if self.track.is_clockwise != self.rules.reverse else "anticlockwise"
        return "reversed" if self.rules.reverse else "forward"


def choose_conditions(settings: EvaluationSettings, entries: Sequence[Entrant]) -> RaceConditions:
    track, hosts = (load_track(settings.track), entries) if settings.track else _commonest_track(entries)
    reverse = settings.reverse
    if reverse is None:
        directions = [answer for _, answer in _ask(hosts, FoundModel.reverse)]
        reverse = 2 * sum(directions) > len(directions)
    if settings.spread_starts and not track.is_loop:
        log.warning("Note: %s is an open track, so every trial runs from its start to its end.", track.name)
    rules = Rules(
        objects=settings,
        penalties=settings,
        grid=settings,
        start_advance=1 / settings.trials if settings.spread_starts else 0.0,
        reverse=reverse,
        laps=settings.trials if settings.continuous else 1,
        seed=settings.seed,
        randomise=settings.randomise,
        jitter=True,
    )
    return RaceConditions(track, rules, settings.car or _commonest_car(entries))


def _commonest_track(entries: Sequence[Entrant]) -> tuple[Track, Sequence[Entrant]]:
    """With the entries that trained on it, since a direction belongs to a track."""
    homes = _ask(entries, lambda found: found.tracks()[:1])
    firsts = [(entry, track) for entry, tracks in homes for track in tracks]
    if not firsts:
        who = f"{entries[0].name} brings no" if len(entries) == 1 else "No model brings a"
        log.info("%s track, so the race is on %s. --track names another.", who, DEFAULT_TRACK)
        return load_track(DEFAULT_TRACK), entries
    votes = Counter(_identity(track) for _, track in firsts)
    chosen = min(
        (track for _, track in firsts),
        key=lambda track: (
            -votes[_identity(track)],
            track.name != DEFAULT_TRACK,
            _identity(track),
            not track.look,  # an older run's copy lacks it
        ),
    )
    return chosen, [entry for entry, track in firsts if _identity(track) == _identity(chosen)]


def _identity(track: Track) -> tuple[str, bytes]:
    """Two users' tracks may share a name."""
    return track.name, track.rows.tobytes()


def _commonest_car(entries: Sequence[Entrant]) -> CarName:
    """A tie goes to the newest."""
    cars = multimode(entry.manifest.metadata.car for entry in entries)
    car = TODAYS_CAR if TODAYS_CAR in cars else max(cars)
    for entry in entries:
        if (own := entry.manifest.metadata.car) != car:
            log.warning(
                "Note: %s was made for the car %s, but all drive %s. --car names another.",
                entry.name,
                own,
                car,
            )
    return car


def _ask(
    entries: Sequence[Entrant], question: Callable[[FoundModel], Answer]
) -> list[tuple[Entrant, Answer]]:
    """An entry whose files give no answer has no say. The race stops only if none has."""
    answers = []
    errors = {}
    for entry in entries:
        try:
            answers.append((entry, question(entry.found)))
        except InputError as error:
            errors[entry.name] = error
    if not answers:
        raise errors[entries[0].name]
    for name, reason in errors.items():
        log.warning("Note: %s has no say in the track or the direction. %s", name, reason)
    return answers
