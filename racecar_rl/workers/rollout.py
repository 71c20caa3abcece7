"""The rollout worker: drives the newest checkpoint, sends the experience, and evaluates in between."""

from collections.abc import Callable
from contextlib import closing

import numpy as np

from racecar_rl.learn.segment import Segment
from racecar_rl.policy.model import Model
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.rewards.choose import make_reward
from racecar_rl.race.rewards.interface import Reward, RewardError
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.store.run import READY
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.workers.assessment import Assessor
from racecar_rl.workers.channel import ExperienceChannel, Update
from racecar_rl.workers.driving import EpisodeBuffer, drive
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.phase import Phase
from racecar_rl.workers.recorder import Recording
from racecar_rl.workers.results import LapSummary, TrainingResult
from racecar_rl.workers.waiting import wait_for

TRACED_CARS = 4
READY_TIMEOUT = 1200.0
REWARD_OUTPUT, REWARD_FAILURE = "reward_output.log", "reward_failure.json"


def roll_out(
    job: TrainingJob,
    simulator: Simulator,
    trainer: ExperienceChannel,
    recorder: Recording,
    announce: Callable[[Phase], None] = lambda phase: None,
) -> TrainingResult:
    announce(Phase.WAITING)
    wait_for("the trainer to be ready", lambda: job.run.has(READY) and job.run.checkpoints(), READY_TIMEOUT)
    name = job.run.choose("last")
    update = Update(job.run.load(name).model, name)

    with (
        closing(make_reward(job.settings, job.tracks, job.rules)) as reward,
        _Driver(job, simulator, reward) as driver,
    ):
        assessor = Assessor(job, simulator, reward, driver.log, recorder)
        while not update.finished:
            announce(Phase.TRAINING)
            trainer.send(driver.drive(update.model))
            if update.stored_as:
                announce(Phase.EVALUATING)
                assessor.assess(update)
            announce(Phase.WAITING)
            update = trainer.receive()
        announce(Phase.EVALUATING)
        assessor.assess(update)

    best, laps = assessor.best
    video = assessor.film(best.model)[0] if job.settings.final_video else None
    recorder.wait()
    announce(Phase.IDLE)
    return TrainingResult(
        run=job.run.store.location,
        race_type=job.settings.race_type,
        seconds=update.seconds,
        steps=update.model.manifest.steps,
        checkpoint=best.stored_as,
        evaluation=LapSummary.of(laps),
        video=video,
    )


class _Driver:
    """The training worlds, and the record of what happens in them."""

    def __init__(self, job: TrainingJob, simulator: Simulator, reward: Reward) -> None:
        self._job, self._simulator, self._reward, settings = job, simulator, reward, job.settings
        self._random = np.random.default_rng([settings.seed, 1])
        self._env: RaceEnv | None = None
        self._quota, self._episodes, self._printed = settings.episodes_per_iteration, 0, ""
        self._worlds = min(self._quota or settings.cars, simulator.max_worlds)
        everything = self._quota or settings.trace == "all"
        self._traced = EpisodeBuffer(self._worlds if everything else min(self._worlds, TRACED_CARS))
        per_trace, thin = settings.episodes_per_trace, settings.trace != "all"
        self.log = TrainingLog(job.run.store, job.tracks, per_trace, settings.best_model_metric, thin)

    def __enter__(self) -> "_Driver":
        return self

    def drive(self, model: Model) -> Segment:
        job, quota, policy = self._job, self._quota, OnnxPolicy(model, shortcut=True)
        starting = self._env is None
        if self._env is None:
            car = CarSpec(job.metadata.version, policy.sensors)
            self._env = RaceEnv(self._simulator, "training", job.tracks, job.rules, self._worlds, [car])
        with self._simulator.running():
            if quota:
                self._env.reset(self._episodes, quota)
                self._episodes += quota
            elif starting:
                self._env.reset()
            length = None if quota else job.settings.segment_steps
            segment, rows = drive(self._env, policy, self._reward, self._random, length)
        laps = self._traced.add(rows)
        for lap in sorted(laps, key=lambda lap: lap.rows["episode"][0]) if quota else laps:
            self.log.add_episode(lap)
        self._keep_output()
        return segment

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: object) -> None:
        self.log.flush()
        self._keep_output()
        if isinstance(error, RewardError) and error.params:
            self._job.run.put_json(REWARD_FAILURE, error.params)
            raise RewardError(
                f"{error} Its params are in {self._job.run.store.where(REWARD_FAILURE)}.", error.params
            ) from error

    def _keep_output(self) -> None:
        if printed := self._reward.take_output():
            self._printed += printed
            self._job.run.store.put(REWARD_OUTPUT, self._printed.encode(errors="replace"))
