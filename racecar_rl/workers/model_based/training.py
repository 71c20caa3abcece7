"""A model-based run from start to end."""

from dataclasses import replace

from racecar_rl.errors import InputError
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.kinds import checked_policy
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.interface import STEP_HZ, Simulator
from racecar_rl.store.lookup import FoundModel
from racecar_rl.store.run import FINISHED
from racecar_rl.workers.console import log, short
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.model_based.asynchronous import run_at_once
from racecar_rl.workers.model_based.exchange import Exchange
from racecar_rl.workers.model_based.manifest import manifest_of
from racecar_rl.workers.model_based.messages import Origin
from racecar_rl.workers.model_based.record import Record
from racecar_rl.workers.recorder import Recording
from racecar_rl.workers.results import TrainingResult
from racecar_rl.workers.timing import profiled


def check_parent(settings: TrainingSettings, parent: FoundModel) -> None:
    checked_policy(parent.checkpoint.model, parent.source)
    if not (graph := Origin.saved_in(parent.checkpoint.state).ensemble):
        raise InputError(
            f"{parent.source} cannot be continued by {settings.algorithm}: it has no dynamics ensemble."
        )
    biases = [
        x.shape for name, x in weights_of(graph).items() if name[0].isdecimal() and name.endswith("bias")
    ]
    members, layers = biases[0][0], tuple(shape[-1] for shape in biases[:-1])
    if (members, layers) != (settings.members, settings.model_layers):
        raise InputError(
            f"{parent.source} cannot be continued with these settings. "
            f"Keep its --members ({members}) and --model-layers ({', '.join(map(str, layers))})."
        )


def train(job: TrainingJob, simulator: Simulator, recorder: Recording) -> TrainingResult:
    """No checkpoint is evaluated while it learns, so no real step is spent on choosing one."""
    settings, run = job.settings, job.run
    log.info(
        "Training %s on %s, from the car's state, into %s",
        settings.algorithm.upper(),
        job.track_names,
        short(run.store.location),
    )
    run.store.delete(FINISHED)
    record = Record(job)
    selection = record.select(simulator, manifest_of(job).state.reward)
    learned = record.origin
    if not (job.resumed and record.schedule.annealing == 0):
        with profiled(job, "training_worker"):
            learned = _learn(job, Exchange(job, record), simulator)
        record.tick()
    steps = record.schedule.steps
    log.info(f"Learned from {steps:,} real steps, or {steps / STEP_HZ:.0f} s of driving.")
    record.save(learned)
    if settings.distill:
        record.save(learned, _distilled(job, record.latest, simulator))
    return record.conclude(selection, recorder)


def _distilled(job: TrainingJob, teacher: Model, simulator: Simulator) -> Model:
    from racecar_rl.workers.distilling import DEVIATION, Lesson, distil  # imports PyTorch

    settings = job.settings
    student = Manifest(
        metadata=job.metadata, network=settings.network, deviation=DEVIATION, reverse=settings.reverse
    )
    rules = replace(job.rules, max_steps=settings.episode_steps)
    return distil(teacher, Lesson(student, job.tracks, rules, settings.distill_steps), simulator).model


def _learn(job: TrainingJob, exchange: Exchange, simulator: Simulator) -> Origin:
    try:
        with exchange.record.saving_if_stopped(exchange.save):
            if job.settings.sync == "async":
                run_at_once(job, exchange, simulator)
            else:
                from racecar_rl.workers.model_based.sequential import take_turns  # imports PyTorch

                take_turns(job, exchange, simulator)
    finally:
        exchange.flush()
    assert exchange.learned
    return exchange.learned
