"""Runs in Gazebo's own Python, as the top-level package `bridge`. It can import nothing else of ours."""
