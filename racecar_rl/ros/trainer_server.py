"""Offers a Trainer as services."""

import contextlib
import time
from typing import TYPE_CHECKING, Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Trigger

import racecar_rl.srv as srv
from racecar_rl.errors import RacecarError
from racecar_rl.ros import names
from racecar_rl.ros.messages import delivery_of, experience_response
from racecar_rl.ros.node import VANISHED_SECONDS, RacecarNode
from racecar_rl.workers.channel import PEER_TIMEOUT

if TYPE_CHECKING:
    from racecar_rl.workers.training import Trainer

LINGER_SECONDS = 600.0
"""How long a finished trainer stays for workers that have yet to hear of it."""


class TrainerServer:
    def __init__(self, node: RacecarNode, trainer: "Trainer", location: str) -> None:
        self._node, self._trainer = node, trainer
        self._next_update, self._heard = Future(), time.monotonic()
        self._joined: set[int] = set()
        run = Trigger.Response(success=True, message=location)
        node.create_service(Trigger, names.GET_RUN, lambda request, response: run)
        node.create_service(
            srv.Experience, names.EXPERIENCE, self._answer, callback_group=ReentrantCallbackGroup()
        )

    def serve(self) -> None:
        """Until the trainer has finished."""
        whole = time.monotonic()
        while not self._trainer.finished:
            self._node.spin_once()
            if self._trainer.can_learn:
                self._trainer.learn()
                done, self._next_update, self._heard = self._next_update, Future(), time.monotonic()
                done.set_result(None)
                self._node.wake()
            if self._clients() >= len(self._joined):
                whole = time.monotonic()
            if time.monotonic() - whole > VANISHED_SECONDS:
                raise RacecarError("Lost a rollout_worker node: it has stopped.")
            if time.monotonic() - self._heard > PEER_TIMEOUT:
                raise RacecarError(f"Gave up after {PEER_TIMEOUT:g} s of waiting for experience.")

    def linger(self) -> None:
        """A node's replies are lost with it, so it stays until its workers have gone."""
        with contextlib.suppress(KeyboardInterrupt):
            while (self._clients() or not self._joined) and time.monotonic() - self._heard < LINGER_SECONDS:
                self._node.spin_once()

    async def _answer(self, request: Any, response: Any) -> Any:
        trainer, worker = self._trainer, request.worker
        self._joined.add(worker)
        if not request.arrays:
            return experience_response(trainer.update_for(worker), trainer.state_of(worker))
        trainer.accept(delivery_of(request))
        if trainer.holds_back(worker):
            await self._next_update
        return experience_response(trainer.update_for(worker), {})

    def _clients(self) -> int:
        return self._node.count_clients(self._node.resolve_service_name(names.EXPERIENCE))
