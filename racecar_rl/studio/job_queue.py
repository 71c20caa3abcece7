"""The studio's jobs, first come first served, on workers that stay warm. The queue is in the database."""

import json
import math
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from racecar_rl.console import log
from racecar_rl.errors import RacecarError
from racecar_rl.parallel.transport import Job, Reply, Transport, WorkerLost
from racecar_rl.store.local import LocalStore
from racecar_rl.studio import jobs
from racecar_rl.studio.database import Database, Row

SCRATCH = ".studio"
COLUMNS = "id, owner, kind, race, state, label, outcome"
"""Of a job, without those that are large."""
UNFINISHED = "state IN ('waiting', 'running')"
KEPT_JOBS = 3
"""Of those that a newer one has replaced, since a page may still be reading them."""
_IS_SLOW = "kind IN ('train', 'film')"
_NEXT_JOB = f"""SELECT id, kind, attempts, task FROM jobs
    WHERE state = 'waiting' AND CASE WHEN {_IS_SLOW} THEN ?
        ELSE owner NOT IN (SELECT owner FROM jobs WHERE state = 'running' AND NOT {_IS_SLOW}) END
    ORDER BY NOT {_IS_SLOW}, id LIMIT 1"""
"""Given whether a slow one will do. One person's quick jobs never hold two workers."""
_QUICK_WORKER = 0
"""It takes no slow job, so that a check or a race never waits for training."""
_ATTEMPTS = 3
"""A job whose worker dies this often has failed."""
_POLL_SECONDS = 0.05


class _Running(NamedTuple):
    job: Row | None
    """None while the worker warms up."""
    deadline: float = math.inf


