"""The coordinator's part in every worker's step: pull its input before, and push and log its output after."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from racecar_rl.algorithms.model_based.messages import (
    Buffers,
    Collection,
    Fitted,
    Improved,
    Origin,
    ParameterServer,
    StepResult,
    manifest_of,
    whole_episodes,
)
from racecar_rl.algorithms.model_based.replay_buffer import Transitions, joined
from racecar_rl.console import log
from racecar_rl.policy.model import Model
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
        self.data = Buffers[Transitions](worker for worker in self.workers if worker.role == "model")
        self.ensembles, self.policies = ParameterServer[Fitted](), ParameterServer[Improved]()
        self._driving: ParameterServer = self.ensembles if self.plans else self.policies
        self._logs = {worker: WorkerLog(job.run.store, str(worker)) for worker in self.workers}
        self._begun: dict[WorkerId, tuple[float, bool]] = {}
        self._granted: dict[WorkerId, int] = {}
        self._blocked: dict[WorkerId, float] = {}
        self.collections = 0
        for batch in self._driven:
            self.data.push(batch)
        if self.plans and self._origin.ensemble and not self._driven:  # a parent's may drive the warm-up
            self.ensembles.push(Fitted(self._origin.ensemble, np.zeros(0), np.zeros(0)))

    def exploration_policy(self) -> Fitted | Improved | None:
        """The data workers pull it themselves."""
        return self._driving.newest

    def update(self, rollout: None, remaining: float) -> Mapping[str, float]:
        return self._figures

    def checkpoint(self) -> Checkpoint | None:
        if self.ensembles.newest and self._driving.newest and self._driven:
            learned = Origin(self.ensembles.newest.graph, self.policies.newest)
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
        return worker not in self._blocked or bool(self.data.waiting[worker])

    def begin(self, worker: WorkerId, push: bool | None = None) -> tuple[Any, ...]:
        """The arguments of its step. Whether it pushes is up to the `push` option, unless given."""
        settings, pulled = self._job.settings, self._inbox(worker).pull(worker)
        self._begun[worker] = time.monotonic(), bool(pulled)
        if worker.role != "data":
            asked = (self.ensembles if worker.role == "model" else self.policies).asked
            return pulled, (asked or settings.push == "every-step") if push is None else push
        warming_up = not self._driven
        most = (self._job.for_worker(worker.number).quota or 1) * settings.episode_steps
        self._granted[worker] = self._steps_left(settings.warm_up_steps if warming_up else most)
        return pulled, self._granted[worker], warming_up

    def end(self, worker: WorkerId, output: StepResult) -> Tally:
        now, (began, pulled) = time.monotonic(), self._begun.pop(worker)
        waits = {"sync": max(now - began - sum(output.seconds.values()), 0.0)}
        waits["blocked"] = began - self._blocked.pop(worker, began)
        if output.blocked:
            self._blocked[worker] = now
        inbox = self._inbox(worker)
        held, logged = inbox.held_by(worker), output._replace(seconds=output.seconds | waits)
        self._logs[worker].add(logged, self._schedule.tick(), pulled, held, inbox.version - held)
        activity = "driving" if worker.role == "data" else "learning"
        self._stopwatch.seconds[activity] += output.seconds["step"]
        self._figures |= {name: x for name, x in output.figures.items() if name in FIGURES}
        if worker.role == "data":
            del self._granted[worker]
            return self._add(output.message)
        if output.message:
            (self.ensembles if worker.role == "model" else self.policies).push(output.message)
        return Tally()

    def _add(self, collection: Collection) -> Tally:
        """Every step counts, even the one spent on the grid."""
        self.collections += 1
        self.data.push(collection.transitions)
        self._driven = [joined([*self._driven, collection.transitions], self._job.settings.buffer_size)]
        laps, whole = collection.laps, whole_episodes(collection.laps)
        for lap in whole:
            self._traces.add_episode(lap)
        tally = Tally.of_laps(sum(lap.steps for lap in laps), whole)
        self._schedule.count(tally._replace(reward=sum(lap.reward for lap in laps)))
        self._schedule.episodes += len(laps) - len(whole)  # each used up an episode's number
        self.flush()
        return tally

    def _inbox(self, worker: WorkerId) -> ParameterServer | Buffers:
        return (
            self.data
            if worker.role == "model"
            else self._driving
            if worker.role == "data"
            else self.ensembles
        )

    def _steps_left(self, most: int) -> int:
        limit, spoken_for = self._job.settings.steps, self._schedule.steps + sum(self._granted.values())
        return min(most, limit - spoken_for) if limit else most


class WorkerLog:
    def __init__(self, store: Store, name: str) -> None:
        """A resumed run's rows follow those that are stored."""
        self._store, self._name = store, name
        self._table = NumberTable(store, f"metrics/{name}/progress.csv", order=(), digits=7)
        self._text_key = f"metrics/{name}/log.txt"
        self._text = bytearray(store.get(self._text_key) or b"")
        self._totals, self._rows = Counter[str](), 0

    def add(self, output: StepResult, elapsed: float, pulled: bool, version: int, staleness: int) -> None:
        """`version` counts the pushes that it has taken in, and `staleness` those that came since."""
        totals = self._totals
        totals.update(steps=1, pulls=int(pulled), pushes=int(output.message is not None))
        if output.note:
            self._text += f"{elapsed:.1f} s: {output.note}\n".encode()
            log.info("%5.0f s   %s %s", elapsed, self._name, output.note)
        if totals["steps"] % 2 ** (self._rows // DENSE_ROWS):
            return
        row = {
            "seconds": elapsed,
            **{f"{name}_seconds": output.seconds.get(name, 0.0) for name in TIMES},
            **totals,
            "steps_per_pull": totals["steps"] / max(totals["pulls"], 1),
            "version": version,
            "staleness": staleness,
            **output.figures,
        }
        self._table.add(row)
        self._rows += 1

    def flush(self) -> None:
        self._table.flush()
        if self._text:
            self._store.put(self._text_key, bytes(self._text))
