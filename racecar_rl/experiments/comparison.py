"""Trains every variant under the same seeds, and gives every model the same test."""

import hashlib
import itertools
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from racecar_rl.algorithms.registry import training_of
from racecar_rl.console import log, short
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.experiments.runs import noting, open_pool, train_or_resume
from racecar_rl.experiments.verdict import Difference, SeedResult, VariantResult, first_reliable, judge
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.parallel.transport import Worker
from racecar_rl.policy.kinds import policy_of
from racecar_rl.report.curves import tested_curves
from racecar_rl.settings.resolve import absolute_flags
from racecar_rl.settings.storage import S3Options
from racecar_rl.settings.text import is_file
from racecar_rl.settings.values import spell
from racecar_rl.store.access import flush_uploads, open_store
from racecar_rl.store.run import COMPARISON, Run
from racecar_rl.training.plan import TrainingPlan, plan_training
from racecar_rl.training.standard_test import drive_laps, figures_of, standard_rules

FORMAT_VERSION = 1
MAX_RUNS = 2000
CURVE_TRIALS = 20

Flags = dict[str, Any]


@dataclass(frozen=True)
class Design:
    variants: dict[str, Flags]
    """The options of `racecar train`, under each variant's name."""
    seeds: list[int]
    trials: int


@dataclass(frozen=True)
class Failure:
    variant: str
    seed: int
    error: str


@dataclass(frozen=True)
class ComparisonResult:
    out: str
    trials: int
    variants: list[VariantResult]
    differences: list[Difference]
    failures: list[Failure]


class _Outcome(NamedTuple):
    variant: str
    result: SeedResult | Failure
    notes: list[str]


def product_of(given: Mapping[str, Sequence[Any]]) -> dict[str, Flags]:
    """Every combination of the options' values. Each is named after the options that have several."""
    if (count := math.prod(map(len, given.values()))) > MAX_RUNS:
        raise InputError(f"These options make {count:,} variants, and the limit is {MAX_RUNS:,} runs.")
    labels = {}
    for option, values in given.items():
        texts = [*map(spell, values)]
        if len(set(texts)) < len(texts):
            raise InputError(f"--{option.replace('_', '-')} is given the same value twice.")
        stems = [PurePath(text).stem if is_file(Path(text)) else text for text in texts]
        labels[option] = dict(zip(texts, stems if len(set(stems)) == len(stems) else texts, strict=True))
    variants = {}
    for values in itertools.product(*given.values()):
        flags = dict(zip(given, values, strict=True))
        varied = [f"{option}={labels[option][spell(x)]}" for option, x in flags.items() if given[option][1:]]
        variants[" ".join(varied) or "as given"] = flags
    return variants


