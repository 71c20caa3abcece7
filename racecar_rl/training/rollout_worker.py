"""A rollout worker drives the newest checkpoint, scores and traces its steps, and evaluates in between."""

from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from racecar_rl.console import log
from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.policy.kinds import training_policy
from racecar_rl.policy.model import Model
from racecar_rl.policy.runner import OnnxPolicy, Sample
from racecar_rl.race.driving import Decision, Policy, ScriptedPolicy, run_policies
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.features import critic_features
from racecar_rl.race.laps import EpisodeBuffer, Lap
from racecar_rl.race.rewards.choose import compile_if_it_pays, make_reward
from racecar_rl.race.rewards.interface import Reward, RewardError
from racecar_rl.race.rivals import grid_of, seen_by
from racecar_rl.race.status import INCIDENTS
from racecar_rl.settings.sensors import Observation
from racecar_rl.sim.interface import STEP_HZ, Simulator
from racecar_rl.state_dict import StateDict, nest, part
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.training.evaluator import Evaluator, evaluation_reward
from racecar_rl.training.interface import Update
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Stopwatch
from racecar_rl.training.opponents import Opponents
from racecar_rl.training.rollout import Rollout, sum_episodes
from racecar_rl.video.recorder import Recording

if TYPE_CHECKING:
    from racecar_rl.training.gpu_driver import GpuDriver

TRACED_CARS = 4
_SCORED_AT_ONCE = 768
"""A compiled reward file scores so many steps while the cars drive the next."""
_ROLLOUTS_PER_TURN = 16
"""A world keeps its opponents for about a lap."""
REWARD_OUTPUT, REWARD_FAILURE = "reward_output.log", "reward_failure.json"


class Delivery(NamedTuple):
    worker: int
    rollout: Rollout
    seconds: dict[str, float]
    """What the worker has spent on each activity since its last delivery."""
    state: StateDict
    """From which it, or its replacement, can drive on."""


class Task(NamedTuple):
    update: Update
    to_rank: Update | None = None
    """The stored checkpoint that the worker drove last."""
    then_rank: bool = False
    """Whether to rank `update` itself, once it is driven."""


class RolloutWorker:
    """Only worker 0 evaluates. It is a context manager: leaving it writes what is still unwritten."""

    def __init__(self, job: TrainingJob, simulator: Simulator, recorder: Recording, state: StateDict) -> None:
        self._job = job
        settings = job.settings
        self._reward = self._evaluation_reward = make_reward(settings, job.tracks, job.rules, job.worker)
        if (
            said := compile_if_it_pays(self._reward, settings, job.metadata, job.tracks, job.rules)
        ) and not job.worker:
            log.info(said)
        self._stopwatch = Stopwatch()
        self._driver: CpuDriver | GpuDriver
        if settings.device == "cpu":
            self._driver = CpuDriver(job, simulator, self._reward, self._stopwatch, state)
        else:
            from racecar_rl.training import gpu_driver  # imports PyTorch and numba-cuda

            self._driver = gpu_driver.GpuDriver(job, self._reward, self._stopwatch, state)
        metric, thin = settings.best_model_metric, settings.trace != "all"
        self._log = TrainingLog(job.run.store, job.files, job.tracks, job.episodes_per_trace, metric, thin)
        if job.worker == 0:
            self._evaluation_reward = evaluation_reward(job, self._reward)
            self._evaluator = Evaluator(job, simulator, self._evaluation_reward, self._log, recorder)
        self._is_cold = settings.device == "cuda"  # whose driving compiles none of the CPU's kernels
        self._printed = ""

    def __enter__(self) -> Self:
        return self

    def perform(self, task: Task) -> Delivery | TrainingResult | None:
        if task.to_rank:
            self.rank(task.to_rank)
        result = self.conclude(task.update) if task.update.finished else self.drive(task.update.model)
        if task.then_rank:
            self.rank(task.update)
        return result

    def drive(self, model: Model) -> Delivery:
        if self._is_cold:  # before the first delivery, so that the time counts as start-up
            self._evaluator.warm_up(model)
            self._is_cold = False
        rollout, laps = self._driver.drive(model)
        with self._stopwatch("tracing"):
            for lap in laps:
                self._log.add_episode(lap)
            self._keep_output()
        return Delivery(self._job.worker, rollout, self._stopwatch.take(), self._driver.save())

    def rank(self, update: Update) -> None:
        with self._stopwatch("evaluating"):
            self._evaluator.rank(update)

    def conclude(self, final: Update) -> TrainingResult | None:
        return None if self._job.worker else self._evaluator.conclude(final)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: object) -> None:
        for reward in {self._reward, self._evaluation_reward}:
            reward.close()
        self._log.flush()
        self._keep_output()
        if isinstance(error, RewardError) and error.params:
            self._job.run.put_json(REWARD_FAILURE, error.params)
            where = self._job.run.store.where(REWARD_FAILURE)
            raise RewardError(f"{error} Its params are in {where}.", error.params) from error

    def _keep_output(self) -> None:
        if (printed := self._reward.take_output()) and self._job.worker == 0:
            self._printed += printed
            self._job.run.store.put(REWARD_OUTPUT, self._printed.encode(errors="replace"))


