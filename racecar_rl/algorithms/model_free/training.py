"""A model-free run: a Learner improves a network, and rollout workers drive it."""

import contextlib
import importlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, cast

from racecar_rl.algorithms.declaration import Declaration
from racecar_rl.algorithms.model_free.options import model_free, network_defaults
from racecar_rl.algorithms.registry import traits_of
from racecar_rl.console import log, short
from racecar_rl.errors import InputError
from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.policy.architecture import NetworkKind
from racecar_rl.policy.kinds import checked_policy, require_network
from racecar_rl.policy.model import Manifest, Model, StateDriving
from racecar_rl.policy.runner import checked_network
from racecar_rl.policy.weights import checked_weights, graph_for_actions, nearest_actions
from racecar_rl.race.features import FEATURES
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA, ModelMetadata
from racecar_rl.settings.plugins import import_class
from racecar_rl.settings.resolve import resolve_flags
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.interface import Simulator
from racecar_rl.state_dict import StateDict, nest, part
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.experience import ExperienceFiles
from racecar_rl.store.lookup import FoundModel
from racecar_rl.store.run import FINISHED
from racecar_rl.training.cadence import Cadence
from racecar_rl.training.checkpointer import Checkpointer
from racecar_rl.training.collector import LocalCollector, Overlapped, WorkerCollector
from racecar_rl.training.interface import Algorithm, Update
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Logger, Stopwatch
from racecar_rl.training.rollout import Rollout
from racecar_rl.training.runner import Runner
from racecar_rl.training.schedule import Schedule
from racecar_rl.training.standard_test import LearningCurve
from racecar_rl.training.worker_pool import PoolCollector
from racecar_rl.video.recorder import Recording


def declare(path: str) -> Declaration:
    """For a user's Learner."""
    from racecar_rl.algorithms.model_free.learner import Learner

    if not issubclass(kind := import_class(path), Learner) or inspect.isabstract(kind):
        raise InputError(f"--algorithm {path} is not a racecar_rl.Learner with a method `update`.")
    own = resolve_flags(kind.defaults, TrainingSettings).model_dump(include=set(kind.defaults))
    continuous = replace(DEFAULT_SAC_METADATA, algorithm="sac" if kind.actions == "squashed" else "ppo")
    return model_free(
        path,
        DEFAULT_METADATA if kind.actions == "any" else continuous,
        {"algorithm_options"},
        lambda given: own | network_defaults(given),
        lambda settings, _: kind.options_in(settings),
    )


def check_inputs(settings: TrainingSettings, metadata: ModelMetadata) -> None:
    if not _is_dense(settings, _manifest(settings, metadata, cropped=True)):
        importlib.import_module("torch")  # which may be missing
    if ":" in settings.network:
        actor, manifest = _actor(settings, metadata)
        checked_network(Model(manifest, actor.graph()), f"--network {settings.network}")


def check_parent(settings: TrainingSettings, metadata: ModelMetadata, parent: FoundModel) -> None:
    """What the user has changed must fit the parent's weights."""
    model, theirs = parent.checkpoint.model, parent.checkpoint.model.manifest
    if theirs.kind != "onnx-state":
        require_network(model, parent.source, "continued by PPO or SAC, only by its own --algorithm")
    checked_policy(model, parent.source)
    if not theirs.is_custom:
        checked_weights(model, parent.source)
    mine = _manifest(settings, metadata, theirs.cropped)
    if (metadata.squashed, mine.is_custom) == (theirs.metadata.squashed, theirs.is_custom):
        is_changed = nearest_actions(theirs.metadata.actions, metadata.actions) is not None
        if mine.is_custom and not is_changed:
            with contextlib.suppress(KeyError, RuntimeError):
                return _actor(settings, metadata)[0].load(model.graph)
        elif not mine.is_custom:
            outputs = theirs.architecture.outputs if is_changed else mine.architecture.outputs
            if replace(mine.architecture, outputs=outputs) == theirs.architecture:
                return None
    raise InputError(
        f"{parent.source} cannot be continued with these settings. Keep its algorithm "
        f"({theirs.metadata.algorithm}), network ({theirs.network}) and its sizes, observation, sensors "
        f"({', '.join(theirs.metadata.sensors)}) and kind of action space."
        + " A network of your own must keep its actions too."
        * theirs.is_custom
    )


def _manifest(settings: TrainingSettings, metadata: ModelMetadata, cropped: bool) -> Manifest:
    return Manifest(
        kind="onnx-state" if settings.observation == "state" else "onnx",
        metadata=metadata,
        network="custom" if ":" in settings.network else cast(NetworkKind, settings.network),
        hidden_sizes=settings.hidden_sizes,
        cropped=cropped,
        obstacles=settings.obstacles,
        bots=settings.bots,
        reverse=settings.reverse,
        state=StateDriving(noise=settings.state_noise),
    )


def _is_dense(settings: TrainingSettings, manifest: Manifest) -> bool:
    """Whether it can learn without PyTorch."""
    has_learner = settings.device == "cpu" and traits_of(settings.algorithm).dense_learner
    return bool(has_learner) and not manifest.is_custom and manifest.architecture.is_dense


def _actor(settings: TrainingSettings, metadata: ModelMetadata, cropped: bool = True) -> tuple[Any, Manifest]:
    import torch

    from racecar_rl.policy.network import CustomNetwork, PolicyNetwork

    torch.manual_seed(settings.seed)
    manifest = _manifest(settings, metadata, cropped)
    if not manifest.is_custom:
        return PolicyNetwork(manifest.architecture), manifest
    actor = CustomNetwork(settings.network, metadata)
    return actor, manifest.model_copy(update={"network": "custom-pooled"} if actor.pooled else {})


