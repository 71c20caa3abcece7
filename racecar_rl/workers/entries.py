"""Who races, where, and under which rules."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from racecar_rl.policy.interface import Policy
from racecar_rl.policy.kinds import aim, checked_policy
from racecar_rl.policy.model import Manifest
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.training import DEFAULT_TRACK
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.store.lookup import FoundModel, find_model
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track
from racecar_rl.workers.console import command_line, log, short


@dataclass(frozen=True)
class Entry:
    name: str
    colour: str
    found: FoundModel
    policy: Policy

    @property
    def manifest(self) -> Manifest:
        return self.found.checkpoint.model.manifest


def car_names(count: int) -> list[str]:
    """As in topics, services and folders."""
    return ["racecar"] if count == 1 else [f"racecar_{k}" for k in range(count)]


def enter(settings: EvaluationSettings, index: int, others: Sequence[Entry]) -> Entry:
    """The car of the model at `index`, with a name and colour that `others` do not have."""
    model = settings.models[index % len(settings.models)] if settings.models else None
    found = find_model(model, settings.checkpoint)
    wanted = settings.names[index] if index < len(settings.names) else found.name
    wanted = "".join(letter if letter.isprintable() else " " for letter in wanted)
    candidates = itertools.chain([wanted], (f"{wanted}-{k}" for k in itertools.count(2)))
    name = next(name for name in candidates if all(name != other.name for other in others))
    taken = {*settings.colours, *(other.colour for other in others if not settings.leaderboard)}
    spare = next((colour for colour in CAR_RGB if colour not in taken), "Red")
    colour = settings.colours[index] if index < len(settings.colours) else spare
    policy = checked_policy(found.checkpoint.model, found.source)
    if settings.goal and len(settings.models) > 1 and not found.checkpoint.model.manifest.gcg:
        log.warning("Note: --goal has no effect on %s, which is not a GCG model.", short(found.source))
    else:
        aim(policy, settings.goal, found.source)
    return Entry(name, colour, found, policy)


def choose_track(settings: EvaluationSettings, first: Entry) -> Track:
    if settings.track:
        return load_track(settings.track)
    if tracks := first.found.tracks():
        return tracks[0]
    log.info("%s brings no track, so the race is on %s. --track names another.", first.name, DEFAULT_TRACK)
    return load_track(DEFAULT_TRACK)


def race_rules(settings: EvaluationSettings, first: Entry) -> Rules:
    return Rules(
        objects=settings,
        penalties=settings,
        grid=settings,
        start_advance=1 / settings.trials if settings.spread_starts else 0.0,
        reverse=first.manifest.reverse if settings.reverse is None else settings.reverse,
        laps=settings.trials if settings.continuous else 1,
        seed=settings.seed,
        randomise=settings.randomise,
    )


def warn_if_unprepared(settings: EvaluationSettings, entry: Entry) -> None:
    """A model that has never seen what it is about to meet will drive into it."""
    run = short(entry.found.source)
    for things, present, known, race_type in (
        ("bots", settings.bots, entry.manifest.bots, "HEAD_TO_BOT"),
        ("obstacles", settings.obstacles, entry.manifest.obstacles, "OBJECT_AVOIDANCE"),
    ):
        if present and known == 0:
            command = command_line("train", "--from", run, "--race-type", race_type, "--seconds", "120")
            log.warning(
                f"Note: {run} never trained among {things}, so expect crashes. Train one that did: {command}"
            )
