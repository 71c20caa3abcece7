"""The simulator node: worlds that workers step through a service, in lock-step."""

from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.ros.simulator_server import SimulatorServer
from racecar_rl.sim.builtin import BuiltinSimulator


def main() -> None:
    run_node("simulator", _work)


def _work(node: RacecarNode) -> None:
    SimulatorServer(node, BuiltinSimulator())
    node.serve()
