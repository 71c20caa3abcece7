"""Makes Gazebo's sensors fire on one tick, and collects what they saw."""

import array
import queue
from typing import Any

from gz.msgs.boolean_pb2 import Boolean
from gz.msgs.image_pb2 import Image
from gz.msgs.laserscan_pb2 import LaserScan
from gz.transport import Node


class Sensor:
    def __init__(self, name: str) -> None:
        self._topic, self._node = f"/{name}", Node()
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def is_ready(self) -> bool:
        """The renderer comes up in a thread of its own."""
        return self._topic in self._node.topic_list()


class Camera(Sensor):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._node.subscribe(Image, self._topic, self._messages.put)
        self._trigger = self._node.advertise(f"{self._topic}/trigger", Boolean)

    def is_ready(self) -> bool:
        return super().is_ready() and self._trigger.has_connections()

    def arm(self) -> None:
        self._trigger.publish(Boolean(data=True))

    def read(self, stamp: float) -> bytes:
        """A trigger gives one frame. A renderer that is still at work takes it a tick before `stamp`."""
        return self._messages.get().data


class Lidar(Sensor):
    def arm(self) -> None:
        self._node.subscribe(LaserScan, self._topic, self._messages.put)

    def read(self, stamp: float) -> bytes:
        scan = self._messages.get()
        while scan.header.stamp.sec + scan.header.stamp.nsec * 1e-9 < stamp - 1e-4:
            scan = self._messages.get()
        self._node.unsubscribe(self._topic)
        return array.array("f", scan.ranges).tobytes()
