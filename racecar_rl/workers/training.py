"""The training worker: turns the rollout workers' deliveries into checkpoints."""

import time

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.learn.ppo import Ppo
from racecar_rl.learn.schedule import Limits, Schedule
from racecar_rl.learn.segment import merged
from racecar_rl.policy.model import Model
from racecar_rl.sim.saved import Saved, part
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.experience import ExperienceFiles
from racecar_rl.store.run import FINISHED, READY
from racecar_rl.workers.cadence import Cadence
from racecar_rl.workers.channel import Delivery, ExperienceChannel, Update
from racecar_rl.workers.console import log, say_stopped, short
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.progress import Progress
from racecar_rl.workers.updates import Learned, Updater, driving_model, run_state

MAX_LAG = 4
"""In an asynchronous run, experience from a checkpoint older than this is dropped. PPO's probability ratio
corrects for the rest, and SAC learns from old experience anyway."""


class Trainer:
    """A context manager. On entry it stores checkpoint 0, and on Ctrl-C the last whole update."""

    def __init__(self, job: TrainingJob, on_gpu: type[Ppo] | None = None) -> None:
        """Only a caller that keeps the driving in this process can give a learner `on_gpu`."""
        self._job, settings = job, job.settings
        if settings.device == "cuda" and not on_gpu:
            raise InputError(
                "device cuda is for `racecar train`, where driving and learning share a process."
            )
        self._updater = Updater(job, on_gpu)
        self._replay, self._experience = self._updater.learner.replay, ExperienceFiles(job.run.store)
        limits = Limits(settings.seconds, settings.steps, settings.max_episodes)
        self._schedule = Schedule(limits, settings.discount_factor, self._updater.learner.window)
        self._worker_states: dict[int, Saved] = {}
        self._lagging: Model | None = None
        if job.resumed:
            self._resume(job.resumed)
        self._progress = Progress(job.run.store, self._schedule)
        self._pending: list[Delivery] = []
        number = job.resumed.model.manifest.checkpoint if job.resumed else 0
        model, state = self._updater.checkpoint(number, self._schedule.steps)
        self._run_state = run_state(self._schedule, self._worker_states, self._lagging)
        self._latest = Checkpoint(model, {**state, **self._run_state})
        self._cadence = Cadence(job)
        self._due = self._cadence.next_checkpoint(model.manifest.steps)
        self._unevaluated: Update | None = None
        self._clock_zero: float | None = None
        self.finished = False

    def __enter__(self) -> "Trainer":
        job, settings = self._job, self._job.settings
        log.info(
            "Training %s on %s (%s), with the %s network, into %s",
            settings.algorithm.upper(),
            job.track_names,
            settings.race_type,
            job.metadata.network if settings.network == "declared" else settings.network,
            short(job.run.store.location),
        )
        job.run.store.delete(FINISHED)
        if self._lagging and self._schedule.annealing:
            self._newest = Update(self._lagging, "", False, self._schedule.seconds)
        else:
            self._publish(store=True)
        job.run.flag(READY)
        return self

    def state_of(self, worker: int) -> Saved:
        return self._worker_states.get(worker, {})

    def update_for(self, worker: int) -> Update:
        """The newest. But worker 0 evaluates, so it takes a stored checkpoint before a newer one."""
        if worker == 0 and self._unevaluated:
            update, self._unevaluated = self._unevaluated, None
            return update
        return self._newest

    def accept(self, delivery: Delivery) -> None:
        newest = self._newest.model.manifest.checkpoint
        lag = newest - delivery.segment.checkpoint
        if lag and self._job.settings.sync == "sync":
            raise RacecarError(f"Experience came from checkpoint {newest - lag}, not {newest}.")
        self._worker_states[delivery.worker] = delivery.state
        if self._clock_zero is not None:  # until then, the time is start-up
            for activity, seconds in delivery.seconds.items():
                self._progress.stopwatch.seconds[activity] += seconds
        if lag <= MAX_LAG and not self.finished:
            self._pending.append(delivery)

    def holds_back(self, worker: int) -> bool:
        """Whether a worker must wait for the next update before it drives again."""
        return self._job.settings.sync == "sync" and any(each.worker == worker for each in self._pending)

    @property
    def can_learn(self) -> bool:
        return len(self._pending) >= self._job.settings.workers

    def learn(self) -> None:
        """With overlap, the workers get the previous update while this one runs: a fixed lag of one."""
        start, schedule, updater = time.monotonic(), self._schedule, self._updater
        if self._clock_zero is None:
            self._clock_zero = start - schedule.seconds
        segment = merged([each.segment for each in sorted(self._pending, key=lambda each: each.worker)])
        self._pending, annealing = [], schedule.annealing
        if learned := updater.collect():
            self._adopt(learned)
        latest = self._latest.model
        schedule.count(segment, time.monotonic() - self._clock_zero)
        if updater.overlaps and schedule.annealing:
            updater.begin(segment, annealing, latest.manifest)
            self._run_state = run_state(schedule, self._worker_states, latest)
        else:
            learned = updater.learn(segment, annealing, latest.manifest)
            schedule.seconds = time.monotonic() - self._clock_zero
            self._run_state = run_state(schedule, self._worker_states, latest if updater.overlaps else None)
            self._adopt(learned)
        self._publish(store=self._latest.model.manifest.steps >= self._due)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: object) -> None:
        self._updater.close()
        if isinstance(error, KeyboardInterrupt | InputError) and self._has_learned and not self.finished:
            name = self._store()
            self._job.run.flag(FINISHED)
            say_stopped(self._job.run.store.location, name)

    @property
    def _has_learned(self) -> bool:
        return self._latest.model.manifest.checkpoint > 0

    def _adopt(self, learned: Learned) -> None:
        model, state = learned.checkpoint
        self._latest = Checkpoint(model, {**state, **self._run_state})
        self._progress.stopwatch.seconds["learning"] += learned.seconds
        self._progress.add(learned.segment, learned.figures)

    def _resume(self, checkpoint: Checkpoint) -> None:
        self._schedule.restore(part("schedule", checkpoint.state))
        self._lagging = driving_model(checkpoint, self._job.run.store.location)
        for worker in range(self._job.settings.workers):
            self._worker_states[worker] = part(f"worker_{worker}", checkpoint.state)
        if self._replay is not None:
            for first, transitions in self._experience.read(self._schedule.steps):
                self._replay.add(transitions, first)

    def _publish(self, store: bool) -> None:
        finished = self._schedule.annealing == 0
        name = self._store() if store or finished else ""
        self._newest = Update(self._latest.model, name if finished else "", finished, self._schedule.seconds)
        if name:
            self._unevaluated = self._newest._replace(stored_as=name)
        if finished:
            self._progress.flush()
            self._job.run.flag(FINISHED)
            self._experience.clear()
            self.finished = True

    def _store(self) -> str:
        self._due = self._cadence.next_checkpoint(self._latest.model.manifest.steps)
        with self._progress.stopwatch("saving"):
            if (replay := self._replay) is not None:
                self._experience.write(replay.between, self._latest.model.manifest.steps, replay.oldest)
            return self._job.run.save(self._latest)


class InlineChannel(ExperienceChannel):
    """From the only rollout worker to a trainer in the same process."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer

    def join(self) -> tuple[Update, Saved]:
        return self.receive(), self._trainer.state_of(0)

    def send(self, delivery: Delivery) -> None:
        self._trainer.accept(delivery)
        self._trainer.learn()

    def receive(self) -> Update:
        return self._trainer.update_for(0)