class JobQueue:
    def __init__(self, database: Database, folder: Path, transport: Transport) -> None:
        self._database = database
        self._folder = folder
        self._transport = transport
        self._running: dict[int, _Running] = {}
        self._cold = set(range(transport.size))
        self._changed = threading.Event()
        self._is_closing = False
        self.failure = ""
        """Why no job can run, if the workers are out of reach."""
        database.rows("UPDATE jobs SET state = 'waiting', attempts = 0 WHERE state = 'running'")
        self._thread = threading.Thread(target=self._dispatch, daemon=True)
        self._thread.start()

    def add(self, owner: int, kind: str, task: Row, label: Row, race: int | None = None) -> int:
        """`label` is what lists show of it. The task's `timeout` is in seconds, or None."""
        number = self._database.insert("jobs", owner=owner, kind=kind, task=task, label=label, race=race)
        self._changed.set()
        return number

    def make_way(self, owner: int, kind: str) -> None:
        """For a new job of a kind of which only the latest matters. One that is running is left alone."""
        statement = "SELECT id, state FROM jobs WHERE owner = ? AND kind = ? AND state != 'running'"
        for age, job in enumerate(self._database.rows(f"{statement} ORDER BY id DESC", owner, kind)):
            if age >= KEPT_JOBS:
                shutil.rmtree(self.scratch(job["id"]), ignore_errors=True)
                self._database.rows("DELETE FROM jobs WHERE id = ?", job["id"])
            elif job["state"] == "waiting" and kind != "export":  # people ask for both kinds of file at once
                self._database.update("jobs", job["id"], state="cancelled")

    def stop(self, job: Row) -> None:
        """A run that has begun ends with the model that it has so far."""
        with self._database.transaction():
            state = self._database.row("SELECT state, attempts FROM jobs WHERE id = ?", job["id"])
            if not state or state["state"] not in ("waiting", "running"):
                return
            if state["state"] == "waiting" and not self.scratch(job["id"]).exists():
                self._database.update("jobs", job["id"], state="cancelled")
            elif job["kind"] == "train":
                LocalStore(self.scratch(job["id"])).put(jobs.STOP, b"")

    def place(self, number: int | None) -> int | None:
        """A waiting job's place among those that wait for the same workers, from 1."""
        statement = f"""SELECT count(*) FROM jobs WHERE state = 'waiting' AND id <= ?1
            AND ({_IS_SLOW}) = (SELECT {_IS_SLOW} FROM jobs WHERE id = ?1 AND state = 'waiting')"""
        return self._database.value(statement, number) or None

    def is_busy(self) -> bool:
        """Whether a new slow job would have to wait, or would leave no worker free."""
        count = self._database.value(f"SELECT count(*) FROM jobs WHERE {UNFINISHED} AND {_IS_SLOW}")
        return count >= max(self._transport.size - 2, 1)

    def scratch(self, number: int) -> Path:
        return self._folder / SCRATCH / str(number)

    def close(self) -> None:
        """Jobs under way go on at the next start."""
        self._is_closing = True
        self._changed.set()
        self._thread.join(10)

    def _dispatch(self) -> None:
        try:
            while not self._is_closing:
                try:
                    self._step()
                except WorkerLost as lost:
                    self._replace(lost.worker, None)
        except Exception as error:
            cause = str(error) if isinstance(error, RacecarError) else repr(error)
            self.failure = "The queue has stopped. No work is lost: start the studio again."
            log.error("Error: %s %s", cause, self.failure)

    def _step(self) -> None:
        if self._changed.is_set() or self._cold:
            self._changed.clear()
            for worker in sorted(set(range(self._transport.size)) - self._running.keys()):
                self._feed(worker)
        if not self._running:
            self._changed.wait(1)
        elif reply := self._transport.receive(self._running, _POLL_SECONDS):
            self._take(reply)
        for worker, running in list(self._running.items()):
            if time.monotonic() > running.deadline:
                self._replace(worker, "It took too long, so it was stopped. Is the reward very slow?")

    def _feed(self, worker: int) -> None:
        if worker in self._cold:
            self._cold.remove(worker)
            self._running[worker] = _Running(None)
            self._transport.send(worker, Job(jobs.warm_up, (worker != _QUICK_WORKER,)), None)
            return
        with self._database.transaction():
            job = self._database.row(_NEXT_JOB, worker != _QUICK_WORKER)
            if not job:
                return
            self._database.update("jobs", job["id"], state="running", attempts=job["attempts"] + 1)
        self._running[worker] = _Running(job, time.monotonic() + (job["task"]["timeout"] or math.inf))
        desk = jobs.Desk(self._folder, self.scratch(job["id"]))
        self._transport.send(worker, Job(jobs.work, (job["kind"], desk, job["task"])), None)

    def _take(self, reply: Reply) -> None:
        job = self._running.pop(reply.worker).job
        self._changed.set()
        if reply.traceback:
            log.error("A worker of the studio failed:\n%s", reply.traceback)
        if job and reply.traceback:
            self._finish(job, {"error": "The studio itself failed. Its terminal says why."})
        elif job:
            self._finish(job, *reply.result)

    def _replace(self, worker: int, error: str | None) -> None:
        """Without an `error`, the worker has died, and its job gets another try."""
        running = self._running.pop(worker, None)
        self._transport.replace(worker)
        if running and not running.job:
            time.sleep(1)  # or a worker that cannot start would be started without pause
        self._cold.add(worker)
        self._changed.set()
        if not (running and (job := running.job)):
            return
        if error or job["attempts"] + 1 >= _ATTEMPTS:
            self._finish(job, {"error": error or "Its worker kept dying. Is the computer out of memory?"})
        else:
            self._database.update("jobs", job["id"], state="waiting")

    def _finish(self, job: Row, outcome: Row, replay: str | None = None) -> None:
        state = "failed" if "error" in outcome else "done"
        self._database.update("jobs", job["id"], state=state, outcome=outcome, replay=replay)
        if "file" not in outcome:
            shutil.rmtree(self.scratch(job["id"]), ignore_errors=True)

    def replay(self, job: Row) -> Row | None:
        """That of a training run grows while it runs."""
        with suppress(RacecarError):
            if job["state"] != "done" and (so_far := LocalStore(self.scratch(job["id"])).get(jobs.PROGRESS)):
                return json.loads(so_far)
        return self._database.value("SELECT replay FROM jobs WHERE id = ?", job["id"])
