"""The training worker node: takes options as parameters, and answers experience with checkpoints.

With any algorithm but PPO and SAC it drives the simulator itself, and reports the result.
"""

from racecar_rl.ros import names
from racecar_rl.ros.clients import RosRecorder, RosSimulator
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.ros.presence import Presence
from racecar_rl.ros.trainer_server import TrainerServer
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.access import flush_uploads
from racecar_rl.workers.entries import car_names
from racecar_rl.workers.families import Loops, loops_of
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.opening import open_for_training
from racecar_rl.workers.phase import Phase
from racecar_rl.workers.summary import describe_training
from racecar_rl.workers.timing import profiled


def main() -> None:
    run_node("training_worker", _work)


def _work(node: RacecarNode) -> None:
    with open_for_training(node.flags(TrainingSettings)) as job:
        if loops := loops_of(job.settings.algorithm):
            return _train_alone(node, job, loops)
        from racecar_rl.workers.training import Trainer  # slow to import, so bad input is refused first

        with profiled(job, "training_worker"), Trainer(job) as trainer:
            server = TrainerServer(node, trainer, job.run.store.location)
            server.serve()
    server.linger()


def _train_alone(node: RacecarNode, job: TrainingJob, loops: Loops) -> None:
    presence = Presence(node)
    simulator, recorder = RosSimulator(node, names.PAUSE, names.UNPAUSE), RosRecorder(node, car_names(1))
    presence.ready()
    presence.announce(Phase.TRAINING)
    result = loops.train(job, simulator, recorder)
    flush_uploads()
    presence.announce(Phase.IDLE)
    presence.report(result, describe_training(result))