class Comparison:
    """Its folder holds VARIANT/seed-K runs. A variant that has changed gets a new folder."""

    def __init__(self, out: str, resume: bool, storage: Flags) -> None:
        self._home, self._storage = Run(open_store(out)), storage
        self._record: dict[str, Any] = {"format_version": FORMAT_VERSION, "folders": {}, "results": {}}
        where = short(self._home.store.location)
        if (stored := self._home.get_json(COMPARISON)) is None:
            if self._home.store.list():
                raise InputError(f"{where} is not empty, and is not a comparison. Choose another --out.")
        elif not resume:
            raise InputError(f"{where} already holds a comparison. Add --resume, or choose another --out.")
        elif not isinstance(stored, dict) or stored.keys() != {*self._record, "design"}:
            raise InputError(f"{where}/{COMPARISON} is damaged, or a later racecar_rl wrote it.")
        else:
            self._record = stored

    @property
    def earlier(self) -> Design | None:
        """The latest that was asked for in this folder."""
        return Design(**self._record["design"]) if "design" in self._record else None

    def run(self, design: Design, jobs: int | None = None, ray: str | None = None) -> ComparisonResult:
        if (count := len(design.variants) * len(design.seeds)) > MAX_RUNS:
            raise InputError(f"That is {count:,} runs, and the limit is {MAX_RUNS:,}.")
        variants = {name: absolute_flags(flags) for name, flags in design.variants.items()}
        design, store = Design(variants, design.seeds, design.trials), self._home.store
        folders = {name: self._folder_for(name, flags) for name, flags in variants.items()}
        keys = {(name, seed): f"{folders[name]}/seed-{seed}" for seed in design.seeds for name in variants}
        results = self._record["results"].setdefault(str(design.trials), {})
        waiting = [
            (name, variants[name] | self._storage | {"seed": seed, "out": store.where(key)}, design.trials)
            for (name, seed), key in keys.items()
            if key not in results
        ]
        failures, shown = [], set[str]()
        with store.writing():
            self._record["design"] = asdict(design)
            self._save()
            size = min(jobs or usable_cores(), len(waiting)) or 1
            log.info(
                "Training %d of %d runs, %d at a time, into %s",
                len(waiting),
                count,
                size,
                short(store.location),
            )
            with open_pool(size, ray) as pool:
                for done, (name, result, notes) in enumerate(pool.run_imap_unordered(_run, waiting), 1):
                    for note in (f"{name}: {note}" for note in notes):
                        if note not in shown:
                            shown.add(note)
                            log.warning("%s", note)
                    if isinstance(result, Failure):
                        failures.append(result)
                    else:
                        results[keys[name, result.seed]] = asdict(result) | {"run": ""}
                        self._save()
                    log.info(
                        "%3d of %d  %s, seed %d: %s", done, len(waiting), name, result.seed, _told(result)
                    )
        seeds: dict[str, list[SeedResult]] = {name: [] for name in variants}
        for (name, _), key in keys.items():
            seeds[name] += [SeedResult(**results[key] | {"run": store.where(key)})] if key in results else []
        return ComparisonResult(store.location, design.trials, *judge(seeds, design.trials), failures)

    def _folder_for(self, name: str, flags: Flags) -> str:
        """It also checks the options, so that nothing starts while one is wrong."""
        try:
            plan = plan_training(flags | self._storage)
            training_of(plan.resolved.settings.algorithm).check_inputs(
                plan.resolved.settings, plan.resolved.metadata
            )
            fingerprint = _fingerprint(plan)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        folders, stem = self._record["folders"], re.sub(r"[^\w.]+", "-", name).strip("-.")[:80]
        names = itertools.chain([stem], (f"{stem}-{k}" for k in itertools.count(2)))
        taken = {each.lower() for each in folders.values()}
        return folders.setdefault(f"{name} {fingerprint}", next(x for x in names if x.lower() not in taken))

    def _save(self) -> None:
        self._home.put_json(COMPARISON, self._record)
        flush_uploads()


def _fingerprint(plan: TrainingPlan) -> str:
    """Of all that decides what a variant learns."""
    settings = plan.resolved.settings
    values = (
        settings.model_dump(mode="json", exclude={*S3Options.model_fields}),
        plan.resolved.metadata.to_json(),
    )
    parts = [json.dumps(values, sort_keys=True).encode(), *(track.rows.tobytes() for track in plan.tracks)]
    parts += [plan.parent.checkpoint.model.graph] if plan.parent else []
    parts += [opponent.graph for opponent in plan.opponents]
    for path in (Path(name) for name in (settings.reward, settings.cues) if name and is_file(Path(name))):
        parts += [each.read_bytes() for each in _imported_files(path)]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def _imported_files(path: Path) -> list[Path]:
    """The file, and the modules beside it that it names, however indirectly."""
    found = [path]
    for each in found:
        words = set(re.findall(rb"\w+", b" ".join(re.findall(rb".*\bimport\b.*", each.read_bytes()))))
        found += [x for x in sorted(path.parent.glob("*.py")) if x.stem.encode() in words and x not in found]
    return found


def _run(_: Worker, name: str, flags: Flags, trials: int) -> _Outcome:
    notes, began = list[str](), sum(os.times()[:4])  # with the reward's processes
    try:
        with noting(notes):
            job, trained = train_or_resume({"curve_trials": CURVE_TRIALS} | flags)
    except RacecarError as error:
        return _Outcome(name, Failure(name, flags["seed"], str(error)), notes)
    policy = policy_of(job.run.load(trained.checkpoint).model)
    figures = figures_of(drive_laps(job, policy, standard_rules(job, trials), trials))
    curve = tested_curves(job.run.store).get("finished")
    result = SeedResult(
        seed=flags["seed"],
        run=trained.run,
        steps=trained.steps,
        processor_seconds=round(sum(os.times()[:4]) - began, 2),
        finished=figures["finished"],
        lap_seconds=figures["lap_seconds"] if figures["finished"] else None,
        steps_to_reliable=first_reliable(curve.steps, curve.values) if curve else None,
    )
    return _Outcome(name, result, notes)


def _told(result: SeedResult | Failure) -> str:
    if isinstance(result, Failure):
        return "failed"
    return f"{result.finished:.0f} % of laps" + (
        f", in {result.lap_seconds:.2f} s" if result.lap_seconds else ""
    )
