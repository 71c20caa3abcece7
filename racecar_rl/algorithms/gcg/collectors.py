"""The three ways in which GCG comes by its driving: `--collect here`, `apart` and `never`."""

import math
import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from racecar_rl.algorithms.gcg.action_noise import NoisyPolicy
from racecar_rl.algorithms.gcg.cars import SimulatedCars, laps_of
from racecar_rl.algorithms.gcg.replay_buffer import Replays, UnsavedEpisodes
from racecar_rl.algorithms.gcg.schedule import GcgSchedule, updates_by
from racecar_rl.console import wait_for
from racecar_rl.policy.gcg.policy import Gcg
from racecar_rl.race.env import RaceEnv
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.store.rollouts import Episode, Purpose
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.training.interface import Collector
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Logger
from racecar_rl.training.schedule import Tally

POLL_SECONDS = 1.0


class OfflineCollector(Collector):
    """Each turn is one update, which counts as a step."""

    between_episodes = True

    def __init__(
        self, job: TrainingJob, schedule: GcgSchedule, replays: Replays, logger: Logger, traces: TrainingLog
    ) -> None:
        self._job = job
        self._schedule = schedule
        self._replays = replays
        self._logger = logger
        self._traces = traces
        self.unsaved = UnsavedEpisodes(job.run.store, job.settings)
        self._decision_seconds = deque[float]()
        schedule.now = schedule.updates
        logger.gauges = self._gauges

    def start(self, simulator: Simulator) -> None:
        """Before the run's clock does."""

    def collect(self, policy: Gcg) -> tuple[int, Tally]:
        self._schedule.advance(1)
        self._schedule.count(Tally(1))
        return 1, Tally(1)

    def keep(self, episodes: list[Episode], purpose: Purpose, steps: int = 0) -> Tally:
        """Learn from episodes that this process drove, or be judged on them, and store them."""
        self.unsaved.episodes[purpose] += self._replays.add(purpose, episodes)
        return self._log(episodes, purpose, steps)

    def _log(self, episodes: Sequence[Episode], purpose: Purpose, steps: int = 0) -> Tally:
        laps = laps_of(episodes)
        for lap in laps:
            figures = {"step_reward": lap.reward / lap.steps, "final_reward": lap.rows["reward"][-1]}
            if purpose == "evaluation":
                figures |= {"mean_progress": lap.progress, "laps_completed": 100 * lap.complete}
                figures |= {"episode_reward": lap.reward, "episode_steps": lap.steps}
            self._logger.record(figures, "eval_" * (purpose == "evaluation"))
        with self._logger.stopwatch("tracing"):
            if purpose == "evaluation":
                if laps:
                    self._traces.add_evaluation(laps)
                return Tally()
            for lap in laps:
                self._traces.add_episode(lap)
        self._schedule.count(tally := Tally.of_laps(steps, laps))
        self._schedule.episodes += len(episodes) - len(laps)  # each used up an episode's number
        return tally

    def _gauges(self) -> dict[str, float]:
        slowest = float(np.percentile(self._decision_seconds or [math.nan], 99))
        self._decision_seconds.clear()
        return {
            "updates": self._schedule.updates,
            "pool_steps": len(self._replays.training),
            "eval_pool_steps": len(self._replays.evaluation),
            "decision_p99_seconds": slowest,
        }

    def stop(self) -> None:
        self._traces.flush()
        self.unsaved.close()


class OnlineCollector(OfflineCollector):
    """Each turn is one step of each car."""

    def start(self, simulator: Simulator) -> None:
        job, schedule = self._job, self._schedule
        self._replays.fetch()
        schedule.now = schedule.steps
        random = np.random.default_rng([job.settings.seed, 1, schedule.steps])
        self._noisy = NoisyPolicy(None, job.metadata.actions, random)
        self._decision_seconds = self._noisy.decision_seconds
        worlds = min(job.settings.cars, simulator.max_worlds)
        car = CarSpec(job.metadata.car, self._noisy.sensors)
        env = RaceEnv(simulator, "training", job.tracks, job.rules, worlds, [car])
        simulator.unpause()
        env.reset(schedule.episodes)
        self._cars = SimulatedCars(env)

    def collect(self, policy: Gcg) -> tuple[int, Tally]:
        schedule, settings, episodes = self._schedule, self._job.settings, []
        if schedule.steps >= settings.drive_after:
            with self._logger.stopwatch("driving"):
                self._noisy.policy = policy
                self._noisy.follow(settings, schedule.steps)
                episodes = self._cars.step(self._noisy)
            self.between_episodes = bool(episodes)
        schedule.advance(steps := len(self._cars.tapes))
        tally = self.keep(episodes, "training", steps)
        return updates_by(schedule.now, settings) - updates_by(schedule.before, settings), tally

    def stop(self) -> None:
        self.keep(self._cars.cut(), "training")
        super().stop()


class FileCollector(OfflineCollector):
    """Reads what a driver elsewhere writes into the run. Each turn is an update that its steps paid for."""

    def start(self, simulator: Simulator) -> None:
        episodes = self._replays.fetch()["training"]
        self._preloaded = self._replays.training.end - sum(episode.steps for episode in episodes)
        self._count(episodes[self._schedule.episodes :])

    def collect(self, policy: Gcg) -> tuple[int, Tally]:
        schedule, job = self._schedule, self._job
        if schedule.owed <= 0 or time.monotonic() - self._polled >= POLL_SECONDS:
            what = f"a driver to write rollouts into {job.run.store.location}"
            wait_for(what, self._poll, job.settings.worker_timeout, POLL_SECONDS)
        schedule.advance(updates := int(schedule.owed > 0))
        return updates, Tally()

    def _poll(self) -> bool:
        news = self._replays.fetch()
        self._count(news["training"])
        self._log(news["evaluation"], "evaluation")
        return self._schedule.owed > 0 or not self._schedule.remaining

    def _count(self, episodes: Sequence[Episode]) -> None:
        self._logger.count(self._log(episodes, "training"))
        self._schedule.steps = self._replays.training.end - self._preloaded
        self._schedule.earned = updates_by(self._replays.training.end, self._job.settings)
        self._polled = time.monotonic()


COLLECTORS = {"here": OnlineCollector, "apart": FileCollector, "never": OfflineCollector}
