"""The training worker: turns the rollout workers' deliveries into checkpoints."""

import time

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.learn.ppo import Ppo
from racecar_rl.learn.sac import Sac
from racecar_rl.learn.schedule import Limits, Schedule
from racecar_rl.learn.segment import merged
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.race.features import FEATURES
from racecar_rl.sim.car import generation
from racecar_rl.sim.saved import Saved, nest, part
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.experience import ExperienceFiles
from racecar_rl.store.run import FINISHED, READY
from racecar_rl.workers.channel import Delivery, ExperienceChannel, Update
from racecar_rl.workers.console import command_line, log, short
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.progress import Progress

CHECKPOINT_PERIOD = 3.0
"""Seconds between stored checkpoints. Under an episode quota every one is stored, as in DeepRacer."""
GPU_PATIENCE = 10
"""A GPU is idle while the CPU evaluates, so its checkpoints are at least this many evaluations apart."""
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
        method = on_gpu or (Sac if settings.algorithm == "sac" else Ppo)
        self._learner = method(
            settings, architecture(job.metadata, settings.network), FEATURES, settings.seed
        )
        limits = Limits(settings.seconds, settings.steps, settings.max_episodes)
        self._schedule = Schedule(limits, settings.discount_factor, self._learner.window)
        self._experience = ExperienceFiles(job.run.store)
        self._number, self._worker_states = 0, dict[int, Saved]()
        if job.resumed:
            self._resume(job.resumed)
        elif job.parent:
            self._learner.inherit(job.parent.model.graph, part("learner", job.parent.state))
        self._progress = Progress(job.run.store, self._schedule)
        self._pending: list[Delivery] = []
        self._latest = self._checkpoint()
        self._unevaluated: Update | None = None
        self._clock_zero: float | None = None
        self._period, self._has_evaluated = CHECKPOINT_PERIOD, False
        self.learning_seconds = 0.0
        """How long the last update took."""
        self.finished = False

    def __enter__(self) -> "Trainer":
        job, settings = self._job, self._job.settings
        log.info(
            "Training %s on %s (%s), with the %s network and the version %d car, into %s",
            settings.algorithm.upper(),
            job.track_names,
            settings.race_type,
            job.metadata.network if settings.network == "declared" else settings.network,
            generation(job.metadata.version),
            short(job.run.store.location),
        )
        job.run.store.delete(FINISHED)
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
        lag = self._number - delivery.segment.checkpoint
        if lag and self._job.settings.sync == "sync":
            raise RacecarError(f"Experience came from checkpoint {self._number - lag}, not {self._number}.")
        self._worker_states[delivery.worker] = delivery.state
        for activity, seconds in delivery.seconds.items():
            self._progress.stopwatch.seconds[activity] += seconds
        if self._job.settings.device == "cuda" and "evaluating" in delivery.seconds:
            self._allow_for_evaluation(delivery.seconds["evaluating"])
        if lag <= MAX_LAG and not self.finished:
            self._pending.append(delivery)

    def holds_back(self, worker: int) -> bool:
        """Whether a worker must wait for the next update before it drives again."""
        return self._job.settings.sync == "sync" and any(each.worker == worker for each in self._pending)

    @property
    def can_learn(self) -> bool:
        return len(self._pending) >= self._job.settings.workers

    def learn(self) -> None:
        start = time.monotonic()
        if self._clock_zero is None:
            self._clock_zero = start - self._schedule.seconds
        segments = [each.segment for each in sorted(self._pending, key=lambda each: each.worker)]
        with self._progress.stopwatch("learning"):
            segment, self._pending = merged(segments), []
            figures = self._learner.learn(segment, self._schedule.annealing, self._number)
            figures["lag"] = self._number - sum(each.checkpoint for each in segments) / len(segments)
            self._schedule.count(segment, time.monotonic() - self._clock_zero)
            self._number += 1
            self._latest = self._checkpoint()
        self._progress.add(segment, figures)
        due = self._schedule.seconds - self._stored_at >= self._period
        self._publish(store=due or bool(self._job.settings.episodes_per_iteration))
        self.learning_seconds = time.monotonic() - start

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt | InputError) and self._number and not self.finished:
            name, run = self._store(), short(self._job.run.store.location)
            self._job.run.flag(FINISHED)
            log.info(
                "Stopped. Checkpoint %s is kept.\nRace it: %s\nGo on:   %s",
                name,
                command_line("evaluate", run, "--checkpoint", "last"),
                command_line("train", "--resume", "--out", run),
            )

    def _allow_for_evaluation(self, seconds: float) -> None:
        """A GPU run's first evaluation is start-up, since only then are the CPU's kernels compiled."""
        if self._has_evaluated:
            self._period = max(CHECKPOINT_PERIOD, GPU_PATIENCE * seconds)
        elif self._clock_zero is not None:
            self._has_evaluated, self._clock_zero = True, self._clock_zero + seconds
            self._progress.stopwatch.seconds["evaluating"] -= seconds

    def _resume(self, checkpoint: Checkpoint) -> None:
        self._number = checkpoint.model.manifest.checkpoint
        self._learner.restore(checkpoint.model.graph, part("learner", checkpoint.state))
        self._schedule.restore(part("schedule", checkpoint.state))
        for worker in range(self._job.settings.workers):
            self._worker_states[worker] = part(f"worker_{worker}", checkpoint.state)
        if self._learner.replay is not None:
            for first, transitions in self._experience.read(self._schedule.steps):
                self._learner.replay.add(transitions, first)

    def _checkpoint(self) -> Checkpoint:
        """A copy, so that Ctrl-C in the middle of the next update still has something whole to store."""
        settings, steps = self._job.settings, self._schedule.steps
        epsilon = 1 + (settings.e_greedy_value - 1) * min(steps / settings.epsilon_steps, 1)
        manifest = Manifest(
            metadata=self._job.metadata,
            network=settings.network,
            checkpoint=self._number,
            steps=steps,
            deviation=self._learner.deviation(),
            epsilon=epsilon if settings.exploration_type == "e-greedy" else None,
            obstacles=settings.obstacles,
            bots=settings.bots,
            reverse=settings.reverse,
        )
        state = nest("learner", self._learner.save()) | nest("schedule", self._schedule.save())
        for worker, saved in self._worker_states.items():
            state |= nest(f"worker_{worker}", saved)
        return Checkpoint(Model(manifest, self._learner.graph()), state)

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
        self._stored_at = self._schedule.seconds
        with self._progress.stopwatch("saving"):
            if (replay := self._learner.replay) is not None:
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

    def is_waiting(self) -> bool:
        return False

    def receive(self) -> Update:
        return self._trainer.update_for(0)
