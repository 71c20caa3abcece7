"""Turns graph.py's data into the actions of ROS 2's launch system.

`ros2 launch` runs on the system's Python, which may lack our dependencies. So this module imports none of
them, and asks the racecar command for the data.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import PurePath
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from racecar_rl.ros.environment import describe_discovery, executable, node_environment

_ADDED_BY_ROS2_LAUNCH = {"launch-prefix", "launch-prefix-filter"}


def launch_description(file: str) -> LaunchDescription:
    arguments = _ask(file, "--show-args")
    declarations = [
        DeclareLaunchArgument(name, default_value="", description=text) for name, text in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_start, args=[file, list(arguments)])])


def _start(context: LaunchContext, file: str, names: list[str]) -> list[Any]:
    given = [f"{name}:={context.launch_configurations[name]}" for name in names]
    if any(PurePath(word).name == file for word in sys.argv):
        # The command line is this file's own, not an including one's. So its misspelt and repeated
        # arguments, which `ros2 launch` passes over, are handed on as they were typed.
        counts = Counter(map(_name, context.argv))
        typed = {name for name in counts if name not in names or counts[name] > 1} - _ADDED_BY_ROS2_LAUNCH
        given = [word for word in given if _name(word) not in typed]
        given += [word for word in context.argv if _name(word) in typed]
    plan = _ask(file, "--plan", *given)
    environment = node_environment(plan["own_domain"])
    actions = [
        Node(
            package="racecar_rl",
            executable=node["executable"],
            namespace=node["namespace"] or None,
            parameters=[
                {name: ParameterValue(value, value_type=str) for name, value in node["parameters"].items()}
            ],
            additional_env=environment,
            output="screen",
            on_exit=lambda event, context, node=node: _on_exit(node, event.returncode, context),
        )
        for node in plan["nodes"]
    ]
    domain = environment.get("ROS_DOMAIN_ID")
    said = [LogInfo(msg=f"This job has ROS_DOMAIN_ID={domain}.")] if domain else []
    return [*said, LogInfo(msg=describe_discovery()), *actions]


def _name(argument: str) -> str:
    return argument.partition(":=")[0]


def _on_exit(node: dict[str, Any], status: int, context: LaunchContext) -> Any:
    if context.is_shutdown:
        return None
    if status:  # only an exception makes `ros2 launch` exit with a failure
        raise RuntimeError(f"The {node['executable']} node failed with status {status}.")
    return Shutdown(reason="the job is done") if node["leads"] else None


def _ask(*words: str) -> Any:
    result = subprocess.run(
        [executable("racecar"), "launch", *words, "--json"], capture_output=True, text=True
    )
    if result.returncode:
        raise RuntimeError(result.stderr.strip().removeprefix("Error: "))
    return json.loads(result.stdout)
