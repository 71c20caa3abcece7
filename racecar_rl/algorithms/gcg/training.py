"""A GCG run from start to end."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from racecar_rl.algorithms.gcg.algorithm import GcgAlgorithm, design_of, inherited
from racecar_rl.algorithms.gcg.cars import SimulatedCars, laps_of
from racecar_rl.algorithms.gcg.collectors import COLLECTORS, OfflineCollector
from racecar_rl.algorithms.gcg.labeller import Labeller
from racecar_rl.algorithms.gcg.schedule import GcgSchedule
from racecar_rl.console import command_line, log, short
from racecar_rl.errors import InputError
from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.policy.gcg.policy import Gcg
from racecar_rl.policy.kinds import checked_policy
from racecar_rl.policy.model import Model
from racecar_rl.race.env import RaceEnv
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.store.access import open_store
from racecar_rl.store.checkpoint import Checkpoint, encode
from racecar_rl.store.lookup import FoundModel
from racecar_rl.store.rollouts import Episode, Rollouts
from racecar_rl.training.checkpointer import Checkpointer
from racecar_rl.training.evaluator import FinalEvaluator
from racecar_rl.training.interface import Update
from racecar_rl.training.job import UNSEEN, TrainingJob
from racecar_rl.training.logger import Logger
from racecar_rl.training.runner import Runner
from racecar_rl.training.standard_test import LearningCurve
from racecar_rl.video.recorder import Recording

INFERENCE = "model/inference.ckpt"


def check_inputs(settings: TrainingSettings, metadata: ModelMetadata) -> None:
    labeller = Labeller(settings.cues)
    if settings.out and Path(settings.out).resolve() in (Path(name).resolve() for name in settings.rollouts):
        raise InputError(f"{settings.out} holds the rollouts to learn from. Choose another --out.")
    for store in map(open_store, settings.rollouts):
        if not (episodes := next(Rollouts(store).news(), None)):
            raise InputError(f"{store.location} holds no rollouts. `racecar rollouts record` makes some.")
        labeller.complete(episodes[0])


def check_parent(settings: TrainingSettings, metadata: ModelMetadata, parent: FoundModel) -> None:
    if parent.checkpoint.model.manifest.kind != "gcg":
        record = command_line("rollouts", "record", short(parent.source), "--out", "FOLDER")
        raise InputError(f"{parent.source} is not a GCG model. Give --rollouts FOLDER after: {record}")
    checked_policy(parent.checkpoint.model, parent.source)
    design = design_of(settings, metadata.actions, Labeller(settings.cues))
    inherited(settings, design, parent.checkpoint.model, parent.source)


def train(job: TrainingJob, simulator: Simulator, recorder: Recording) -> TrainingResult | None:
    settings, where = job.settings, short(job.run.store.location)
    log.info("Training GCG (%s) into %s", settings.preset, where)
    if settings.collect == "apart":
        log.info("Drive for it: %s", command_line("rollouts", "drive", where))
    schedule = GcgSchedule.of(job)
    logger = Logger(job.run.store, schedule, lambda: schedule.crossed(settings.log_every))
    with closing(GcgAlgorithm(job, schedule, logger)) as algorithm:
        evaluator = GcgEvaluator(job, simulator, recorder, algorithm, logger)
        collector = COLLECTORS[settings.collect](job, schedule, algorithm.replays, logger, evaluator.traces)
        evaluator.collector = collector
        collector.start(simulator)
        checkpointer = GcgCheckpointer(job, schedule, algorithm, logger, evaluator)
        schedule.tick()
        curve = LearningCurve(job, schedule)
        return Runner(schedule, algorithm, collector, checkpointer, evaluator, logger, curve).run()


class GcgEvaluator(FinalEvaluator):
    """Every `evaluate_every` steps, it judges the held-out driving, and may drive some more of it."""

    collector: OfflineCollector

    def __init__(
        self,
        job: TrainingJob,
        simulator: Simulator,
        recorder: Recording,
        algorithm: GcgAlgorithm,
        logger: Logger,
    ) -> None:
        super().__init__(job, simulator, "progress", recorder)
        self._algorithm = algorithm
        self._logger = logger
        self._is_owed = False

    def due(self, schedule: GcgSchedule) -> bool:
        """It waits for the end of an episode."""
        self._is_owed |= schedule.crossed(self._job.settings.evaluate_every)
        self._may_drive = self._job.settings.collect == "here" and schedule.updates > 0
        return self._is_owed and self.collector.between_episodes

    def rank(self, update: Update) -> None:
        super().rank(update)
        if not (self._is_owed and self.collector.between_episodes):
            return
        self._is_owed = False
        with self._logger.stopwatch("evaluating"):
            if self._may_drive and (count := self._job.settings.evaluation_episodes):
                episodes = partial(self._episodes, first=update.model.manifest.checkpoint * count)
                self.collector.keep(driven := episodes(update.model), "evaluation")
                new = self._candidate(update.stored_as, update.model)
                self._rank(replace(new, trials=lambda model: laps_of(episodes(model)), laps=laps_of(driven)))
                self._simulator.unpause()  # a long test leaves it paused
            self._logger.record(self._algorithm.held_out_losses(), "eval_")

    def _episodes(self, model: Model, first: int) -> list[Episode]:
        """Without noise, in worlds of their own."""
        job, count, policy = self._job, self._job.settings.evaluation_episodes, Gcg.of(model, pooled=True)
        rules = replace(job.rules, seed=job.rules.seed + UNSEEN, jitter=True)
        worlds, car = min(count, self._simulator.max_worlds), CarSpec(job.metadata.car, policy.sensors)
        env = RaceEnv(self._simulator, "evaluation", job.tracks, rules, worlds, [car])
        env.reset(first, count)
        cars, episodes = SimulatedCars(env), list[Episode]()
        while env.playing:
            episodes += cars.step(policy)
        return episodes


class GcgCheckpointer(Checkpointer):
    _schedule: GcgSchedule

    def __init__(
        self,
        job: TrainingJob,
        schedule: GcgSchedule,
        algorithm: GcgAlgorithm,
        logger: Logger,
        evaluator: GcgEvaluator,
    ) -> None:
        super().__init__(job, schedule, algorithm, logger)
        self._evaluator = evaluator
        self._stored: dict[tuple[int, int], Update] = {}

    def due(self) -> bool:
        schedule = self._schedule
        is_awaited = schedule.earned is not None and schedule.owed <= 0 < schedule.updates  # by the driver
        return self._evaluator.due(schedule) or schedule.crossed(self._job.settings.save_every) or is_awaited

    def save(self) -> Update:
        """Rollouts first, so that a checkpoint's driving is there to resume with, or is on its way."""
        self._evaluator.collector.unsaved.save()
        if (now := (self._schedule.steps, self._schedule.updates)) not in self._stored:
            self._stored = {now: super().save()}
            self._job.run.store.put(INFERENCE, encode(Checkpoint(self._stored[now].model, {})))
        return self._stored[now]

    def _saves_at_start(self) -> bool:
        """Or --resume would start afresh, and clear what a driver has delivered."""
        return self._job.settings.collect == "apart" and not self._job.resumed
