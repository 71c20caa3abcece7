"""What all our nodes share: starting, stopping, parameters, and calls that cannot wait for ever."""

import os
import signal
import threading
import time
from collections.abc import Callable, Collection
from typing import Any, NoReturn

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from racecar_rl.console import run_and_exit, until_interrupted, wait_for
from racecar_rl.errors import RacecarError
from racecar_rl.ros.environment import LAUNCHER_PID, limit_discovery
from racecar_rl.settings.option import Options, describe
from racecar_rl.track.load import worlds_folder

START_TIMEOUT = 300.0
"""Seconds for another node to appear. On a first run it has kernels to compile."""
CALL_TIMEOUT = 300.0
VANISHED_SECONDS = 3.0
"""How long a service must be missing for its node to count as gone."""


class RacecarNode(Node):
    """Spun by its own worker loop, one callback at a time."""

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)

    def spin_once(self, timeout: float = 0.1) -> None:
        """The time-out lets Python handle Ctrl-C."""
        self._spinner.spin_once(timeout)

    def wake(self) -> None:
        """Make the next spin look again at callbacks that await something."""
        self._spinner.wake()

    def serve(self, until: Callable[[], bool] = lambda: False) -> None:
        """Until Ctrl-C, which is how a node that only serves others is told that the job is over."""
        with until_interrupted():
            while not until():
                self.spin_once()

    def parameter(self, name: str, default: Any, description: str, read_only: bool = True) -> Any:
        if not self.has_parameter(name):
            descriptor = ParameterDescriptor(
                description=description, read_only=read_only, dynamic_typing=True
            )
            self.declare_parameter(name, default, descriptor)
        return self.get_parameter(name).value

    def flags(self, settings: type[Options], changeable: Collection[str] = ()) -> dict[str, object]:
        """The options that were given as parameters, under their own names or DeepRacer's."""
        given: dict[str, object] = {}
        for option in describe(settings):
            aliases = [
                self.get_parameter(key).value for key in option.aliases.yaml if self.has_parameter(key)
            ]
            values = [
                self.parameter(option.name, "", option.description, option.name not in changeable),
                *aliases,
            ]
            if values := [value for value in values if value != ""]:
                given[option.name] = (
                    values[0] if isinstance(values[0], str | int | float) else list(values[0])
                )
        return given


class Remote:
    """A service of another node."""

    def __init__(self, node: RacecarNode, kind: Any, name: str, owner: str) -> None:
        self._node, self._client = node, node.create_client(kind, name)
        self._what = f"the {owner} node's service {node.resolve_service_name(name)}"
        self._found = False

    def send(self, request: Any = None) -> Any:
        """Returns a future."""
        if not self._found:
            wait_for(self._what, self._is_found, START_TIMEOUT, pause=0)
            self._found = True
        return self._client.call_async(request or self._client.srv_type.Request())

    def reply(self, future: Any, timeout: float = CALL_TIMEOUT) -> Any:
        last_seen = time.monotonic()

        def arrived() -> bool:
            nonlocal last_seen
            if not future.done():
                self._node.spin_once()
            if future.done():
                return True
            if self._client.service_is_ready():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > VANISHED_SECONDS:
                raise RacecarError(f"Lost {self._what}: the node has stopped.")
            return False

        wait_for(f"a reply from {self._what}", arrived, timeout, pause=0)
        return future.result()

    def call(self, request: Any = None) -> Any:
        return self.reply(self.send(request))

    def _is_found(self) -> bool:
        self._node.spin_once(0.02)  # so that this node's own services answer meanwhile
        return self._client.service_is_ready()


def run_node(name: str, work: Callable[[RacecarNode], None]) -> NoReturn:
    def main() -> None:
        limit_discovery()
        os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(worlds_folder() / "fastdds.xml"))
        if launcher := os.environ.get(LAUNCHER_PID):
            threading.Thread(target=_outlive_nobody, args=[int(launcher)], daemon=True).start()
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        try:
            node = RacecarNode(name)
            try:
                work(node)
            finally:
                node.destroy_node()
        finally:
            rclpy.try_shutdown()

    run_and_exit(main)


def _outlive_nobody(launcher: int) -> None:
    """Stop as on Ctrl-C once the launcher is gone, even if it was killed outright."""
    while os.getppid() == launcher:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
