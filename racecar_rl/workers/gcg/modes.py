"""The three ways in which a GCG trainer comes by its driving: `--collect here`, `apart` and `never`."""

import time
from dataclasses import replace

import numpy as np

from racecar_rl.learn.gcg.loop import run_turns, updates_by
from racecar_rl.policy.gcg.policy import Gcg
from racecar_rl.policy.model import Model
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.store.rollouts import Episode, Purpose
from racecar_rl.workers.gcg.cars import SimulatedCars, laps_of
from racecar_rl.workers.gcg.exploring import Explorer
from racecar_rl.workers.gcg.trainer import Trainer
from racecar_rl.workers.job import UNSEEN, TrainingJob
from racecar_rl.workers.waiting import wait_for

POLL_SECONDS = 1.0


class Online(Trainer):
    """Drives, in a simulator that must be running."""

    def __init__(self, job: TrainingJob, simulator: Simulator) -> None:
        super().__init__(job, simulator)
        self.pools.fetch()
        settings, schedule, self._simulator = job.settings, self.journal.schedule, simulator
        random = np.random.default_rng([settings.seed, 1, schedule.steps])
        self._explorer = Explorer(self._policy(), job.metadata.actions, random)
        self.decision_seconds = self._explorer.decision_seconds
        self._car = CarSpec(job.metadata.car, self._explorer.sensors)
        worlds = min(settings.cars, simulator.max_worlds)
        env = RaceEnv(simulator, "training", job.tracks, job.rules, worlds, [self._car])
        env.reset(schedule.episodes)
        self._cars = SimulatedCars(env)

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
        journal, count = self.journal, self.job.settings.evaluation_episodes
        if count and journal.updates:
            self.save()
            first = journal.latest.manifest.checkpoint * count
            with journal.stopwatch("evaluating"):
                episodes = self._drive(self._policy(), first)
            self._keep(episodes, "evaluation")

            def trials(model: Model) -> list[Lap]:
                return laps_of(self._drive(Gcg.of(model, pooled=True), first))

            new = self.selection.candidate(journal.stored_as, journal.latest)
            with journal.stopwatch("evaluating"):
                self.selection.rank(replace(new, trials=trials, laps=laps_of(episodes)))
            self._simulator.unpause()  # a long test leaves it paused
        super().evaluate()

    def _drive(self, policy: Gcg, first: int) -> list[Episode]:
        job, count = self.job, self.job.settings.evaluation_episodes
        rules = replace(job.rules, seed=job.rules.seed + UNSEEN, jitter=True)
        worlds = min(count, self._simulator.max_worlds)
        env = RaceEnv(self._simulator, "evaluation", job.tracks, rules, worlds, [self._car])
        env.reset(first, count)
        cars, episodes = SimulatedCars(env), list[Episode]()
        while env.playing:
            episodes += cars.step(policy)
        return episodes

    def _policy(self) -> Gcg:
        return Gcg(self.manifest, self.learner.weights, pooled=True)

    def _keep(self, episodes: list[Episode], purpose: Purpose) -> None:
        self.unsaved.episodes[purpose] += self.pools.add(purpose, episodes)
        with self.journal.stopwatch("tracing"):
            self.journal.add(episodes, purpose)


class Apart(Trainer):
    """Learns from the files that a driver writes into the run, as often as `--train-every` allows."""

    def __init__(self, job: TrainingJob, simulator: Simulator) -> None:
        super().__init__(job, simulator)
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
