"""Who races."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from racecar_rl.console import command_line, log, short
from racecar_rl.policy.kinds import aim, checked_policy
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.race.driving import Policy
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.lookup import CAREFUL, PRETRAINED, FoundModel, find_model

_JOINERS = "\u200c\u200d"
"""They print nothing, but Persian and the Indic scripts spell names with them."""
Policies = Mapping[str, tuple[ModelMetadata, Policy]]
"""Policies that are in no file, by the names that stand for them among a race's models."""


@dataclass(frozen=True)
class Entrant:
    name: str
    colour: str
    found: FoundModel
    policy: Policy

    @property
    def manifest(self) -> Manifest:
        return self.found.checkpoint.model.manifest


def enter(settings: EvaluationSettings, index: int, others: Sequence[Entrant], given: Policies) -> Entrant:
    """The car of the model at `index`, with a name and colour that `others` do not have."""
    model = settings.models[index % len(settings.models)] if settings.models else None
    if model and model in given:
        metadata, policy = given[model]
        manifest = Manifest(metadata=metadata, network="custom", obstacles=None, bots=None)
        found = FoundModel(model, "none", Checkpoint(Model(manifest, b""), {}))
    else:
        bundled = CAREFUL if settings.obstacles or settings.bots else PRETRAINED
        found = find_model(model, settings.checkpoint, settings.model_metadata, bundled)
        policy = checked_policy(found.checkpoint.model, found.source)
        if settings.model_metadata and not found.checkpoint.model.manifest.is_custom:
            log.warning("Note: --model-metadata has no effect on %s, which has its own.", short(found.source))
    wanted = settings.names[index] if index < len(settings.names) else found.name
    wanted = "".join(letter if letter.isprintable() or letter in _JOINERS else " " for letter in wanted)
    candidates = itertools.chain([wanted], (f"{wanted}-{k}" for k in itertools.count(2)))
    name = next(name for name in candidates if all(name != other.name for other in others))
    taken = {*settings.colours, *(other.colour for other in others if not settings.leaderboard)}
    spare = next((colour for colour in CAR_RGB if colour not in taken), "Red")
    colour = settings.colours[index] if index < len(settings.colours) else spare
    if settings.goal and len(settings.models) > 1 and not found.checkpoint.model.manifest.gcg:
        log.warning("Note: --goal has no effect on %s, which is not a GCG model.", short(found.source))
    else:
        aim(policy, settings.goal, found.source)
    return Entrant(name, colour, found, policy)


def warn_if_unprepared(settings: EvaluationSettings, entry: Entrant) -> None:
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
