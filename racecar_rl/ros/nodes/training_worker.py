"""The training worker node: takes options as parameters, and answers experience with checkpoints.

With GCG or a model-based algorithm it drives the simulator itself, and reports the result.
"""

from racecar_rl.algorithms.model_free.training import train_with
from racecar_rl.algorithms.registry import traits_of
from racecar_rl.errors import InputError
from racecar_rl.evaluation.summary import describe_training
from racecar_rl.ros import names
from racecar_rl.ros.clients import RosRecorder, RosSimulator
from racecar_rl.ros.collector import RosCollector
from racecar_rl.ros.graph import ONLY_WITHOUT_ROS
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.ros.presence import Presence, WorkerPhase
from racecar_rl.settings.evaluation import car_names
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.access import flush_uploads
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import profiled
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.training.runner import train


def main() -> None:
    run_node("training_worker", _work)


def _work(node: RacecarNode) -> None:
    with open_for_training(node.flags(TrainingSettings)) as job:
        if job.settings.device == "cuda":
            raise InputError(ONLY_WITHOUT_ROS)
        if not traits_of(job.settings.algorithm).model_free:
            return _train_alone(node, job)
        with profiled(job, "training_worker"):
            train_with(job, collector := RosCollector(job, node))
    collector.linger()


def _train_alone(node: RacecarNode, job: TrainingJob) -> None:
    presence = Presence(node)
    simulator, recorder = RosSimulator(node, names.PAUSE, names.UNPAUSE), RosRecorder(node, car_names(1))
    presence.ready()
    presence.announce(WorkerPhase.TRAINING)
    result = train(job, simulator, recorder)
    flush_uploads()
    presence.announce(WorkerPhase.IDLE)
    presence.report(result, describe_training(result))
