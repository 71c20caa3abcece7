"""The rollout worker node. It takes its settings from the run that the training worker has opened."""

from racecar_rl.errors import InputError
from racecar_rl.evaluation.summary import describe_training
from racecar_rl.ros import names
from racecar_rl.ros.clients import RosRecorder, RosSimulator, RosTrainer
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.ros.presence import Presence, WorkerPhase
from racecar_rl.settings.evaluation import car_names
from racecar_rl.settings.resolve import resolve_flags
from racecar_rl.settings.storage import StorageOptions
from racecar_rl.settings.values import parse_value
from racecar_rl.store.access import flush_uploads, open_output, use_storage
from racecar_rl.store.run import Run
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import profiled
from racecar_rl.training.rollout_worker import RolloutWorker


def main() -> None:
    run_node("rollout_worker", _work)


def _work(node: RacecarNode) -> None:
    use_storage(resolve_flags(node.flags(StorageOptions), StorageOptions))
    worker = parse_value(node.parameter("worker", 0, "This worker's index."), int, "worker")
    presence, trainer = Presence(node), RosTrainer(node, worker)
    simulator, recorder = RosSimulator(node, names.PAUSE, names.UNPAUSE), RosRecorder(node, car_names(1))
    presence.announce(WorkerPhase.WAITING)
    job = TrainingJob.stored_in(Run(open_output(trainer.run_location(), check=False))).with_local_code()
    if not 0 <= worker < job.settings.workers:
        raise InputError(f"worker cannot be {worker}: the run has workers 0 to {job.settings.workers - 1}.")
    presence.ready()
    update, state = trainer.join()
    with (
        profiled(job, f"rollout_worker_{worker}"),
        RolloutWorker(job.for_worker(worker), simulator, recorder, state) as rollout_worker,
    ):
        while not update.finished:
            presence.announce(WorkerPhase.TRAINING)
            trainer.send(rollout_worker.drive(update.model))
            if update.stored_as:
                presence.announce(WorkerPhase.EVALUATING)
                rollout_worker.rank(update)
            presence.announce(WorkerPhase.WAITING)
            update = trainer.receive()
        presence.announce(WorkerPhase.EVALUATING)
        result = rollout_worker.conclude(update)
    presence.announce(WorkerPhase.IDLE)
    flush_uploads()
    if result:
        presence.report(result, describe_training(result))
