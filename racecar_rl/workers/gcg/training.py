"""A GCG run from start to end."""

from pathlib import Path

from racecar_rl.errors import InputError
from racecar_rl.policy.kinds import checked_policy
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.interface import Simulator
from racecar_rl.store.access import open_store
from racecar_rl.store.lookup import FoundModel
from racecar_rl.store.rollouts import Rollouts
from racecar_rl.store.run import FINISHED, READY
from racecar_rl.workers.console import command_line, log, short
from racecar_rl.workers.gcg.labeller import Labeller
from racecar_rl.workers.gcg.manifest import design_of, inherited
from racecar_rl.workers.gcg.modes import Apart, Offline, Online
from racecar_rl.workers.gcg.trainer import Trainer
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.recorder import Recording
from racecar_rl.workers.results import TrainingResult
from racecar_rl.workers.timing import profiled


def check_inputs(settings: TrainingSettings) -> None:
    labeller = Labeller(settings.cues)
    if settings.out and Path(settings.out).resolve() in (Path(name).resolve() for name in settings.rollouts):
        raise InputError(f"{settings.out} holds the rollouts to learn from. Choose another --out.")
    for store in map(open_store, settings.rollouts):
        if not (episodes := next(Rollouts(store).news(), None)):
            raise InputError(f"{store.location} holds no rollouts. `racecar rollouts record` makes some.")
        labeller.complete(episodes[0])


def check_parent(settings: TrainingSettings, parent: FoundModel) -> None:
    if parent.checkpoint.model.manifest.kind != "gcg":
        record = command_line("rollouts", "record", short(parent.source), "--out", "FOLDER")
        raise InputError(f"{parent.source} is not a GCG model. Give --rollouts FOLDER after: {record}")
    checked_policy(parent.checkpoint.model, parent.source)
    inherited(settings, design_of(settings, Labeller(settings.cues)), parent.checkpoint.model, parent.source)


def train(job: TrainingJob, simulator: Simulator, recorder: Recording) -> TrainingResult:
    settings, run, where = job.settings, job.run, short(job.run.store.location)
    run.store.delete(FINISHED)
    log.info("Training GCG (%s) into %s", settings.preset, where)
    with profiled(job, "training_worker"):
        if settings.collect == "here":
            with simulator.running():
                trainer = _learn(Online(job, simulator))
        elif settings.collect == "apart":
            log.info("Drive for it: %s", command_line("rollouts", "drive", where))
            trainer = _learn(Apart(job, simulator))
        else:
            trainer = _learn(Offline(job, simulator))
    return trainer.journal.conclude(trainer.selection, recorder)


def _learn(trainer: Trainer) -> Trainer:
    with trainer.journal.saving_if_stopped(trainer.save):
        trainer.job.run.flag(READY)
        trainer.journal.start_clock()
        trainer.run()
    trainer.save()
    trainer.write_row()
    return trainer
