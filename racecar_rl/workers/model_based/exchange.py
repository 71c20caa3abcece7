"""The coordinator's part in every worker's step: pull its input before, and push and log its output after."""

import time
from typing import Any, Literal, NamedTuple

import numpy as np

from racecar_rl.learn.model_based.buffer import Transitions
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.model_based.links import Buffers, Parameters
from racecar_rl.workers.model_based.messages import Fitted, Improved, Origin, Output
from racecar_rl.workers.model_based.record import Record
from racecar_rl.workers.model_based.worker_log import WorkerLog


class Seat(NamedTuple):
    role: Literal["data", "model", "policy"]
    number: int = 0

    def __str__(self) -> str:
        return f"{self.role}_{self.number}"


DATA, MODEL, POLICY = Seat("data"), Seat("model"), Seat("policy")


class Exchange:
    """A ring: data to model to policy to data. MPC has no policy worker, and drives with the ensemble."""

    def __init__(self, job: TrainingJob, record: Record) -> None:
        self._job, settings, self.record = job, job.settings, record
        self.plans = settings.algorithm == "mpc"
        self.seats = [Seat("data", k) for k in range(settings.workers)]
        self.seats += [Seat("model", k) for k in range(settings.model_workers)]
        self.seats += [Seat("policy", k) for k in range(0 if self.plans else settings.policy_workers)]
        self.data = Buffers[Transitions](seat for seat in self.seats if seat.role == "model")
        self.ensembles, self.policies = Parameters[Fitted](), Parameters[Improved]()
        self._driving: Parameters = self.ensembles if self.plans else self.policies
        self._logs = {seat: WorkerLog(job.run.store, str(seat)) for seat in self.seats}
        self._begun: dict[Seat, tuple[float, bool]] = {}
        self._granted: dict[Seat, int] = {}
        self._blocked: dict[Seat, float] = {}
        self._collections = 0
        for batch in record.data:
            self.data.push(batch)
        if self.plans and record.origin.ensemble and not record.data:  # a parent's may drive the warm-up
            self.ensembles.push(Fitted(record.origin.ensemble, np.zeros(0), np.zeros(0)))

    @property
    def learned(self) -> Origin | None:
        """The newest weights, once there are any to drive with."""
        fitted = self.ensembles.newest
        if not (fitted and self._driving.newest and self.record.data):
            return None
        return Origin(fitted.graph, self.policies.newest)

    @property
    def finished(self) -> bool:
        return self.record.schedule.annealing == 0 and not self._granted

    def has_work(self, seat: Seat) -> bool:
        if seat.role == "data":
            return self.record.schedule.annealing > 0 and self._steps_left(1) > 0
        return seat not in self._blocked or bool(self.data.waiting[seat])

    def begin(self, seat: Seat, push: bool | None = None) -> tuple[Any, ...]:
        """The arguments of its step. Whether it pushes is up to the `push` option, unless given."""
        settings, pulled = self._job.settings, self._inbox(seat).pull(seat)
        self._begun[seat] = time.monotonic(), bool(pulled)
        if seat.role != "data":
            asked = (self.ensembles if seat.role == "model" else self.policies).asked
            return pulled, (asked or settings.push == "every-step") if push is None else push
        warming_up = not self.record.data
        most = (self._job.for_worker(seat.number).quota or 1) * settings.episode_steps
        self._granted[seat] = self._steps_left(settings.warm_up_steps if warming_up else most)
        return pulled, self._granted[seat], warming_up

    def end(self, seat: Seat, output: Output) -> None:
        record, now, (began, pulled) = self.record, time.monotonic(), self._begun.pop(seat)
        waits = {"sync": max(now - began - sum(output.seconds.values()), 0.0)}
        waits["blocked"] = began - self._blocked.pop(seat, began)
        if output.blocked:
            self._blocked[seat] = now
        inbox = self._inbox(seat)
        held, logged = inbox.held_by(seat), output._replace(seconds=output.seconds | waits)
        self._logs[seat].add(logged, record.seconds, pulled, held, inbox.version - held)
        activity = "driving" if seat.role == "data" else "learning"
        record.progress.stopwatch.seconds[activity] += output.seconds["step"]
        record.figures |= {name: x for name, x in output.figures.items() if name in record.figures}
        if seat.role == "data":
            del self._granted[seat]
            self._collections += 1
            self.data.push(output.message.transitions)
            record.add(output.message)
        elif output.message:
            (self.ensembles if seat.role == "model" else self.policies).push(output.message)

    def snapshot(self) -> None:
        """After a collection: store the logs, and any checkpoint but the final one that is due."""
        gap = self._job.settings.snapshot_gap
        if gap and (self._collections - 1) % gap == 0 and not self.finished:
            self.save()
        self.flush()

    def save(self) -> None:
        """A checkpoint, if anything has been learned."""
        if learned := self.learned:
            self.record.save(learned)

    def flush(self) -> None:
        for log in self._logs.values():
            log.flush()

    def _inbox(self, seat: Seat) -> Parameters | Buffers:
        return self.data if seat.role == "model" else self._driving if seat.role == "data" else self.ensembles

    def _steps_left(self, most: int) -> int:
        limit, spoken_for = self._job.settings.steps, self.record.schedule.steps + sum(self._granted.values())
        return min(most, limit - spoken_for) if limit else most
