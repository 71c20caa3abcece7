"""Searches for the fastest reliable model: short runs, longer ones for the best, and the winner's."""

import json
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import optuna
from optuna.trial import TrialState

from racecar_rl import api
from racecar_rl.algorithms.registry import declaration_of, training_of
from racecar_rl.cache import scratch_folder
from racecar_rl.console import log, short
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.experiments import search_space
from racecar_rl.experiments.runs import noting, open_pool, train_or_resume
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.parallel.transport import Worker
from racecar_rl.policy.kinds import policy_of, training_policy
from racecar_rl.race.driving import Policy
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.csv_file import csv_file
from racecar_rl.settings.document import DEFAULT
from racecar_rl.settings.evaluation import PenaltyOptions
from racecar_rl.settings.resolve import absolute_flags
from racecar_rl.settings.text import read_text
from racecar_rl.store.local import LocalStore
from racecar_rl.store.run import Run
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.plan import plan_training
from racecar_rl.training.standard_test import drive_laps, standard_rules

SEARCH_SHARE, WINNER_SHARE = 0.6, 0.33
"""Of the time. The rest is for starting, and for the winner's test."""
FIRST_RUNG, REDUCTION = 1 / 100, 3
"""A trial trains for that share of the time. The best third go on, to three times as long."""
SEARCH_TRIALS, FINAL_TRIALS, RESETS = 40, 200, 10
TABLE, WINNER = "trials.csv", "best"


class Pace(NamedTuple):
    lap_seconds: float
    """The mean, with penalties. A lap that ran out of resets is extended at its own pace."""
    clean: float
    """The percentage of laps without an incident."""


@dataclass(frozen=True)
class TuningResult:
    run: str
    seconds: float
    trials: int
    stopped_early: int
    values: dict[str, Any]
    steps: int
    test_trials: int
    lap_seconds: float
    clean: float


class _Rung(NamedTuple):
    pace: Pace
    steps_per_second: float


