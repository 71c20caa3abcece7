"""Run the simulator in real time, for any node to drive. `--show-args` lists the options."""

from launch import LaunchDescription

from racecar_rl.ros.launch_actions import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("simulator.launch.py")
