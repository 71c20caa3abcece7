"""The training worker node: takes options as parameters, and answers experience with checkpoints."""

from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.ros.trainer_server import TrainerServer
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.workers.opening import open_for_training
from racecar_rl.workers.timing import profiled


def main() -> None:
    run_node("training_worker", _work)


def _work(node: RacecarNode) -> None:
    with open_for_training(node.flags(TrainingSettings)) as job:
        from racecar_rl.workers.training import Trainer  # slow to import, so bad input is refused first

        with profiled(job, "training_worker"), Trainer(job) as trainer:
            server = TrainerServer(node, trainer, job.run.store.location)
            server.serve()
    server.linger()