class Search:
    """An option that the user has given, by flag or in a file, stays as it is."""

    def __init__(self, flags: Mapping[str, Any], seconds: float) -> None:
        self._began, self._seconds = time.monotonic(), seconds
        self._flags = absolute_flags(flags)
        if plan_training(self._flags).resolved.origins["reward"] == DEFAULT:
            self._flags["reward"] = "lap-time"
        plan = plan_training(self._flags)
        settings, origins, self._metadata = (
            plan.resolved.settings,
            plan.resolved.origins,
            plan.resolved.metadata,
        )
        if not (declaration := declaration_of(settings.algorithm)).model_free:
            raise InputError(
                f"racecar tune searches for model-free algorithms, and {settings.algorithm} is not one."
            )
        training_of(settings.algorithm).check_inputs(settings, self._metadata)
        free = [name for name in search_space.HYPERPARAMETERS if origins[name] == DEFAULT]
        self._space = {
            name: search_space.HYPERPARAMETERS[name] for name in free if name in declaration.uses(settings)
        }
        self._first = {name: getattr(settings, name) for name in self._space}
        self._is_discrete = isinstance(self._metadata.actions, DiscreteActions)
        if not settings.model_metadata:
            self._space |= search_space.RANGES | (search_space.CHOICES if self._is_discrete else {})
            self._first |= {name: x for name, x in search_space.FIRST_ACTIONS.items() if name in self._space}
        self._reward, trial = Path(settings.reward), plan.try_reward()
        for note in (*plan.resolved.notes, *(trial.notes if trial else ())):
            log.warning("Note: %s", note)
        self._source = read_text(self._reward) if trial else ""
        self._helpers = trial.files if trial else {}
        self._constants = search_space.marked_constants(self._source, short(str(self._reward)))
        self._space |= {name: each.distribution for name, each in self._constants.items()}
        self._first |= {name: each.value for name, each in self._constants.items()}
        if not self._space:
            raise InputError("Nothing is left to search for. Leave out --model-metadata, or mark a constant.")
        self._seed = settings.seed

    def run(self, out: Path, jobs: int | None = None) -> TuningResult:
        store = LocalStore(out)
        if store.list():
            raise InputError(f"{short(str(out))} is not empty. Choose another --out.")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=self._seed, n_startup_trials=6),
            pruner=optuna.pruners.SuccessiveHalvingPruner(1, REDUCTION),
        )
        study.enqueue_trial(self._first)
        log.info("Searching for %.0f s over: %s.", SEARCH_SHARE * self._seconds, ", ".join(self._space))
        with store.writing(), scratch_folder() as scratch:
            self._search(study, store, scratch, jobs or usable_cores())
            if not (scored := [each for each in study.trials if each.intermediate_values]):
                raise RacecarError(
                    f"No trial could be trained. {study.trials[0].user_attrs.get('error', '')}"
                )
            best = min(scored, key=lambda each: (-(each.last_step or 0), each.user_attrs["lap_seconds"]))
            # In steps, so that the run can be repeated exactly. Alone, it has a second core to learn on.
            left = max(
                self._seconds * (SEARCH_SHARE + WINNER_SHARE) - self._elapsed, self._seconds * FIRST_RUNG
            )
            steps = int(float(f"{left * best.user_attrs['steps_per_second']:.2g}"))
            log.info("Training the winner, trial %d, for %s steps.", best.number, f"{steps:,}")
            flags = self._flags_of(best.params, scratch / WINNER)
            flags = {"final_video": False, **flags, "steps": steps, "out": out / WINNER}
            trained = api.train(**flags).result
        assert trained
        job = TrainingJob.stored_in(Run(LocalStore(out / WINNER)))
        pace = _pace(job, policy_of(job.run.load(trained.checkpoint).model), is_final=True)
        stopped = sum(each.state == TrialState.PRUNED for each in study.trials)
        return TuningResult(
            trained.run,
            self._elapsed,
            len(study.trials),
            stopped,
            _rounded(best.params),
            trained.steps,
            FINAL_TRIALS,
            *pace,
        )

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    def _search(self, study: optuna.Study, store: LocalStore, scratch: Path, jobs: int) -> None:
        under_way: dict[int, tuple[optuna.Trial, int]] = {}
        rung_seconds = FIRST_RUNG * self._seconds

        def start(worker: int, trial: optuna.Trial, length: int) -> None:
            flags = self._flags_of(trial.params, scratch / str(trial.number))
            flags |= {"seconds": length * rung_seconds, "out": str(scratch / str(trial.number) / "run")}
            pool.submit(worker, _train_rung, flags | ({"compile_reward": False} if self._constants else {}))
            under_way[worker] = trial, length

        with open_pool(jobs) as pool:
            for worker in range(jobs):
                start(worker, study.ask(self._space), 1)
            while under_way:
                worker, outcome = pool.next_result()
                trial, length = under_way.pop(worker)
                left = SEARCH_SHARE * self._seconds - self._elapsed
                if isinstance(outcome, str):
                    trial.set_user_attr("error", outcome)
                    study.tell(trial, state=TrialState.FAIL)
                    log.warning("Trial %d failed: %s", trial.number, outcome)
                else:
                    for name, value in (
                        outcome.pace._asdict() | {"steps_per_second": outcome.steps_per_second}
                    ).items():
                        trial.set_user_attr(name, value)
                    trial.report(outcome.pace.lap_seconds, length)
                    log.info(
                        "%6.1f s   trial %3d, after %4.1f s:   lap %6.2f s   clean %3.0f %%",
                        *(self._elapsed, trial.number, length * rung_seconds, *outcome.pace),
                    )
                    if length == 1 and not trial.should_prune() and left > (REDUCTION - 1) * rung_seconds:
                        start(worker, trial, REDUCTION)
                        continue
                    if length == 1:
                        study.tell(trial, state=TrialState.PRUNED)
                    else:
                        study.tell(trial, outcome.pace.lap_seconds)
                shutil.rmtree(scratch / str(trial.number), ignore_errors=True)
                store.put(TABLE, _table(study))
                if left > rung_seconds:
                    start(worker, study.ask(self._space), 1)

    def _flags_of(self, values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
        """It writes the files that they name into the folder."""
        files, flags = LocalStore(folder), dict(self._flags)
        flags |= {name: x for name, x in _rounded(values).items() if name in search_space.HYPERPARAMETERS}
        if "most_steering" in values:
            metadata = replace(self._metadata, actions=search_space.actions_of(values, self._is_discrete))
            files.put("model_metadata.json", json.dumps(metadata.to_json()).encode())
            flags["model_metadata"] = files.where("model_metadata.json")
        if self._constants:
            for name, path in self._helpers.items():
                files.put(f"reward/{name}", Path(path).read_bytes())
            files.put(
                key := f"reward/{self._reward.name}",
                search_space.with_values(self._source, self._constants, values).encode(),
            )
            flags["reward"] = files.where(key)
        return flags


def _train_rung(_: Worker, flags: Mapping[str, Any]) -> _Rung | str:
    try:
        with noting([]):
            job, trained = train_or_resume(flags)
    except RacecarError as error:
        return str(error)
    pace = _pace(job, training_policy(job.run.load(trained.checkpoint).model), is_final=False)
    cores = 1.4 if job.overlaps and usable_cores() > 1 else 1.0
    return _Rung(pace, cores * trained.steps / max(trained.seconds, 1e-3))


def _pace(job: TrainingJob, policy: Policy, is_final: bool) -> Pace:
    """The search varies the car as training does, so a model needs a margin. The final trials are new."""
    count = FINAL_TRIALS if is_final else SEARCH_TRIALS
    rules = replace(standard_rules(job, count), penalties=PenaltyOptions(resets=RESETS))
    if not is_final:
        rules = replace(rules, seed=rules.seed + 1, transfer=job.rules.transfer, start_offset=0.3 / count)
    laps = drive_laps(job, policy, rules, count)
    seconds = fmean(lap.seconds * 100 / max(lap.progress, 1.0) for lap in laps)
    return Pace(seconds, 100 * fmean(lap.complete and not lap.incidents for lap in laps))


def _rounded(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: float(f"{x:.4g}") if isinstance(x, float) else x for name, x in values.items()}


def _table(study: optuna.Study) -> bytes:
    rows = [
        {
            "trial": each.number,
            "state": each.state.name.lower(),
            **_rounded(each.user_attrs),
            **_rounded(each.params),
        }
        for each in study.trials
        if each.state.is_finished()
    ]
    return csv_file(list(dict.fromkeys(name for row in rows for name in row)), rows)
