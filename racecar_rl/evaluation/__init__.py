"""Races, leaderboards and their results, free of ROS."""
