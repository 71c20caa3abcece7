"""When a run's checkpoints are stored, how they are numbered, and what is kept if training is stopped."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from racecar_rl.console import command_line, interrupted, log, short
from racecar_rl.policy.model import Model
from racecar_rl.state_dict import nest
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.run import FINISHED, READY
from racecar_rl.training.interface import Algorithm, Update
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Logger
from racecar_rl.training.schedule import Schedule


class Checkpointer(ABC):
    """Numbers the checkpoints as it stores them, and keeps the newest few and the best."""

    stopped_by: tuple[type[BaseException], ...] = (BaseException,)
    """The errors after which the weights are still worth storing."""

    def __init__(self, job: TrainingJob, schedule: Schedule, algorithm: Algorithm, logger: Logger) -> None:
        self._job = job
        self._schedule = schedule
        self._algorithm = algorithm
        self._stopwatch = logger.stopwatch
        self._number = job.resumed.model.manifest.checkpoint if job.resumed else 0

    def start(self) -> Update | None:
        """Mark the run as under way. Returns any checkpoint that this stored."""
        self._job.run.store.delete(FINISHED)
        first = self.save() if self._saves_at_start() else None
        self._job.run.flag(READY)
        return first

    def remember(self) -> None:  # noqa: B027 - most algorithms can be stored at any moment
        """After each update."""

    @abstractmethod
    def due(self) -> bool: ...

    def save(self) -> Update:
        checkpoint = self._algorithm.checkpoint()
        assert checkpoint
        return self._put(checkpoint)

    def finish(self) -> Update:
        final = self._save_final()
        self._job.run.flag(FINISHED)
        return final._replace(finished=True)

    @contextmanager
    def saving_if_stopped(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # Compiled code, such as rclpy's, may turn the KeyboardInterrupt into an error of its own.
            is_stop = isinstance(error, self.stopped_by) or interrupted.is_set()
            if is_stop and (name := self._save_on_stop()):
                location = short(self._job.run.store.location)
                log.info(
                    "Stopped. Checkpoint %s is kept.\nRace it: %s\nGo on:   %s",
                    name,
                    command_line("evaluate", location, "--checkpoint", "last"),
                    command_line("train", "--resume", "--out", location),
                )
            raise

    def _saves_at_start(self) -> bool:
        return False

    def _save_final(self) -> Update:
        return self.save()

    def _save_on_stop(self) -> str:
        return self.save().stored_as if self._algorithm.checkpoint() else ""

    def _put(self, checkpoint: Checkpoint) -> Update:
        (manifest, graph), state = checkpoint
        numbers = {"checkpoint": self._number + 1, "steps": self._schedule.steps}
        model = Model(manifest.model_copy(update=numbers), graph)
        with self._stopwatch("saving"):
            name = self._job.run.put(Checkpoint(model, nest("schedule", self._schedule.save()) | dict(state)))
            self._number += 1
            if self._job.settings.snapshots == "last":
                self._job.run.drop_old()
        return Update(model, name, seconds=self._schedule.seconds)
