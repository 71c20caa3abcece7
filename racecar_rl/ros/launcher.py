"""Starts a launch file's nodes where `ros2 launch` is not installed, and ends them all together."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Sequence

from racecar_rl.console import log
from racecar_rl.errors import RacecarError
from racecar_rl.ros.environment import describe_discovery, executable, node_environment
from racecar_rl.ros.graph import NodePlan

STOP_TIMEOUT = 10.0


def launch(nodes: Sequence[NodePlan], own_domain: bool) -> int:
    """Returns the exit status of the node that ended the job."""
    commands = [_command(node) for node in nodes]
    environment = os.environ | node_environment(own_domain)
    names = ", ".join(f"{node.namespace}/{node.executable}".lstrip("/") for node in nodes)
    domain = environment.get("ROS_DOMAIN_ID") or 0
    log.info("Starting %s with ROS_DOMAIN_ID=%s.\n%s", names, domain, describe_discovery())
    processes: list[subprocess.Popen] = []
    try:
        for command in commands:
            processes.append(subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL))
        while True:
            for node, process in zip(nodes, processes, strict=True):
                status = process.poll()
                if status is not None and status < 0:
                    raise RacecarError(
                        f"The {node.executable} node was ended by {signal.Signals(-status).name}."
                    )
                if status or (status == 0 and node.leads):
                    return status
            time.sleep(0.05)
    finally:
        _stop(processes)


def _command(node: NodePlan) -> list[str]:
    command = [str(executable(node.executable)), "--ros-args"]
    command += ["-r", f"__ns:=/{node.namespace}"] if node.namespace else []
    for name, value in node.parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]  # quoted, so it stays text
    return command


def _stop(processes: Sequence[subprocess.Popen]) -> None:
    for process in processes:
        process.send_signal(signal.SIGINT)
    deadline = time.monotonic() + STOP_TIMEOUT
    try:
        while time.monotonic() < deadline and any(process.poll() is None for process in processes):
            time.sleep(0.02)
    finally:
        for process in processes:
            process.kill()
            process.wait()
