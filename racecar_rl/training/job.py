"""A training job, as the trainer and each rollout worker see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from racecar_rl.algorithms.registry import traits_of
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.policy.model import Model
from racecar_rl.race.laps import Lap
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.objects import RACERS
from racecar_rl.settings.record import WorkerPlan
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.world import TODAYS_CAR
from racecar_rl.sim.car import MIN_SPEED
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.inputs import (
    inputs_folder,
    load_record,
    stored_metadata,
    stored_opponents,
    stored_plans,
    stored_settings,
    stored_tracks,
)
from racecar_rl.store.run import Run
from racecar_rl.store.training_log import WorkerFiles
from racecar_rl.track.track import Track

UNSEEN = 1 << 48
"""Added to the seed, it gives layouts that no worker trains among."""


class Monitor(Protocol):
    """Someone who watches a run, and may end it early."""

    def show(self, point: Mapping[str, float], laps: Sequence[Lap]) -> None:
        """A point of the learning curve, with the laps that gave it."""

    def wants_stop(self) -> bool:
        """If so, the run ends as it does at a limit."""


@dataclass(frozen=True)
class TrainingJob:
    settings: TrainingSettings
    metadata: ModelMetadata
    tracks: Sequence[Track]
    plans: Sequence[WorkerPlan]
    run: Run
    parent: Checkpoint | None = None
    resumed: Checkpoint | None = None
    worker: int = 0
    run_tracks: Sequence[Track] = ()
    """All the run's tracks, where `tracks` are only one worker's."""
    opponents: Sequence[Model] = ()
    """Those that were given as models."""
    monitor: Monitor | None = None

    @classmethod
    def stored_in(cls, run: Run) -> "TrainingJob":
        """Enough to look at the run. To run its reward, go on to `with_local_code`."""
        inputs = stored_settings(run), stored_metadata(run), stored_tracks(run), stored_plans(run)
        return cls(*inputs, run, opponents=stored_opponents(run))

    def with_local_code(self) -> "TrainingJob":
        """With paths on this machine to the newest versions of the reward and cues that the run keeps."""
        code = load_record(self.run).code
        paths = {option: str(each.newest(inputs_folder(self.run.store))) for option, each in code.items()}
        return replace(self, settings=TrainingSettings.model_validate(dict(self.settings) | paths))

    def for_worker(self, worker: int) -> "TrainingJob":
        """With that worker's own tracks and settings."""
        plan, settings = self.plans[worker], self.settings
        values = dict(settings) | plan.settings
        if settings.workers > 1 and not (settings.reward_processes or settings.ray):
            values["reward_processes"] = max(usable_cores() // settings.workers, 1)
        tracks = [self.tracks[number] for number in plan.tracks]
        return replace(
            self,
            settings=TrainingSettings.model_validate(values),
            tracks=tracks,
            worker=worker,
            run_tracks=self.run_tracks or self.tracks,
        )

    def share(self, total: int) -> int:
        """This worker's part of a number of cars or episodes. The remainder goes to the lowest indices."""
        each, remainder = divmod(total, self.settings.workers)
        return each + (self.worker < remainder)

    @property
    def track_names(self) -> str:
        """For the log."""
        names = [track.name for track in self.tracks]
        return ", ".join(names) if len(names) <= 8 else f"{len(names)} tracks"

    @property
    def quota(self) -> int | None:
        """The episodes that this worker plays for each update, if there is such a number."""
        total = self.settings.episodes_per_iteration
        return total and self.share(total)

    @property
    def overlaps(self) -> bool:
        """Whether cars drive during updates. The lag costs steps, so the two must take similar times."""
        settings = self.settings
        usual = (settings.device, settings.sync, settings.simulator) == ("cpu", "sync", "builtin")
        is_quick = traits_of(settings.algorithm).quick and settings.network != "declared"
        return usual and is_quick and not settings.episodes_per_iteration

    @property
    def episodes_per_trace(self) -> int:
        return self.quota or self.settings.episodes_per_trace

    @property
    def files(self) -> WorkerFiles:
        return WorkerFiles(self.worker, self.settings.workers)

    @property
    def rules(self) -> Rules:
        return replace(
            training_rules(self.settings, self.tracks), seed=self.settings.seed + (self.worker << 32)
        )


def training_rules(settings: TrainingSettings, tracks: Sequence[Track]) -> Rules:
    slowest_lap = max(track.length for track in tracks) / MIN_SPEED
    return Rules(
        objects=settings,
        start_offset=settings.start_offset,
        start_advance=settings.start_advance if settings.change_start else 0.0,
        reverse=settings.reverse,
        alternate=settings.alternate,
        max_steps=round(1.2 * slowest_lap * STEP_HZ),
        seed=settings.seed,
        randomise=settings.randomise,
        transfer=_is_made_to_transfer(settings) if settings.transfer is None else settings.transfer,
        has_learner=settings.race_type in RACERS,
    )


def _is_made_to_transfer(settings: TrainingSettings) -> bool:
    is_model_free = traits_of(settings.algorithm).model_free
    return is_model_free and settings.car == TODAYS_CAR and settings.simulator == "builtin"
