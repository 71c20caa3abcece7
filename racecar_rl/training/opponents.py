"""Who drives the other cars while one trains: given models, the learner itself, and its earlier selves."""

import numpy as np

from racecar_rl.policy.kinds import policy_of, training_policy
from racecar_rl.policy.model import Model
from racecar_rl.race.driving import Policy
from racecar_rl.race.rivals import SharedWorlds
from racecar_rl.settings.objects import POOL, RACERS, SELF
from racecar_rl.state_dict import StateDict, nest, part
from racecar_rl.store.checkpoint import Checkpoint, decode, encode
from racecar_rl.store.lookup import PRETRAINED, find_model
from racecar_rl.training.job import TrainingJob

POOL_SIZE, POOL_GROWTH, POOL_GAP = 5, 2, 20_000
"""The learner joins the pool each time its steps have doubled. So the pool has slow cars to pass, too."""


def yardsticks(job: TrainingJob) -> list[Policy]:
    """A policy for each other car in a test. They never change, so that checkpoints can be compared."""
    if not (seats := RACERS.get(job.settings.race_type, 1) - 1):
        return []
    models = job.opponents or [find_model(PRETRAINED, "best").checkpoint.model]
    return [SharedWorlds(_turned([policy_of(each, True) for each in models], seat)) for seat in range(seats)]


class Opponents:
    def __init__(self, job: TrainingJob, state: StateDict) -> None:
        self._kinds = job.settings.opponent
        self._seats = RACERS.get(job.settings.race_type, 1) - 1
        self._given = [[policy_of(each, True) for each in job.opponents] for _ in range(self._seats)]
        self._pool: list[tuple[np.ndarray, Model, Policy]] = []
        for _, data in sorted(part("pool", state).items()):
            self._remember(decode(data.tobytes(), "The pool of opponents").model)

    def policies(self, learner: Model, newest: Policy, turn: int) -> list[Policy]:
        """One for each other car. Each kind of opponent has an equal share of the worlds.

        A change of `turn` deals the worlds out anew.
        """
        if not self._seats:
            return []
        due = max(POOL_GROWTH * self._pool[-1][1].manifest.steps, POOL_GAP) if self._pool else 0
        if POOL in self._kinds and learner.manifest.steps >= due:
            self._remember(learner)
        earlier, seats = [policy for *_, policy in self._pool], list[Policy]()
        for seat, given in enumerate(self._given):
            kinds = [*given, *[newest] * (SELF in self._kinds)]
            kinds += [SharedWorlds(_turned(earlier, seat + turn))] if earlier else []
            seats.append(SharedWorlds(_turned(kinds, seat + turn)))
        return seats

    def save(self) -> StateDict:
        return nest("pool", {str(number): data for number, (data, *_) in enumerate(self._pool)})

    def _remember(self, model: Model) -> None:
        data = np.frombuffer(encode(Checkpoint(model, {})), np.uint8)
        self._pool = [*self._pool[1 - POOL_SIZE :], (data, model, training_policy(model))]


def _turned(policies: list[Policy], by: int) -> list[Policy]:
    return [policies[(k + by) % len(policies)] for k in range(len(policies))]
