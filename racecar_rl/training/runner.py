"""The training loop of every algorithm."""

from contextlib import ExitStack
from dataclasses import dataclass

from racecar_rl.algorithms.registry import training_of
from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.heartbeat import busy
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import Simulator
from racecar_rl.training.checkpointer import Checkpointer
from racecar_rl.training.interface import Algorithm, Collector, Ranking
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Logger, profiled
from racecar_rl.training.schedule import Schedule
from racecar_rl.training.standard_test import LearningCurve
from racecar_rl.video.recorder import Recorder, Recording


@dataclass
class Runner:
    schedule: Schedule
    algorithm: Algorithm
    collector: Collector
    checkpointer: Checkpointer
    evaluator: Ranking
    logger: Logger
    curve: LearningCurve

    def run(self) -> TrainingResult | None:
        if first := self.checkpointer.start():
            self.evaluator.rank(first)
        with self.checkpointer.saving_if_stopped(), busy("Training"):
            try:
                while remaining := self.schedule.remaining:
                    self._iterate(remaining)
            finally:
                self.collector.stop()
        self.logger.flush()
        with busy("Testing the model"):
            return self.evaluator.conclude(self.checkpointer.finish())

    def _iterate(self, remaining: float) -> None:
        rollout, tally = self.collector.collect(self.algorithm.exploration_policy())
        figures = self.algorithm.update(rollout, remaining)
        self.schedule.tick()
        self.checkpointer.remember()
        self.curve.follow(self.algorithm)
        if self.checkpointer.due():
            self.evaluator.rank(self.checkpointer.save())
        self.logger.add(tally, figures)


def train(
    job: TrainingJob, simulator: Simulator | None = None, recorder: Recording | None = None
) -> TrainingResult:
    """The algorithm's package puts a Runner together. By default, it drives and films in this process."""
    with ExitStack() as stack:
        recorder = recorder or stack.enter_context(Recorder())
        simulator = simulator or stack.enter_context(open_simulator(job.settings.simulator))
        stack.enter_context(profiled(job, "training_worker"))
        return training_of(job.settings.algorithm).train(job, simulator, recorder)
