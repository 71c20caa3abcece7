"""A model-based run from start to end."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from racecar_rl.algorithms.dagger import DEVIATION, Lesson, distil
from racecar_rl.algorithms.model_based.asynchronous import AllAtOnce
from racecar_rl.algorithms.model_based.coordinator import DATA, MODEL, POLICY, Coordinator, WorkerId
from racecar_rl.algorithms.model_based.data_worker import DataWorker
from racecar_rl.algorithms.model_based.learning_workers import ModelWorker, PolicyWorker
from racecar_rl.algorithms.model_based.messages import Origin, manifest_of
from racecar_rl.console import log, short
from racecar_rl.errors import InputError
from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.kinds import checked_policy
from racecar_rl.policy.model import Manifest
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.interface import STEP_HZ, Simulator
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.lookup import FoundModel
from racecar_rl.training.checkpointer import Checkpointer
from racecar_rl.training.evaluator import FinalEvaluator
from racecar_rl.training.interface import Update
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Logger
from racecar_rl.training.runner import Runner
from racecar_rl.training.schedule import Schedule, Tally
from racecar_rl.training.standard_test import LearningCurve
from racecar_rl.video.recorder import Recording

WINDOW = 200
"""The steps over which these learners can be expected to improve visibly."""


def check_inputs(settings: TrainingSettings, metadata: ModelMetadata) -> None:
    """These learners read no file of their own."""


def check_parent(settings: TrainingSettings, metadata: ModelMetadata, parent: FoundModel) -> None:
    checked_policy(parent.checkpoint.model, parent.source)
    if not (graph := Origin.saved_in(parent.checkpoint.state).ensemble):
        raise InputError(
            f"{parent.source} cannot be continued by {settings.algorithm}: it has no dynamics ensemble."
        )
    biases = [
        x.shape for name, x in weights_of(graph).items() if name[0].isdecimal() and name.endswith("bias")
    ]
    members, layers = biases[0][0], tuple(shape[-1] for shape in biases[:-1])
    if (members, layers) != (settings.members, settings.model_layers):
        raise InputError(
            f"{parent.source} cannot be continued with these settings. "
            f"Keep its --members ({members}) and --model-layers ({', '.join(map(str, layers))})."
        )


def train(job: TrainingJob, simulator: Simulator, recorder: Recording) -> TrainingResult | None:
    name, where = job.settings.algorithm.upper(), short(job.run.store.location)
    log.info("Training %s on %s, from the car's state, into %s", name, job.track_names, where)
    schedule = Schedule.of(job, WINDOW)
    logger = Logger(job.run.store, schedule, due=lambda: True)
    evaluator = FinalEvaluator(job, simulator, manifest_of(job).state.reward, recorder)
    kind = AllAtOnce if job.settings.sync == "async" else TakingTurns
    coordinator = kind(job, schedule, simulator, logger, evaluator.traces)
    checkpointer = SnapshotCheckpointer(job, schedule, coordinator, logger, simulator)
    curve = LearningCurve(job, schedule)
    return Runner(schedule, coordinator, coordinator, checkpointer, evaluator, logger, curve).run()


class TakingTurns(Coordinator):
    """In one process: collect, fit until every member stops, then improve the policy."""

    @property
    def _warm_up_batch(self) -> int:
        return self._job.settings.warm_up_steps

    @cached_property
    def _team(self) -> dict[WorkerId, Any]:
        job, origin = self._job, self._origin
        team: dict[WorkerId, Any] = {
            DATA: DataWorker(job, origin, self._simulator),
            MODEL: ModelWorker(job, origin),
        }
        if not self.plans:
            team[POLICY] = PolicyWorker(job, origin)
            if not self._driven:
                self.policies.push(team[POLICY].policy())
        self._schedule.tick()
        return team

    def collect(self, policy: object) -> tuple[None, Tally]:
        if self._driven and not self.collections:  # a resumed run first learns from its stored steps
            self.update(None, self._schedule.remaining)
        return None, self._step(DATA)

    def update(self, rollout: None, remaining: float) -> Mapping[str, float]:
        while self.has_work(MODEL):
            self._step(MODEL)
        updates = self._job.settings.updates
        count = round(np.interp(self._schedule.remaining, (0, 1), (updates[-1], updates[0])))
        for left in reversed(range(0 if self.plans else count)):
            self._step(POLICY, push=not left)
        return self._figures

    def _step(self, worker: WorkerId, push: bool = False) -> Tally:
        team = self._team  # built before the turn's clock starts
        return self.end(worker, self.begin(worker, push).take(team[worker]))


class SnapshotCheckpointer(Checkpointer):
    _algorithm: Coordinator

    def __init__(
        self,
        job: TrainingJob,
        schedule: Schedule,
        algorithm: Coordinator,
        logger: Logger,
        simulator: Simulator,
    ) -> None:
        super().__init__(job, schedule, algorithm, logger)
        self._simulator = simulator

    def due(self) -> bool:
        gap = self._job.settings.snapshot_gap
        return gap > 0 and (self._algorithm.collections - 1) % gap == 0 and self._schedule.remaining > 0

    def _save_final(self) -> Update:
        """With `distill`, a further checkpoint drives with the camera, and can be resumed like this one."""
        job, settings, steps = self._job, self._job.settings, self._schedule.steps
        log.info(f"Learned from {steps:,} real steps, or {steps / STEP_HZ:.0f} s of driving.")
        final = self.save()
        if not settings.distill:
            return final
        student = Manifest.model_validate(
            {
                "metadata": job.metadata,
                "network": settings.network,
                "deviation": DEVIATION,
                "reverse": settings.reverse,
            }
        )
        rules = replace(job.rules, max_steps=settings.episode_steps)
        lesson = Lesson(student, job.tracks, rules, settings.distill_steps)
        checkpoint = cast(Checkpoint, self._algorithm.checkpoint())
        return self._put(checkpoint._replace(model=distil(final.model, lesson, self._simulator).model))
