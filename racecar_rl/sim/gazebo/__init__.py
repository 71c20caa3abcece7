"""Gazebo as a Simulator. Each scene is a world in a process of its own, which `bridge` runs."""
