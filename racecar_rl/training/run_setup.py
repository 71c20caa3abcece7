"""Opens a run for training, new or resumed. Every input is checked before anything is written."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from racecar_rl.algorithms.registry import declaration_of, training_of
from racecar_rl.console import command_line, log, short
from racecar_rl.errors import InputError
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.settings.paths import lies_in
from racecar_rl.settings.record import SETTINGS, CodeOption
from racecar_rl.sim.choose import check_downloads
from racecar_rl.store.access import flush_uploads, open_output
from racecar_rl.store.clearing import clear_run, readable_record
from racecar_rl.store.code import CodeFiles, check_room_for_reward
from racecar_rl.store.inputs import store_inputs
from racecar_rl.store.local import LocalStore
from racecar_rl.store.lookup import BUNDLED, RUNS, new_run_folder
from racecar_rl.store.run import Run
from racecar_rl.training.announcing import say_parent, say_reward
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.plan import (
    TrainingPlan,
    check_machine,
    flags_to_start_again,
    locate,
    plan_training,
    run_to_resume,
)
from racecar_rl.training.resuming import resume

NOTHING_TO_RESUME = "Note: there is no checkpoint to resume from, so the run starts now."


@contextmanager
def open_for_training(flags: Mapping[str, object]) -> Iterator[TrainingJob]:
    """Holds the run's lock. `--resume` on a folder with no checkpoint yet starts the run."""
    flags, located = locate(flags)
    run = run_to_resume(located)
    with ExitStack() as lock:
        if run and run.checkpoints():
            lock.enter_context(run.store.writing())
            job = resume(run, flags)
        else:
            if run:
                flags = flags_to_start_again(run, flags, located)
            if located.resume:
                log.warning(NOTHING_TO_RESUME)
            job = _start(flags, lock)
        say_car(job.settings.simulator, job.metadata.car, job.tracks)
        _say_how_to_watch(job.run)
        yield job


def _start(flags: Mapping[str, object], lock: ExitStack) -> TrainingJob:
    plan = plan_training(flags)
    check_machine(plan.resolved.settings)
    training_of(plan.resolved.settings.algorithm).check_inputs(plan.resolved.settings, plan.resolved.metadata)
    check_downloads(plan.resolved.settings.simulator, plan.resolved.metadata.car, plan.tracks)
    trial = plan.try_reward()
    plan = plan.fitted_to(trial)
    settings, metadata, parent = plan.resolved.settings, plan.resolved.metadata, plan.parent
    code: dict[CodeOption, CodeFiles] = {}
    if trial:
        code["reward"] = CodeFiles.read(Path(settings.reward), trial.files)
    if settings.cues and "cues" in declaration_of(settings.algorithm).uses(settings):
        code["cues"] = CodeFiles.read(settings.cues, {})

    run = Run(open_output(settings.out or new_run_folder()))
    lock.enter_context(run.store.writing())
    _make_room(run, plan, code.get("reward"))
    store_inputs(run, settings, metadata, plan.tracks, plan.workers, code, plan.opponents)
    flush_uploads()  # other nodes read them
    if parent:
        say_parent(plan.resolved, parent)
    say_reward(settings)
    for note in (*plan.resolved.notes, *(trial.notes if trial else ())):
        log.warning("Note: %s", note)
    job = TrainingJob(
        settings,
        metadata,
        plan.tracks,
        plan.workers,
        run,
        parent.checkpoint if parent else None,
        opponents=plan.opponents,
    )
    was_in_the_run = any(lies_in(str(getattr(settings, option)), run.store.location) for option in code)
    return job.with_local_code() if was_in_the_run else job


def _say_how_to_watch(run: Run) -> None:
    if isinstance(run.store, LocalStore):
        folder = short(run.store.location)
        log.info("Watch it: %s", command_line("dashboard", *[folder] * (Path(folder).parent != RUNS)))


def _make_room(run: Run, plan: TrainingPlan, reward: CodeFiles | None) -> None:
    store, settings, parent = run.store, plan.resolved.settings, plan.parent
    if not store.list():
        return
    if not run.has(SETTINGS):
        raise InputError(f"{store.location} is not empty, and is not a run. Choose another --out.")
    if parent and parent.source not in BUNDLED and lies_in(parent.source, store.location):
        raise InputError(f"{store.location} is the parent's own folder. Choose another --out.")
    if (run.checkpoints() or (store.list("metrics") and not settings.resume)) and not settings.overwrite:
        raise InputError(
            f"{store.location} already holds a run. Add --resume or --overwrite, or choose another --out."
        )
    if reward:
        check_room_for_reward(run, readable_record(run), reward)
    clear_run(run)
