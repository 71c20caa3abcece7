"""The simulator node: worlds that workers step in lock-step, or one that runs freely for any node."""

from racecar_rl.console import interrupted
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.ros.simulator_server import SimulatorServer
from racecar_rl.settings.resolve import resolve_simulation
from racecar_rl.settings.simulation import SimulationSettings
from racecar_rl.settings.values import parse_value
from racecar_rl.settings.world import SimulatorName
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import Simulator


def main() -> None:
    run_node("simulator", _work)


def _work(node: RacecarNode) -> None:
    free = node.parameter("free_running", False, "Run by the wall clock, driven by topics.")
    name = node.parameter("simulator", "builtin", "The built-in simulator, or Gazebo.")
    with open_simulator(parse_value(name, SimulatorName, "simulator")) as simulator:
        if parse_value(free, bool, "free_running"):
            _run_freely(node, simulator)
        else:
            SimulatorServer(node, simulator)
            node.serve()


def _run_freely(node: RacecarNode, simulator: Simulator) -> None:
    # Imported here, so that training does not wait for the renderer and the standard messages to load.
    from racecar_rl.evaluation.practice import plan_practice
    from racecar_rl.evaluation.summary import describe_race
    from racecar_rl.ros.clients import RosRecorder
    from racecar_rl.ros.free_running.server import FreeRunningServer
    from racecar_rl.ros.presence import reporter

    practice, report = plan_practice(resolve_simulation(node.flags(SimulationSettings))), reporter(node)
    server = FreeRunningServer(node, simulator, practice)
    server.serve()
    if server.race and server.race.drive.race_steps:
        # Ctrl-C has stopped the recorder's node too.
        recorder = RosRecorder(node, list(practice.cars))
        result = server.race.save(simulator, recorder, filmed=not interrupted.is_set())
        report(result, describe_race(result))
        result.require_saved()
