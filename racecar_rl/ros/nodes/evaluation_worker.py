"""The evaluation worker node. It takes options as parameters, and DeepRacer's flags on its command line."""

import sys

from rclpy.utilities import remove_ros_args

from racecar_rl.evaluation.race import plan_event
from racecar_rl.evaluation.summary import describe_race
from racecar_rl.ros import names
from racecar_rl.ros.clients import RosRecorder, RosSimulator
from racecar_rl.ros.deepracer_flags import read_flags, with_deepracer_defaults
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.ros.presence import Presence, WorkerPhase
from racecar_rl.settings.evaluation import EvaluationSettings, car_names
from racecar_rl.settings.values import parse_value


def main() -> None:
    run_node("evaluation_worker", _work)


def _work(node: RacecarNode) -> None:
    flags = read_flags(remove_ros_args(sys.argv)[1:], node.flags(EvaluationSettings))
    name = "deepracer_defaults"
    if parse_value(node.parameter(name, True, "Take DeepRacer's defaults, not ours."), bool, name):
        flags = with_deepracer_defaults(flags)
    presence, simulator = Presence(node), RosSimulator(node, names.PAUSE_DR, names.UNPAUSE_DR)
    presence.announce(WorkerPhase.WAITING)
    event = plan_event(flags)
    recorder = RosRecorder(node, car_names(event.cars))
    presence.ready()
    presence.announce(WorkerPhase.EVALUATING)
    result = event.run(simulator, recorder)
    presence.announce(WorkerPhase.IDLE)
    presence.report(result, describe_race(result))
    result.require_saved()
