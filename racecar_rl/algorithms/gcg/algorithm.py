"""GCG as the Runner sees it, and the model that a run's settings ask for."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from racecar_rl.algorithms.gcg.labeller import Labeller
from racecar_rl.algorithms.gcg.learner import GcgLearner
from racecar_rl.algorithms.gcg.producers import BatchProducers
from racecar_rl.algorithms.gcg.replay_buffer import Replays
from racecar_rl.algorithms.gcg.schedule import GcgSchedule
from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import NetworkKind
from racecar_rl.policy.gcg.design import PRESET_CUES, Design
from racecar_rl.policy.gcg.network import graph_of, weight_shapes
from racecar_rl.policy.gcg.policy import Gcg
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.planner import Search
from racecar_rl.settings.actions import ActionSpace, ContinuousActions
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.state_dict import StateDict, nest, part
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.training.interface import Algorithm
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Logger

SPEED_WEIGHT = 0.1
HELD_OUT_WINDOWS = 256
LANE_GOALS = (-0.25, 0.25)
"""The range, in metres, of a lane goal that is an input."""


class GcgAlgorithm(Algorithm):
    """Its collector fills the replays, and gives it the number of updates that are due."""

    def __init__(self, job: TrainingJob, schedule: GcgSchedule, logger: Logger) -> None:
        self._settings = settings = job.settings
        self._schedule = schedule
        self._stopwatch = logger.stopwatch
        labeller = Labeller(settings.cues)
        resumed = job.resumed
        self._manifest = resumed.model.manifest if resumed else manifest_of(settings, job.metadata, labeller)
        design = self._manifest.gcg
        assert design
        self.replays = Replays(settings, job.run.store, labeller, design)
        self.replays.preload()
        schedule.updates = int(resumed.state["updates"]) if resumed else 0
        self._learner = GcgLearner(design, job.metadata.actions, settings, schedule.updates)
        if resumed:
            self._learner.restore(weights_of(resumed.model.graph), part("learner", resumed.state))
        elif job.parent:
            self._learner.restore(inherited(settings, design, job.parent.model, "--from"), {})
        self._policy = Gcg(self._manifest, self._learner.weights, pooled=True)
        self._record = logger.record
        self._is_reset_due = False
        self._whiten_every = settings.whiten_every if design.readings else 0
        self._is_whitening_due = True
        threads = settings.batch_producers
        self._producers = BatchProducers(self._learner, self.replays.training, threads) if threads else None

    def close(self) -> None:
        if self._producers:
            self._producers.close()

    def exploration_policy(self) -> Gcg:
        """It follows the learner's weights as they change."""
        return self._policy

    def update(self, rollout: int, remaining: float) -> Mapping[str, float]:
        settings, schedule, replay = self._settings, self._schedule, self.replays.training
        if self._is_reset_due:  # after the turn's checkpoint, so that a driver has the old weights meanwhile
            self._learner.reset()
        self._is_whitening_due |= self._is_reset_due or schedule.crossed(self._whiten_every)
        for _ in range(rollout):
            if replay.can_sample and schedule.updates != settings.max_updates:
                self._learn()
        if schedule.now > settings.target_after and schedule.crossed(settings.target_every):
            self._learner.copy_target()
        self._is_reset_due = schedule.crossed(settings.reset_every) and schedule.remaining > 0
        return {}

    def _learn(self) -> None:
        learner, replay, remaining = self._learner, self.replays.training, self._schedule.remaining
        with self._stopwatch("batching"):
            if self._whiten_every and self._is_whitening_due:
                learner.whiten(replay)
                self._is_whitening_due = False
            batch = self._producers.take(remaining) if self._producers else learner.batch(replay, remaining)
        with self._stopwatch("learning"):
            figures, priorities = learner.update(batch, remaining)
            if self._settings.sampling == "prioritised":
                replay.prioritise(batch.starts, priorities)
        self._record(figures)
        self._schedule.updates += 1

    def checkpoint(self) -> Checkpoint:
        state = nest("learner", self._learner.save()) | {"updates": np.array(self._schedule.updates)}
        return Checkpoint(Model(self._manifest, graph_of(self._learner.weights)), state)

    def held_out_losses(self) -> Mapping[str, float]:
        replay = self.replays.evaluation
        if not replay.can_sample:
            return {}
        return self._learner.judge(self._learner.batch(replay, held_out=HELD_OUT_WINDOWS))


def design_of(settings: TrainingSettings, actions: ActionSpace, labeller: Labeller) -> Design:
    assert isinstance(actions, ContinuousActions)
    ranges = {"lane": LANE_GOALS, "speed": (actions.low[1], actions.high[1])}
    return Design(
        cues=PRESET_CUES[settings.preset] | labeller.cues,
        frames=settings.frames,
        convolutional=settings.network == "convolutional",
        cell=settings.cell,
        horizon=settings.horizon,
        weighting=settings.horizon_weights,
        discount=settings.discount_factor,
        speed_weight=SPEED_WEIGHT if settings.preset == "collision" else 0.0,
        readings=tuple(sorted(set(settings.readings))),
        goal_inputs={name: ranges[name] for name in sorted(settings.goal_inputs)},
    )


def manifest_of(settings: TrainingSettings, metadata: ModelMetadata, labeller: Labeller) -> Manifest:
    search = Search(
        method=settings.planner,
        horizon=settings.horizon,
        knots=settings.knots,
        between="interpolate",
        candidates=settings.candidates,
        rounds=settings.rounds,
        elite_share=0.125,
        start="gaussian" if settings.horizon > 1 else "uniform",  # one action leaves no plan to go on with
        covariance="full",
        choice="best",
    )
    return Manifest(
        kind="gcg",
        metadata=metadata,
        network=cast(NetworkKind, settings.network),
        obstacles=None if settings.rollouts else settings.obstacles,
        bots=None if settings.rollouts else settings.bots,
        reverse=settings.reverse,
        search=search,
        gcg=design_of(settings, metadata.actions, labeller),
    )


def inherited(settings: TrainingSettings, design: Design, parent: Model, source: str) -> StateDict:
    """The weights that `--from` takes. A cue that the parent lacks starts afresh."""
    shapes, prefix = weight_shapes(design), "encoder." if settings.parent_part == "encoder" else ""
    theirs = weights_of(parent.graph)
    wanted = [n for n in shapes if n.startswith(prefix) and (n in theirs or not n.startswith("head."))]
    old = parent.manifest.gcg
    if not old or (old.readings, list(old.goal_inputs)) != (design.readings, list(design.goal_inputs)):
        raise InputError(f"{source} has other inputs. Keep its --readings and --goal-inputs.")
    if any(name not in theirs or theirs[name].shape != shapes[name] for name in wanted):
        raise InputError(
            f"{source} cannot be continued with these settings. Keep its --network, --frames and --cell, "
            "and either its --preset and --horizon or only --parent-part encoder."
        )
    return {name: theirs[name] for name in wanted}
