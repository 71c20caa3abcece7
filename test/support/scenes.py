"""What a command in this process has the built-in simulator drive."""

from contextlib import contextmanager
from unittest.mock import patch

from racecar_rl.sim.builtin import BuiltinSimulator


@contextmanager
def loaded_scenes():
    """Gives a dictionary, which gains the latest scene of each name."""
    scenes, load = {}, BuiltinSimulator.load

    def noting(simulator, name, scene):
        scenes[name] = scene
        load(simulator, name, scene)

    with patch.object(BuiltinSimulator, "load", noting):
        yield scenes


def cars_in(scenes):
    return {car.model for scene in scenes.values() for car in scene.cars}
