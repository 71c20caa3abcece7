"""The coordinator gives each worker its turns, counts the real steps, and keeps the logs."""

import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from racecar_rl.algorithms.model_based.links import DataBuffer, Link, ParameterServer, Server
from racecar_rl.algorithms.model_based.messages import (
    Fitted,
    Improved,
    Origin,
    manifest_of,
    whole_episodes,
)
from racecar_rl.algorithms.model_based.replay_buffer import Transitions, joined
from racecar_rl.algorithms.model_based.turn import Report, Turn
from racecar_rl.console import log
from racecar_rl.policy.model import Model
from racecar_rl.race.laps import Lap
from racecar_rl.sim.interface import Simulator
from racecar_rl.state_dict import nest, part
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.interface import Store
from racecar_rl.store.progress_log import NumberTable
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.training.interface import Algorithm, Collector
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Logger
from racecar_rl.training.schedule import Schedule, Tally

TIMES = ("step", "sleep", "pull", "push", "sync", "blocked")
DENSE_ROWS = 2000
"""After each this many rows, they come half as often."""
FIGURES = ("validation_loss", "imagined_return", "kl_after")


class WorkerId(NamedTuple):
    role: Literal["data", "model", "policy"]
    number: int = 0

    def __str__(self) -> str:
        return f"{self.role}_{self.number}"


DATA, MODEL, POLICY = WorkerId("data"), WorkerId("model"), WorkerId("policy")

Place = Callable[[str, type, WorkerId | None], Any]
"""Makes a link from its name, its class and the worker that owns it, if one does."""


