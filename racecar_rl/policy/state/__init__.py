"""Policies that drive from the car's state and a map of the track, and the learned model of the car."""
