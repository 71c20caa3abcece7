"""The training worker node: takes options as parameters, and answers experience with checkpoints."""

import contextlib
import time
from typing import Any

from std_srvs.srv import Trigger

import racecar_rl.srv as srv
from racecar_rl.errors import RacecarError
from racecar_rl.learn.segment import Segment
from racecar_rl.ros import names
from racecar_rl.ros.messages import arrays_of, experience_response
from racecar_rl.ros.node import VANISHED_SECONDS, RacecarNode, run_node
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.workers.channel import PEER_TIMEOUT
from racecar_rl.workers.job import create_job

LINGER_SECONDS = 10.0
"""How long the node stays after its last reply, which would be lost with it if still on its way."""


def main() -> None:
    run_node("training_worker", _work)


def _work(node: RacecarNode) -> None:
    job = create_job(node.flags(TrainingSettings))
    from racecar_rl.workers.training import Trainer  # after the checks, so that bad input is refused at once

    heard, seen = time.monotonic(), None

    def learn(request: Any, response: Any) -> Any:
        nonlocal heard
        update = trainer.learn(Segment.from_arrays(request.checkpoint, arrays_of(request.arrays)))
        heard = time.monotonic()
        return experience_response(update)

    def has_client() -> bool:
        return node.count_clients(node.resolve_service_name(names.EXPERIENCE)) > 0

    with Trainer(job) as trainer:
        run = Trigger.Response(success=True, message=job.run.store.location)
        node.create_service(Trigger, names.GET_RUN, lambda request, response: run)
        node.create_service(srv.Experience, names.EXPERIENCE, learn)
        while not trainer.finished:
            node.spin_once()
            seen = time.monotonic() if has_client() else seen
            if seen and time.monotonic() - seen > VANISHED_SECONDS:
                raise RacecarError("Lost the rollout_worker node: it has stopped.")
            if time.monotonic() - heard > PEER_TIMEOUT:
                raise RacecarError(f"Gave up after {PEER_TIMEOUT:g} s of waiting for experience.")
    with contextlib.suppress(KeyboardInterrupt):
        while has_client() and time.monotonic() - heard < LINGER_SECONDS:
            node.spin_once()
