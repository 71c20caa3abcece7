"""The three ways in which a GCG trainer comes by its driving: `--collect here`, `apart` and `never`."""

import time
from dataclasses import replace

import numpy as np

from racecar_rl.learn.gcg.loop import run_turns, updates_by
from racecar_rl.policy.gcg.policy import Gcg
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Simulator
from racecar_rl.store.ranking import Ranking
from racecar_rl.store.rollouts import Episode, Purpose
from racecar_rl.workers.gcg.cars import SimulatedCars
from racecar_rl.workers.gcg.exploring import Explorer
from racecar_rl.workers.gcg.trainer import Trainer
from racecar_rl.workers.job import UNSEEN, TrainingJob
from racecar_rl.workers.waiting import wait_for

POLL_SECONDS = 1.0


class Online(Trainer):
    """Drives, in a simulator that must be running."""

    def __init__(self, job: TrainingJob, simulator: Simulator) -> None:
        super().__init__(job)
        self.pools.fetch()
        settings, schedule, self._simulator = job.settings, self.journal.schedule, simulator
        random = np.random.default_rng([settings.seed, 1, schedule.steps])
        self._explorer = Explorer(self._policy(), job.metadata.actions, random)
        self.decision_seconds = self._explorer.decision_seconds
        self._car = CarSpec(job.metadata.version, self._explorer.sensors)
        worlds = min(settings.cars, simulator.max_worlds)
        env = RaceEnv(simulator, "training", job.tracks, job.rules, worlds, [self._car])
        env.reset(schedule.episodes)
        self._cars, self._ranking = SimulatedCars(env), Ranking(job.run, "progress")
        self.best = self._ranking.name

    def run(self) -> None:
        try:
            run_turns(self, self.job.settings, self.journal.schedule.steps)
        finally:
            self._keep(self._cars.cut(), "training")

    def advance(self) -> int:
        schedule, steps = self.journal.schedule, len(self._cars.tapes)
        if schedule.steps >= self.job.settings.drive_after:
            with self.journal.stopwatch("driving"):
                self._explorer.follow(self.job.settings, schedule.steps)
                episodes = self._cars.step(self._explorer)
            self._keep(episodes, "training")
            self.between_episodes = bool(episodes)
        schedule.steps += steps
        return steps

    def evaluate(self) -> None:
        """Drives the weights as they are stored, without noise, in worlds of its own."""
        job, journal, count = self.job, self.journal, self.job.settings.evaluation_episodes
        if count and journal.updates:
            self.save()
            with journal.stopwatch("evaluating"):
                rules = replace(job.rules, seed=job.rules.seed + UNSEEN)
                worlds = min(count, self._simulator.max_worlds)
                env = RaceEnv(self._simulator, "evaluation", job.tracks, rules, worlds, [self._car])
                env.reset(journal.latest.manifest.checkpoint * count, count)
                cars, policy, episodes = SimulatedCars(env), self._policy(), list[Episode]()
                while env.playing:
                    episodes += cars.step(policy)
            self._keep(episodes, "evaluation")
            laps = [Lap(episode.rows) for episode in episodes if episode.rows is not None]
            self._ranking.add(journal.stored_as, journal.latest, laps, journal.traces.clock / STEP_HZ)
            self.best = self._ranking.name
        super().evaluate()

    def _policy(self) -> Gcg:
        return Gcg(self.manifest, self.learner.weights, pooled=True)

    def _keep(self, episodes: list[Episode], purpose: Purpose) -> None:
        self.unsaved.episodes[purpose] += self.pools.add(purpose, episodes)
        with self.journal.stopwatch("tracing"):
            self.journal.add(episodes, purpose)


class Apart(Trainer):
    """Learns from the files that a driver writes into the run, as often as `--train-every` allows."""

    def __init__(self, job: TrainingJob) -> None:
        super().__init__(job)
        episodes, schedule = self.pools.fetch()["training"], self.journal.schedule
        self._preloaded = self.pools.training.end - sum(episode.steps for episode in episodes)
        self.journal.add(episodes[schedule.episodes :])
        schedule.steps, self._polled = sum(episode.steps for episode in episodes), time.monotonic()
        if not job.resumed:
            self.save()  # or --resume would start afresh, and clear what a driver has delivered

    @property
    def annealing(self) -> float:
        """The driver may be far ahead, and the updates that its steps have earned are still made."""
        settings, updates = self.job.settings, self.journal.updates
        if settings.steps and self._owed > 0 and not (settings.seconds or settings.max_updates):
            return max(super().annealing, self._owed / (updates + self._owed))
        return super().annealing

    def advance(self) -> int:
        if self._owed <= 0 and self.journal.updates:
            self.save()  # the driver may be waiting for it
        if self._owed <= 0 or time.monotonic() - self._polled >= POLL_SECONDS:
            what = f"a driver to write rollouts into {self.job.run.store.location}"
            wait_for(what, self._poll, self.job.settings.worker_timeout, POLL_SECONDS)
        return int(self._owed > 0)

    @property
    def _owed(self) -> int:
        steps = self.journal.schedule.steps + self._preloaded
        return updates_by(steps, self.job.settings) - self.journal.updates

    def _poll(self) -> bool:
        for purpose, episodes in self.pools.fetch().items():
            self.journal.add(episodes, purpose)
        self.journal.schedule.steps = self.pools.training.end - self._preloaded
        self._polled = time.monotonic()
        return self._owed > 0 or self.finished


class Offline(Trainer):
    """Each update counts as a step."""

    def advance(self) -> int:
        self.journal.schedule.steps += 1
        return 1
