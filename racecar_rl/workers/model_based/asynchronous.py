"""The workers run at once. Each is given its next step the moment that it ends the last."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.choose import open_transport
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import Worker, WorkerError
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import STEP_HZ, Simulator
from racecar_rl.store.memory import MemoryStore
from racecar_rl.store.run import Run
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.model_based.beside import Beside
from racecar_rl.workers.model_based.data import DataWorker
from racecar_rl.workers.model_based.exchange import DATA, Exchange, Seat
from racecar_rl.workers.model_based.messages import Improved, Origin, Output

START_TIMEOUT = 600.0
"""Seconds for a worker's first step, which may have kernels to compile."""


def run_at_once(job: TrainingJob, exchange: Exchange, simulator: Simulator) -> None:
    seats, record, settings = exchange.seats, exchange.record, job.settings
    driver = DataWorker(job.for_worker(0), record.origin, simulator)
    with Pool(Beside(driver, open_transport(len(seats) - 1, settings.ray)), START_TIMEOUT) as pool:
        try:
            portable = replace(job, run=Run(MemoryStore("", {})), parent=None, resumed=None)
            first = pool.run_each(_sit, [(portable, record.origin, seat) for seat in seats])[-1]
            if first and not record.data:
                exchange.policies.push(first)
            record.start_clock()
            _warm_up(exchange, pool)
            longest = (settings.episodes_per_iteration or 1) * settings.episode_steps / STEP_HZ
            _deal(exchange, pool, settings.worker_timeout + longest * max(settings.pace or 0, 1))
        except WorkerError as error:
            raise RacecarError(f"Worker {seats[error.worker]} {error.what}") from None


def _warm_up(exchange: Exchange, pool: Pool) -> None:
    """One step each, strictly in order, so that every worker has something to work on."""
    for worker, seat in enumerate(exchange.seats):
        if seat.role != "data" or (seat == DATA and not exchange.record.data):
            pool.submit(worker, _step, *exchange.begin(seat, push=True))
            exchange.end(seat, pool.next_result()[1])
    exchange.snapshot()


def _deal(exchange: Exchange, pool: Pool, timeout: float) -> None:
    idle = dict(enumerate(exchange.seats))
    cold = {worker for worker, seat in idle.items() if seat.role == "data"}
    while not exchange.finished:
        for worker, seat in list(idle.items()):
            if exchange.has_work(seat):
                pool.timeout = max(timeout, START_TIMEOUT) if worker in cold else timeout
                pool.submit(worker, _step, *exchange.begin(idle.pop(worker)))
        worker, output = pool.next_result()
        cold.discard(worker)
        idle[worker] = seat = exchange.seats[worker]
        exchange.end(seat, output)
        if seat.role == "data":
            exchange.snapshot()


def _sit(worker: Worker, job: TrainingJob, origin: Origin, seat: Seat) -> Improved | None:
    """Build a seat's worker. A policy worker answers with its first policy."""
    if seat.role != "data":
        from racecar_rl.workers.model_based.learning import ModelWorker, PolicyWorker  # imports PyTorch

        learner = ModelWorker if seat.role == "model" else PolicyWorker
        worker.state["seated"] = learner(job, origin, seat.number)
    elif seat != DATA:
        opened = worker.state["opened"] = ExitStack()  # ends with the worker's process
        simulator = opened.enter_context(open_simulator(job.settings.simulator))
        worker.state["seated"] = DataWorker(job.for_worker(seat.number), origin, simulator)
    return worker.state["seated"].policy() if seat.role == "policy" else None


def _step(worker: Worker, *arguments: Any) -> Output:
    return worker.state["seated"].step(*arguments)
