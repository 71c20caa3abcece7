"""Learners. They see arrays, never ROS or files."""
