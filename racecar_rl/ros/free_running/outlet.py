"""Publishers that cost nothing while nobody listens."""

from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from racecar_rl.ros.node import RacecarNode


class Outlet:
    """Reliable, so that subscribers of either kind hear it."""

    def __init__(self, node: RacecarNode, kind: Any, name: str, build: Callable[[], Any]) -> None:
        self._publisher, self._build = node.create_publisher(kind, name, 10), build

    def publish(self) -> None:
        if self._publisher.get_subscription_count():
            self._publisher.publish(self._build())


def latch(node: RacecarNode, name: str, message: Any) -> None:
    """Publish once, for whoever subscribes at any time."""
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_publisher(type(message), name, latched).publish(message)
