"""Drives an exploring policy in a worker's training worlds, and turns its steps into experience."""

import numpy as np

from racecar_rl.learn.segment import Segment, sum_episodes
from racecar_rl.policy.interface import side_by_side
from racecar_rl.policy.model import Model
from racecar_rl.policy.runner import OnnxPolicy, Sample
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.features import critic_features
from racecar_rl.race.laps import EpisodeBuffer, Lap
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.status import INCIDENTS
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Simulator
from racecar_rl.sim.saved import Saved, nest, part
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.timing import Stopwatch

TRACED_CARS = 4


class Driver:
    def __init__(
        self, job: TrainingJob, simulator: Simulator, reward: Reward, stopwatch: Stopwatch, state: Saved
    ) -> None:
        """Goes on from a saved `state`. Cars that cannot be put back where they were start new episodes."""
        self._job, self._simulator, self._reward, self._stopwatch = job, simulator, reward, stopwatch
        self._env: RaceEnv | None = None
        self._segments, self._saved_env = int(state.get("segments", 0)), part("env", state)
        settings, self._quota = job.settings, job.quota
        cars = self._quota or job.share(settings.cars)
        self._worlds = min(cars, simulator.max_worlds, (self._quota and reward.max_cars) or cars)
        # Fewer worlds drive for longer, so that an update has as many steps on any simulator.
        self._steps = cars * settings.segment_steps // self._worlds
        traced = self._worlds if self._quota or settings.trace == "all" else job.share(TRACED_CARS) or 1
        self._traced = EpisodeBuffer(min(traced, self._worlds))
        self._earned = np.array(state.get("earned", np.full(self._worlds, np.nan)))

    def drive(self, model: Model) -> tuple[Segment, list[Lap]]:
        """A segment, and the traced episodes that ended in it."""
        settings, policy = self._job.settings, OnnxPolicy(model, shortcut=True)
        # A stream for each segment, so that a counter is all the random state there is to save.
        random = np.random.default_rng([settings.seed, self._job.worker, self._segments])
        samples: list[Sample] = []
        taken: list[Steps] = []
        with self._stopwatch("driving"), self._simulator.running():
            env = self._ready(policy)
            while env.playing if self._quota else len(taken) < self._steps:
                sample = policy.explore(env.observations[0], random)
                taken.append(env.step(*side_by_side([sample.decision])))
                driven = taken[-1].rows["driven"][:, 0]
                samples.append(sample._replace(inputs={name: x[driven] for name, x in sample.inputs.items()}))
        self._segments += 1

        with_next = Steps.stack([*taken, Steps(env.racers, env.objects)])
        steps = Steps(with_next.rows[:-1], with_next.objects[:-1])
        with self._stopwatch("reward"):
            steps.rows["reward"] = self._reward(steps)
        rows = steps.rows[..., 0]
        laps, returns = self._traced.add(rows), sum_episodes(self._earned, rows["reward"], rows["last"])
        if self._quota:
            laps.sort(key=lambda lap: lap.rows["episode"][0])
        return _segment(env, policy, samples, with_next, returns), laps

    def save(self) -> Saved:
        under_way = self._env.save() if self._env and not self._quota else {}
        return {"segments": np.array(self._segments), "earned": self._earned.copy()} | nest("env", under_way)

    def _ready(self, policy: OnnxPolicy) -> RaceEnv:
        job = self._job
        if self._env is None:
            car = CarSpec(job.metadata.car, policy.sensors)
            self._env = RaceEnv(self._simulator, "training", job.tracks, job.rules, self._worlds, [car])
            if not self._quota and not self._env.restore(self._saved_env):
                self._env.reset(self._segments * self._worlds * self._steps)  # past any played
                self._earned = np.zeros(self._worlds)
        if self._quota:
            self._env.reset(self._segments * self._quota, self._quota)
            self._earned = np.zeros(self._worlds)
        return self._env


def _segment(
    env: RaceEnv, policy: OnnxPolicy, samples: list[Sample], with_next: Steps, returns: np.ndarray
) -> Segment:
    rows = with_next.rows[:-1, :, 0]
    ended, incident = rows["last"], np.isin(rows["status"], INCIDENTS)
    return Segment(
        checkpoint=policy.manifest.checkpoint,
        inputs={
            name: np.concatenate([sample.inputs[name] for sample in samples]) for name in samples[0].inputs
        },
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
        returns=returns,
    )
