"""The workers take turns in one process: collect, fit until every member stops, then improve the policy."""

from typing import Any

import numpy as np

from racecar_rl.sim.interface import Simulator
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.model_based.data import DataWorker
from racecar_rl.workers.model_based.exchange import DATA, MODEL, POLICY, Exchange, Seat
from racecar_rl.workers.model_based.learning import ModelWorker, PolicyWorker


def take_turns(job: TrainingJob, exchange: Exchange, simulator: Simulator) -> None:
    record, updates = exchange.record, job.settings.updates
    workers: dict[Seat, Any] = {
        DATA: DataWorker(job, record.origin, simulator),
        MODEL: ModelWorker(job, record.origin),
        POLICY: None if exchange.plans else PolicyWorker(job, record.origin),
    }
    if workers[POLICY] and not record.data:
        exchange.policies.push(workers[POLICY].policy())

    def step(seat: Seat, push: bool = False) -> None:
        exchange.end(seat, workers[seat].step(*exchange.begin(seat, push)))

    record.start_clock()
    if not record.data:
        step(DATA)
    while True:
        while exchange.has_work(MODEL):
            step(MODEL)
        count = round(np.interp(record.schedule.annealing, (0, 1), (updates[-1], updates[0])))
        for left in reversed(range(0 if exchange.plans else count)):
            step(POLICY, push=not left)
        exchange.snapshot()
        if exchange.finished:
            return
        step(DATA)
