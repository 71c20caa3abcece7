"""From the `simulator` option to a simulator. Each is slow to import, so only the chosen one is."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from racecar_rl.settings.world import SimulatorName
from racecar_rl.sim.gazebo.installation import find_gazebo

if TYPE_CHECKING:
    from racecar_rl.sim.interface import Simulator


def check_simulator(name: SimulatorName) -> None:
    """Refuse one that is not installed. A job asks this before it writes anything."""
    if name == "gazebo":
        find_gazebo()


@contextmanager
def open_simulator(name: SimulatorName) -> Iterator["Simulator"]:
    """Any processes that it started end with the block."""
    if name == "builtin":
        from racecar_rl.sim.builtin import BuiltinSimulator

        yield BuiltinSimulator()
    else:
        from racecar_rl.sim.gazebo.simulator import GazeboSimulator

        with closing(GazeboSimulator()) as simulator:
            yield simulator
