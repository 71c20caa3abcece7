"""How a rollout or evaluation worker shows itself: that it is ready, what it is doing, and its result."""

import json
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Empty

from racecar_rl.evaluation.results import RaceResult, TrainingResult
from racecar_rl.ros import names
from racecar_rl.ros.node import RacecarNode
from racecar_rl.settings.values import parse_value


class WorkerPhase(StrEnum):
    WAITING = "Waiting"
    TRAINING = "Training"
    EVALUATING = "Evaluating"
    IDLE = "Idle"


def reporter(node: RacecarNode) -> Callable[[TrainingResult | RaceResult, str], None]:
    """A function that prints a result, or the words for it, as the node's `json` parameter says."""
    as_json = parse_value(node.parameter("json", False, "Print the result as JSON."), bool, "json")
    return lambda result, words: print(json.dumps(asdict(result), indent=2) if as_json else words, flush=True)


class Presence:
    def __init__(self, node: RacecarNode) -> None:
        self._node = node
        self.report = reporter(node)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._phases = node.create_publisher(String, names.PHASE, latched)

    def ready(self) -> None:
        """The service's existence is the signal."""
        self._node.create_service(Empty, names.READY, lambda request, response: response)

    def announce(self, phase: WorkerPhase) -> None:
        self._phases.publish(String(data=phase.value))
