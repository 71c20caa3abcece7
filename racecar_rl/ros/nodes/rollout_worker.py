"""The rollout worker node. It takes its settings from the run that the training worker has made."""

from racecar_rl.ros import names
from racecar_rl.ros.clients import RosRecorder, RosSimulator, RosTrainer
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.ros.presence import Presence
from racecar_rl.workers.entries import car_names
from racecar_rl.workers.job import open_job
from racecar_rl.workers.phase import Phase
from racecar_rl.workers.rollout import roll_out
from racecar_rl.workers.summary import describe_training


def main() -> None:
    run_node("rollout_worker", _work)


def _work(node: RacecarNode) -> None:
    presence, trainer = Presence(node), RosTrainer(node)
    simulator, recorder = RosSimulator(node, names.PAUSE, names.UNPAUSE), RosRecorder(node, car_names(1))
    presence.announce(Phase.WAITING)
    job = open_job(trainer.run_location())
    presence.ready()
    result = roll_out(job, simulator, trainer, recorder, presence.announce)
    presence.report(result, describe_training(result))
