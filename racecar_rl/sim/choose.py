"""From the `simulator` option to a simulator. Each is slow to import, so only the chosen one is."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from racecar_rl.settings.world import TODAYS_CAR, SimulatorName
from racecar_rl.sim.gazebo.installation import find_gazebo

if TYPE_CHECKING:
    from racecar_rl.sim.interface import Simulator
    from racecar_rl.track.track import Track


def check_simulator(name: SimulatorName) -> None:
    """Refuse one that is not installed. A job asks this before it writes anything."""
    if name == "gazebo":
        find_gazebo()


def check_downloads(name: SimulatorName, car: str, tracks: Sequence["Track"]) -> None:
    """Refuse a damaged file of DeepRacer's that the job would use. It asks this before it writes anything."""
    if name == "gazebo":
        from racecar_rl.track.simapp import check_car, has_car, world_file

        for track in tracks:
            world_file(track)
        if car == TODAYS_CAR and has_car():
            check_car()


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