class Coordinator(Algorithm, Collector):
    """A ring: data to model to policy to data. MPC has no policy worker, and drives with the ensemble."""

    def __init__(
        self, job: TrainingJob, schedule: Schedule, simulator: Simulator, logger: Logger, traces: TrainingLog
    ) -> None:
        self._job, settings = job, job.settings
        self._schedule = schedule
        self._simulator = simulator
        self._stopwatch = logger.stopwatch
        self._traces = traces
        self._origin = Origin.saved_in(job.parent.state if job.parent else {})
        self._driven: list[Transitions] = []
        """The newest real steps, as one batch, once there are any."""
        if job.resumed:
            self._origin = Origin.saved_in(job.resumed.state, schedule.episodes)
            self._driven = [Transitions(**part("data", job.resumed.state))]
        self._figures: dict[str, float] = {}
        self.plans = settings.algorithm == "mpc"
        self.workers = [WorkerId("data", k) for k in range(settings.workers)]
        self.workers += [WorkerId("model", k) for k in range(settings.model_workers)]
        self.workers += [WorkerId("policy", k) for k in range(0 if self.plans else settings.policy_workers)]
        self._logs = {worker: WorkerLog(job.run.store, str(worker)) for worker in self.workers}
        self._begun: dict[WorkerId, float] = {}
        self._granted: dict[WorkerId, int] = {}
        self._blocked: dict[WorkerId, float] = {}
        self._held: dict[WorkerId, int] = {}
        """The version of each worker's input."""
        self._batches = len(self._driven)
        """How many have been pushed to every data buffer."""
        self.collections = 0
        self._open_links(lambda name, kind, owner: kind())

    def exploration_policy(self) -> None:
        """The data workers pull it themselves."""

    def update(self, rollout: None, remaining: float) -> Mapping[str, float]:
        return self._figures

    def checkpoint(self) -> Checkpoint | None:
        fitted, improved = self._newest()
        if fitted and (improved or self.plans) and self._driven:
            learned = Origin(fitted.graph, improved)
        elif self._job.resumed:
            learned = self._origin
        else:
            return None
        manifest, policy = manifest_of(self._job), learned.policy
        if policy and not self.plans:
            model = Model(manifest.model_copy(update={"deviation": policy.deviation}), policy.graph)
        else:
            model = Model(manifest, learned.ensemble or b"")
        return Checkpoint(model, nest("data", self._driven[0]._asdict()) | dict(learned.save()))

    def stop(self) -> None:
        self.flush()

    def flush(self) -> None:
        self._traces.flush()
        for each in self._logs.values():
            each.flush()

    def has_work(self, worker: WorkerId) -> bool:
        if worker.role == "data":
            return self._schedule.remaining > 0 and self._steps_left(1) > 0
        return worker not in self._blocked or self._held[worker] < self._batches

    def begin(self, worker: WorkerId, push: bool | None = None) -> Turn:
        """Whether a learner pushes is up to the `push` option, unless given."""
        settings, name = self._job.settings, str(worker)
        self._begun[worker] = time.monotonic()
        if worker.role == "data":
            warm_up = self._warm_up_batch if self._is_warming_up else 0
            most = (self._job.for_worker(worker.number).quota or 1) * settings.episode_steps
            self._granted[worker] = steps = self._steps_left(settings.warm_up_steps if warm_up else most)
            inbox = self.ensembles if self.plans else self.policies
            return Turn(name, inbox, list(self.buffers.values()), (steps, warm_up))
        is_model = worker.role == "model"
        server = self.ensembles if is_model else self.policies
        on_request = push is None and settings.push == "on-request"
        orders = server if on_request else (push is not False,)
        return Turn(name, self.buffers[worker] if is_model else self.ensembles, [server], orders)

    def end(self, worker: WorkerId, report: Report) -> Tally:
        now, began, result = time.monotonic(), self._begun.pop(worker), report.result
        waits = {"sync": max(now - began - sum(result.seconds.values()), 0.0)}
        waits["blocked"] = began - self._blocked.pop(worker, began)
        if result.blocked:
            self._blocked[worker] = now
        self._held[worker] = report.version
        self._logs[worker].add(report, waits, self._schedule.tick())
        activity = "driving" if worker.role == "data" else "learning"
        self._stopwatch.seconds[activity] += result.seconds["step"]
        self._figures |= {name: x for name, x in result.figures.items() if name in FIGURES}
        if worker.role != "data":
            return Tally()
        del self._granted[worker]
        return self._add(result.message, result.laps)

    def _open_links(self, place: Place) -> None:
        """They start with what the run already has."""
        self.buffers: dict[WorkerId, Link] = {
            worker: place(f"data buffer of {worker}", DataBuffer, worker)
            for worker in self.workers
            if worker.role == "model"
        }
        self.ensembles: Server = place("ensemble server", ParameterServer, None)
        self.policies: Server = (
            ParameterServer() if self.plans else place("policy server", ParameterServer, None)
        )
        if self._driven:
            for buffer in self.buffers.values():
                buffer.push(self._driven[0])
        elif self.plans and self._origin.ensemble:  # a parent's may drive the warm-up
            self.ensembles.push(Fitted(self._origin.ensemble, np.zeros(0), np.zeros(0)))

    def _newest(self) -> tuple[Fitted | None, Improved | None]:
        return self.ensembles.newest(), self.policies.newest()

    def _add(self, batch: Transitions, laps: Sequence[Lap]) -> Tally:
        """Every step counts, even the one spent on the grid."""
        self.collections += 1
        self._batches += 1
        self._driven = [joined([*self._driven, batch], self._job.settings.buffer_size)]
        whole = whole_episodes(laps)
        for lap in whole:
            self._traces.add_episode(lap)
        tally = Tally.of_laps(sum(lap.steps for lap in laps), whole)
        self._schedule.count(tally._replace(reward=sum(lap.reward for lap in laps)))
        self._schedule.episodes += len(laps) - len(whole)  # each used up an episode's number
        self.flush()
        return tally

    @property
    @abstractmethod
    def _warm_up_batch(self) -> int:
        """A collection of the warm-up ends with the first episode that brings it to so many steps."""

    @property
    def _is_warming_up(self) -> bool:
        return self._schedule.steps < self._job.settings.warm_up_steps

    def _steps_left(self, most: int) -> int:
        """Of the run, or of its warm-up while that lasts. Steps granted to a worker count as driven."""
        settings, spoken_for = self._job.settings, self._schedule.steps + sum(self._granted.values())
        limits = settings.steps, self._is_warming_up and settings.warm_up_steps
        return min([most, *(limit - spoken_for for limit in limits if limit)])


class WorkerLog:
    def __init__(self, store: Store, name: str) -> None:
        """A resumed run's rows follow those that are stored."""
        self._store, self._name = store, name
        self._table = NumberTable(store, f"metrics/{name}/progress.csv", order=(), digits=7)
        self._text_key = f"metrics/{name}/log.txt"
        self._text = bytearray(store.get(self._text_key) or b"")
        self._totals, self._rows = Counter[str](), 0

    def add(self, report: Report, waits: Mapping[str, float], elapsed: float) -> None:
        totals, output = self._totals, report.result
        seconds = {**output.seconds, **waits}
        totals.update(steps=1, pulls=int(report.pulled), pushes=int(report.pushed))
        if output.note:
            self._text += f"{elapsed:.1f} s: {output.note}\n".encode()
            log.info("%5.0f s   %s %s", elapsed, self._name, output.note)
        if totals["steps"] % 2 ** (self._rows // DENSE_ROWS):
            return
        row = {
            "seconds": elapsed,
            **{f"{name}_seconds": seconds.get(name, 0.0) for name in TIMES},
            **totals,
            "steps_per_pull": totals["steps"] / max(totals["pulls"], 1),
            "version": report.version,
            "staleness": report.staleness,
            **output.figures,
        }
        self._table.add(row)
        self._rows += 1

    def flush(self) -> None:
        self._table.flush()
        if self._text:
            self._store.put(self._text_key, bytes(self._text))