def train(job: TrainingJob, simulator: Simulator, recorder: Recording) -> TrainingResult | None:
    settings = job.settings
    if settings.workers > 1 or settings.ray or settings.sync == "async":
        return train_with(job, PoolCollector(job, recorder))
    if settings.device == "cpu":
        return train_with(job, LocalCollector(job, simulator, recorder))
    from racecar_rl.gpu.runtime import using_gpu

    with using_gpu():
        return train_with(job, LocalCollector(job, simulator, recorder))


def train_with(job: TrainingJob, workers: WorkerCollector) -> TrainingResult | None:
    with workers:
        settings, schedule = job.settings, workers.schedule
        log.info(
            "Training %s on %s (%s), with the %s network, into %s",
            settings.algorithm.rpartition(":")[2].upper(),
            job.track_names,
            settings.race_type,
            job.metadata.network if settings.network == "declared" else settings.network,
            short(job.run.store.location),
        )
        logger = Logger(job.run.store, schedule)
        algorithm = ModelFree(job, logger.stopwatch)
        schedule.window = algorithm.learner.window
        collector = Overlapped(job, workers) if job.overlaps else workers
        checkpointer = UpdateCheckpointer(job, schedule, algorithm, logger, collector.save)
        curve = LearningCurve(job, schedule)
        return Runner(schedule, algorithm, collector, checkpointer, workers, logger, curve).run()


class ModelFree(Algorithm):
    def __init__(self, job: TrainingJob, stopwatch: Stopwatch) -> None:
        settings, earlier = job.settings, job.resumed or job.parent
        cropped = earlier.model.manifest.cropped if earlier else True
        manifest, traits = _manifest(settings, job.metadata, cropped), traits_of(settings.algorithm)
        if _is_dense(settings, manifest):
            self.learner = resolve_name(traits.dense_learner)(settings, manifest.architecture, FEATURES)
        else:
            actor, manifest = _actor(settings, job.metadata, cropped)
            kind = resolve_name(traits.gpu_learner if settings.device == "cuda" else traits.learner)
            self.learner = kind(settings, actor, FEATURES)
        self._stopwatch = stopwatch
        if earlier:
            (theirs, graph), saved = earlier.model, part("learner", earlier.state)
            if not manifest.is_custom:
                graph = graph_for_actions(earlier.model, manifest.architecture, job.metadata.actions)
            has_state = saved and graph is earlier.model.graph
            if job.resumed or (has_state and settings.simulator == "gazebo"):  # too slow to warm up in
                self.learner.restore(graph, saved)
            else:
                self.learner.inherit(graph, saved, theirs.deviation)
        met = {
            things: max(plan.settings.get(things, getattr(settings, things)) for plan in job.plans)
            for things in ("obstacles", "bots")
        }
        manifest = manifest.model_copy(update=met)
        last = job.resumed.model.manifest if job.resumed else manifest
        self._model = self._model_of(manifest, last.checkpoint, last.steps)

    def exploration_policy(self) -> Model:
        return self._model

    def update(self, rollout: Rollout, remaining: float) -> Mapping[str, float]:
        last = self._model.manifest
        with self._stopwatch("learning"):
            figures = self.learner.learn(rollout, remaining, last.checkpoint)
            self._model = self._model_of(last, last.checkpoint + 1, last.steps + rollout.steps)
        return {**figures, "lag": last.checkpoint - rollout.checkpoint}

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._model, nest("learner", self.learner.save()))

    def _model_of(self, manifest: Manifest, number: int, steps: int) -> Model:
        noise = {"deviation": self.learner.deviation(), "epsilon": self.learner.epsilon(steps)}
        manifest = manifest.model_copy(update={"checkpoint": number, "steps": steps, **noise})
        return Model(manifest, self.learner.actor.graph())


class UpdateCheckpointer(Checkpointer):
    """A checkpoint has the number of its update. Old ones stay until they have been ranked."""

    stopped_by = (KeyboardInterrupt, InputError)

    def __init__(
        self,
        job: TrainingJob,
        schedule: Schedule,
        algorithm: ModelFree,
        logger: Logger,
        collector_state: Callable[[], StateDict],
    ) -> None:
        super().__init__(job, schedule, algorithm, logger)
        self._collector_state = collector_state
        self._cadence = Cadence(job)
        self._files = ExperienceFiles(job.run.store)
        self._replay = algorithm.learner.replay
        if self._replay is not None:
            for first, transitions in self._files.read(schedule.steps):
                self._replay.add(transitions, first)
            self._replay.skip_to(schedule.steps)
        self.remember()

    def remember(self) -> None:
        """So that Ctrl-C in the middle of the next update still has something whole to store."""
        model, state = cast(Checkpoint, self._algorithm.checkpoint())
        schedule = nest("schedule", self._schedule.save())
        self._whole = Checkpoint(model, {**state, **schedule, **self._collector_state()})

    def due(self) -> bool:
        return self._schedule.steps >= self._due and self._schedule.remaining > 0

    def save(self) -> Update:
        model = self._whole.model
        self._due = self._cadence.next_checkpoint(model.manifest.steps)
        with self._stopwatch("saving"):
            if self._replay is not None:
                self._files.write(self._replay.between, model.manifest.steps, self._replay.oldest)
            return Update(model, self._job.run.save(self._whole), seconds=self._schedule.seconds)

    def finish(self) -> Update:
        final = super().finish()
        self._files.clear()
        return final

    def _saves_at_start(self) -> bool:
        return True

    def _save_on_stop(self) -> str:
        if self._whole.model.manifest.checkpoint == 0:
            return ""
        name = self.save().stored_as
        self._job.run.flag(FINISHED)
        return name
