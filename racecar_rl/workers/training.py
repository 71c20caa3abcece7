"""The training worker: turns segments into checkpoints."""

import time
from types import TracebackType

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.learn.ppo import Ppo
from racecar_rl.learn.sac import Sac
from racecar_rl.learn.schedule import Limits, Schedule
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.race.features import FEATURES
from racecar_rl.sim.car import generation
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.run import FINISHED, READY
from racecar_rl.workers.channel import ExperienceChannel, Update
from racecar_rl.workers.console import command_line, log, short
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.progress import Progress

CHECKPOINT_PERIOD = 3.0
"""Seconds between stored checkpoints. Under an episode quota every one is stored, as in DeepRacer."""


class Trainer:
    """As a context manager, it stores checkpoint 0 on entry, and what has been learned since on Ctrl-C."""

    def __init__(self, job: TrainingJob) -> None:
        self._job, settings = job, job.settings
        method = {"ppo": Ppo, "sac": Sac}[settings.algorithm]
        self._learner = method(
            settings, architecture(job.metadata, settings.network), FEATURES, settings.seed
        )
        if job.parent:
            self._learner.inherit(job.parent.model.graph, job.parent.learner)
        limits = Limits(settings.seconds, settings.steps, settings.max_episodes)
        self._schedule = Schedule(limits, settings.discount_factor, self._learner.window)
        self._progress = Progress(job.run.store, self._schedule)
        self._checkpoint, self._started, self._stored_at = 0, 0.0, 0.0
        self.finished = False

    def __enter__(self) -> "Trainer":
        job, settings = self._job, self._job.settings
        log.info(
            "Training %s on %s (%s), with the %s network and the version %d car, into %s",
            settings.algorithm.upper(),
            ", ".join(track.name for track in job.tracks),
            settings.race_type,
            "compact" if settings.network == "compact" else job.metadata.network,
            generation(job.metadata.version),
            short(job.run.store.location),
        )
        self._store(self._model())
        job.run.flag(READY)
        return self

    def learn(self, segment: Segment) -> Update:
        if segment.checkpoint != self._checkpoint:
            raise RacecarError(
                f"Experience came from checkpoint {segment.checkpoint}, not {self._checkpoint}."
            )
        self._started = self._started or time.monotonic()
        figures = self._learner.learn(segment, self._schedule.annealing)
        self._schedule.count(segment, time.monotonic() - self._started)
        self._checkpoint += 1
        finished, model = self._schedule.annealing == 0, self._model()
        self._progress.add(segment, figures)
        due = self._schedule.seconds - self._stored_at >= CHECKPOINT_PERIOD
        name = self._store(model) if finished or due or self._job.settings.episodes_per_iteration else ""
        if finished:
            self._finish()
        return Update(model, name, finished, self._schedule.seconds)

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, KeyboardInterrupt | InputError) and self._checkpoint and not self.finished:
            name, run = self._store(self._model()), short(self._job.run.store.location)
            self._finish()
            command = command_line("evaluate", run, "--checkpoint", "last")
            log.info("Stopped. Checkpoint %s is kept. Race it with: %s", name, command)

    def _model(self) -> Model:
        settings, steps = self._job.settings, self._schedule.steps
        epsilon = 1 + (settings.e_greedy_value - 1) * min(steps / settings.epsilon_steps, 1)
        manifest = Manifest(
            metadata=self._job.metadata,
            network=settings.network,
            checkpoint=self._checkpoint,
            steps=steps,
            deviation=self._learner.deviation(),
            epsilon=epsilon if settings.exploration_type == "e-greedy" else None,
            obstacles=settings.obstacles,
            bots=settings.bots,
            reverse=settings.reverse,
        )
        return Model(manifest, self._learner.graph())

    def _store(self, model: Model) -> str:
        self._stored_at = self._schedule.seconds
        return self._job.run.save(Checkpoint(model, self._learner.arrays()))

    def _finish(self) -> None:
        self._progress.flush()
        self._job.run.flag(FINISHED)
        self.finished = True


class InlineChannel(ExperienceChannel):
    """To a trainer in the same process."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer

    def send(self, segment: Segment) -> None:
        self._update = self._trainer.learn(segment)

    def receive(self) -> Update:
        return self._update
