"""Drives for a trainer elsewhere. The two share only the run's files, so either can restart at any time."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from racecar_rl.algorithms.gcg.action_noise import NoisyPolicy
from racecar_rl.algorithms.gcg.cars import CarFault, Cars, SimulatedCars
from racecar_rl.algorithms.gcg.replay_buffer import UnsavedEpisodes
from racecar_rl.algorithms.gcg.rsync import copying
from racecar_rl.algorithms.gcg.schedule import crosses, updates_by
from racecar_rl.console import log, short, wait_for
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.policy.gcg.policy import Gcg, checked_gcg
from racecar_rl.race.env import RaceEnv
from racecar_rl.settings.record import SETTINGS
from racecar_rl.settings.rollouts import DrivingSettings
from racecar_rl.sim.choose import check_simulator, open_simulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.access import open_store, use_storage
from racecar_rl.store.rollouts import Episode, Rollouts
from racecar_rl.store.run import FINISHED, READY, Run
from racecar_rl.training.job import TrainingJob

START_SECONDS = 120.0
"""How long a driver that was started first waits for the trainer to make the run."""


@contextmanager
def open_for_driving(settings: DrivingSettings) -> Iterator[TrainingJob]:
    if not settings.run:
        raise InputError("Name the run to drive for: one that was started with --collect apart.")
    use_storage(settings)
    run = Run(open_store(settings.run))
    with ExitStack() as stack:
        if settings.rsync:
            stack.enter_context(copying(run.store, settings.rsync))
        if not run.has(SETTINGS):
            log.info("%s holds no run yet. Start its trainer.", short(run.store.location))
        wait_for(f"a trainer to start {run.store.location}", lambda: _is_ready(run), START_SECONDS, 0.5)
        job = TrainingJob.stored_in(run)
        if (job.settings.algorithm, job.settings.collect) != ("gcg", "apart"):
            raise InputError(f"{run.store.location} was not started with --algorithm gcg --collect apart.")
        yield job


def _is_ready(run: Run) -> bool:
    return run.has(READY) and run.has(SETTINGS)


class RemoteDriver:
    """Of one car."""

    def __init__(self, job: TrainingJob, ask: bool = False) -> None:
        self._job, self._ask, self._unsaved = job, ask, UnsavedEpisodes(job.run.store, job.settings)
        self.delivered = Rollouts(job.run.store).steps()
        random = np.random.default_rng([job.settings.seed, 1, self.delivered])
        self._explorer, self.checkpoint = NoisyPolicy(None, job.metadata.actions, random), 0
        self._updates, self._unanswered_since = 0, math.inf
        """When it first delivered steps that the trainer has not yet answered with a checkpoint."""

    def drive(self, car: Cars) -> None:
        """Until the run's steps are driven, or its trainer has finished."""
        settings, waiting = self._job.settings, self._unsaved.episodes["training"]
        try:
            while self._goes_on():
                before = self.delivered
                while (held := self._unsaved.steps()) < settings.save_every:
                    if self._is_enough(self.delivered + held):
                        break
                    waiting += self._episode(car, self.delivered + held)
                if self._explorer.policy and crosses(before, before + held, settings.evaluate_every):
                    for _ in range(settings.evaluation_episodes):
                        self._unsaved.episodes["evaluation"] += self._episode(car, None)
                car.stop()
                self._deliver()
        finally:
            car.stop()
            self._unsaved.close()
            self._deliver()

    def drive_in_simulator(self) -> None:
        job, car = self._job, CarSpec(self._job.metadata.car, self._explorer.sensors)
        check_simulator(job.settings.simulator)
        with open_simulator(job.settings.simulator) as simulator, simulator.running():
            env = RaceEnv(simulator, "training", job.tracks, job.rules, 1, [car])
            env.reset(self.delivered)  # past any episode played
            self.drive(SimulatedCars(env))

    def _is_enough(self, steps: int) -> bool:
        return steps >= (self._job.settings.steps or math.inf)

    def _expects_checkpoints(self) -> bool:
        settings = self._job.settings
        return self.delivered >= settings.warm_up_steps and updates_by(self.delivered, settings) > 0

    def _goes_on(self) -> bool:
        """Takes up the newest checkpoint. After the warm-up, it waits for the first."""
        timeout, run = self._job.settings.worker_timeout, self._job.run
        if self._is_enough(self.delivered):
            return False
        if not self._explorer.policy:
            self._unsaved.wait()  # the first checkpoint needs those steps
        what = f"the trainer's next checkpoint in {run.store.location}"
        wait_for(
            what, lambda: self.refresh() or not self._expects_checkpoints() or run.has(FINISHED), timeout, 1.0
        )
        if run.has(FINISHED):
            return False
        if time.monotonic() - self._unanswered_since > timeout:
            raise RacecarError(f"Gave up after {timeout:g} s of waiting for {what}.")
        return True

    def refresh(self) -> bool:
        """Load the newest whole checkpoint, and say whether there is one to drive with."""
        run = self._job.run
        for number, name in reversed(run.checkpoints().items()):
            if number == self.checkpoint:
                break
            try:
                model, state = run.load(name)
                checked_gcg(model, run.store.where(f"model/{name}"))
            except InputError as error:
                log.warning("Warning: %s An earlier checkpoint drives on.", error)
                continue
            if updates := int(state.get("updates", 0)):
                self._explorer.policy, self.checkpoint = Gcg.of(model, pooled=True), number
                self._updates, self._unanswered_since = updates, math.inf
            break
        return self._explorer.policy is not None

    def _episode(self, car: Cars, step: int | None) -> list[Episode]:
        """One that starts at that step of the run, or else one without noise. Empty after a fault."""
        policy = self._explorer if step is not None else self._explorer.policy
        assert policy
        while True:
            if step is not None:
                if self._is_enough(step + car.unfinished_steps):
                    return car.cut()
                self._explorer.follow(self._job.settings, step + car.unfinished_steps)
            try:
                if episodes := car.step(policy):
                    return episodes
            except CarFault as fault:
                car.recover(fault, self._job.settings.worker_timeout)
                return []

    def _deliver(self) -> None:
        episodes, steps = self._unsaved.episodes["training"], self._unsaved.steps()
        if not steps:
            return
        question = f"Keep these {len(episodes)} episodes of {steps} steps? [yes/No] "
        try:
            if not self._ask or confirmed(question, self._job.settings.worker_timeout):
                self._unsaved.save()
                self.delivered += steps
                if self._expects_checkpoints():
                    self._unanswered_since = min(self._unanswered_since, time.monotonic())
        finally:
            self._unsaved.discard()
        model = f"checkpoint {self.checkpoint}, after {self._updates:,} updates"
        log.info(f"{self.delivered:,} steps delivered. Model: {model if self._updates else 'none yet'}.")


def confirmed(question: str, timeout: float) -> bool:
    print(question, end="", file=sys.stderr, flush=True)
    lines: list[bytes] = []
    (reader := threading.Thread(target=lambda: lines.append(_line()), daemon=True)).start()
    reader.join(timeout)
    if not (answer := b"".join(lines)):
        raise RacecarError("Nobody answered whether to keep the rollouts, so they are discarded.")
    return answer.strip().lower() in (b"y", b"yes")


def _line() -> bytes:
    """Unbuffered, so that an answer that was typed ahead waits for its question."""
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
        return terminal.readline()
