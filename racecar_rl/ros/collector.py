"""The training node's collector, which the rollout_worker nodes call as a service."""

import contextlib
import time
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Trigger

import racecar_rl.srv as srv
from racecar_rl.console import PEER_TIMEOUT
from racecar_rl.errors import RacecarError
from racecar_rl.ros import names
from racecar_rl.ros.experience import delivery_of, experience_response
from racecar_rl.ros.node import VANISHED_SECONDS, RacecarNode
from racecar_rl.training.collector import WorkerCollector
from racecar_rl.training.interface import Update
from racecar_rl.training.job import TrainingJob

LINGER_SECONDS = 600.0
"""How long a finished trainer stays for workers that have yet to hear of it."""


class RosCollector(WorkerCollector):
    def __init__(self, job: TrainingJob, node: RacecarNode) -> None:
        super().__init__(job)
        self._node = node
        self._next_update = Future()
        self._heard = self._whole = time.monotonic()
        self._joined: set[int] = set()
        self._unanswered = 0
        run = Trigger.Response(success=True, message=job.run.store.location)
        node.create_service(Trigger, names.GET_RUN, lambda request, response: run)
        node.create_service(
            srv.Experience, names.EXPERIENCE, self._answer, callback_group=ReentrantCallbackGroup()
        )

    def conclude(self, final: Update) -> None:
        """The rollout worker tests the best model, and reports the result."""
        self.start(final)

    def linger(self) -> None:
        """A node's replies are lost with it, so it stays until its workers have gone."""
        with contextlib.suppress(KeyboardInterrupt):
            while (self._clients() or not self._joined) and time.monotonic() - self._heard < LINGER_SECONDS:
                self._node.spin_once()

    def _deal(self) -> None:
        done, self._next_update = self._next_update, Future()
        self._heard = self._whole = time.monotonic()
        done.set_result(None)
        while self._unanswered > len(self._held_back):
            self._node.wake()
            self._node.spin_once()

    def _receive(self) -> None:
        self._node.spin_once()
        if self._clients() >= len(self._joined):
            self._whole = time.monotonic()
        if time.monotonic() - self._whole > VANISHED_SECONDS:
            raise RacecarError("Lost a rollout_worker node: it has stopped.")
        if time.monotonic() - self._heard > PEER_TIMEOUT:
            raise RacecarError(f"Gave up after {PEER_TIMEOUT:g} s of waiting for experience.")

    async def _answer(self, request: Any, response: Any) -> Any:
        worker = request.worker
        self._joined.add(worker)
        if not request.arrays:
            return experience_response(self._update_for(worker), self._states[worker])
        self._accept(delivery_of(request))
        if worker in self._held_back:
            self._unanswered += 1
            await self._next_update
            self._unanswered -= 1
        return experience_response(self._update_for(worker), {})

    def _clients(self) -> int:
        return self._node.count_clients(self._node.resolve_service_name(names.EXPERIENCE))