class CpuDriver:
    def __init__(
        self, job: TrainingJob, simulator: Simulator, reward: Reward, stopwatch: Stopwatch, state: StateDict
    ) -> None:
        """Goes on from a saved `state`. Cars that cannot be put back where they were start new episodes."""
        self._job = job
        self._simulator = simulator
        self._reward = reward
        self._stopwatch = stopwatch
        self._scorer = ThreadPoolExecutor(1, "reward")
        self._env: RaceEnv | None = None
        self._saved_env = part("env", state)
        self._rollouts = int(state.get("segments", 0))
        self._opponents = Opponents(job, state)
        self._quota = job.quota
        cars = self._quota or job.share(job.settings.cars)
        self._worlds = min(cars, simulator.max_worlds, (self._quota and reward.max_cars) or cars)
        # Fewer worlds drive for longer, so that an update has as many steps on any simulator.
        self._steps = cars * job.settings.segment_steps // self._worlds
        traced = self._worlds if self._quota or job.settings.trace == "all" else job.share(TRACED_CARS) or 1
        self._traced = EpisodeBuffer(min(traced, self._worlds))
        self._earned = np.array(state.get("earned", np.full(self._worlds, np.nan)))

    def drive(self, model: Model) -> tuple[Rollout, list[Lap]]:
        """A rollout, and the traced episodes that ended in it."""
        policy = training_policy(model)
        assert isinstance(policy, OnnxPolicy)
        # A stream for each rollout, so that a counter is all the random state there is to save.
        random = np.random.default_rng([self._job.settings.seed, self._job.worker, self._rollouts])
        samples: list[Sample] = []

        def explore(observation: Observation) -> Decision:
            samples.append(policy.explore(observation, random))
            return samples[-1].decision

        others = self._opponents.policies(model, policy, self._rollouts // _ROLLOUTS_PER_TURN)
        taken: list[Steps] = []
        scored: list[Future[np.ndarray]] = []
        part_steps = max(_SCORED_AT_ONCE // self._worlds, 1)
        with self._stopwatch("driving"), self._simulator.running():
            env = self._ready([policy, *others])
            driving = run_policies(env, ScriptedPolicy(explore), *others)
            for _, whole in islice(driving, None if self._quota else self._steps):
                step = seen_by(env.courses, whole)
                taken.append(step)
                if self._reward.is_worth_overlapping and len(taken) % part_steps == 0:
                    scored.append(self._scorer.submit(self._reward, Steps.stack(taken[-part_steps:])))
                driven = step.rows["driven"][:, 0]
                samples[-1].inputs.update({name: x[driven] for name, x in samples[-1].inputs.items()})
        self._rollouts += 1
        with_next = Steps.stack([*taken, seen_by(env.courses, Steps(env.racers, env.objects))])
        steps = Steps(with_next.rows[:-1], with_next.objects[:-1])
        with self._stopwatch("reward"):
            early = [each.result() for each in scored]
            rest = Steps(*(array[len(early) * part_steps :] for array in steps))
            steps.rows["reward"] = np.concatenate([*early, self._reward(rest)])
        rows = steps.rows[..., 0]
        laps = self._traced.add(rows)
        if self._quota:
            laps.sort(key=lambda lap: lap.rows["episode"][0])
        ended, incident = rows["last"], np.isin(rows["status"], INCIDENTS)
        rollout = Rollout(
            checkpoint=model.manifest.checkpoint,
            inputs={name: np.concatenate([x.inputs[name] for x in samples]) for name in samples[0].inputs},
            next_inputs=policy.prepare(env.observations[0]),
            features=critic_features(env.courses, with_next),
            actions=np.stack([sample.actions for sample in samples]),
            log_probabilities=np.stack([sample.log_probabilities for sample in samples]),
            rewards=rows["reward"].copy(),
            valid=rows["driven"].copy(),
            terminated=ended & incident,
            truncated=ended & ~incident,
            progress=rows["progress"][ended],
            seconds=rows["steps"][ended] / STEP_HZ,
            returns=sum_episodes(self._earned, rows["reward"], ended),
        )
        return rollout, laps

    def save(self) -> StateDict:
        under_way = self._env.save() if self._env and not self._quota else {}
        counts = {"segments": np.array(self._rollouts), "earned": self._earned.copy()}
        return {**counts, **nest("env", under_way), **self._opponents.save()}

    def _ready(self, policies: list[Policy]) -> RaceEnv:
        job = self._job
        if self._env is None:
            cars = grid_of(job.metadata.car, policies)
            self._env = RaceEnv(self._simulator, "training", job.tracks, job.rules, self._worlds, cars)
            if not self._quota and not self._env.restore(self._saved_env):
                self._env.reset(self._rollouts * self._worlds * self._steps)  # past any played
                self._earned = np.zeros(self._worlds)
        if self._quota:
            self._env.reset(self._rollouts * self._quota, self._quota)
            self._earned = np.zeros(self._worlds)
        policies[0].attach(self._env.courses, self._env.racers[:, 0])
        return self._env
