"""From a segment to the next checkpoint: at once, or on a thread while the cars drive the next segment."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from racecar_rl.learn.ppo import Ppo
from racecar_rl.learn.sac import Sac
from racecar_rl.learn.schedule import Schedule
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.race.features import FEATURES
from racecar_rl.sim.saved import Saved, nest, part
from racecar_rl.store.checkpoint import Checkpoint, manifest_json, parse_manifest, reading
from racecar_rl.workers.channel import PEER_TIMEOUT
from racecar_rl.workers.job import TrainingJob


class Learned(NamedTuple):
    segment: Segment
    figures: dict[str, float]
    seconds: float
    """That the update took."""
    checkpoint: Checkpoint
    """With the learner's state alone."""


class Updater:
    """While an update is under way, the learner belongs to its thread."""

    def __init__(self, job: TrainingJob, on_gpu: type[Ppo] | None) -> None:
        self._job, settings = job, job.settings
        method = on_gpu or (Sac if settings.algorithm == "sac" else Ppo)
        earlier = job.resumed or job.parent
        self._cropped = earlier.model.manifest.cropped if earlier else True
        layers = architecture(job.metadata, settings.network, self._cropped)
        self.learner = method(settings, layers, FEATURES, settings.seed)
        if job.resumed:
            self.learner.restore(job.resumed.model.graph, part("learner", job.resumed.state))
        elif job.parent:
            (manifest, graph), saved = job.parent.model, part("learner", job.parent.state)
            if saved and settings.simulator == "gazebo":  # whose few steps would all go on warming up
                self.learner.restore(graph, saved)
            else:
                self.learner.inherit(graph, saved, manifest.deviation)
        # A lag costs steps, so it pays only where driving and learning take similar times.
        self.overlaps = (
            method is Ppo
            and settings.sync == "sync"
            and settings.simulator == "builtin"
            and settings.network != "declared"
            and not settings.episodes_per_iteration
        )
        self._thread = ThreadPoolExecutor(1, "learner")
        self._under_way: Future[Learned] | None = None

    def learn(self, segment: Segment, annealing: float, latest: Manifest) -> Learned:
        start = time.monotonic()
        figures = self.learner.learn(segment, annealing, latest.checkpoint)
        figures["lag"] = latest.checkpoint - segment.checkpoint
        checkpoint = self.checkpoint(latest.checkpoint + 1, latest.steps + segment.steps)
        return Learned(segment, figures, time.monotonic() - start, checkpoint)

    def begin(self, segment: Segment, annealing: float, latest: Manifest) -> None:
        if self._job.settings.profile:  # which sees one thread
            self._under_way = Future()
            self._under_way.set_result(self.learn(segment, annealing, latest))
        else:
            self._under_way = self._thread.submit(self.learn, segment, annealing, latest)

    def collect(self) -> Learned | None:
        """Wait for the update that was begun, if there is one."""
        under_way, self._under_way = self._under_way, None
        return under_way.result(PEER_TIMEOUT) if under_way else None

    def close(self) -> None:
        self.learner.abandoned = True
        self._thread.shutdown()

    def checkpoint(self, number: int, steps: int) -> Checkpoint:
        """A copy, so that Ctrl-C in the middle of the next update still has something whole to store."""
        settings = self._job.settings
        epsilon = 1 + (settings.e_greedy_value - 1) * min(steps / settings.epsilon_steps, 1)
        manifest = Manifest(
            metadata=self._job.metadata,
            network=settings.network,
            cropped=self._cropped,
            checkpoint=number,
            steps=steps,
            deviation=self.learner.deviation(),
            epsilon=epsilon if settings.exploration_type == "e-greedy" else None,
            obstacles=settings.obstacles,
            bots=settings.bots,
            reverse=settings.reverse,
        )
        return Checkpoint(Model(manifest, self.learner.graph()), nest("learner", self.learner.save()))


def run_state(schedule: Schedule, workers: Mapping[int, Saved], driving: Model | None) -> Saved:
    """What resuming needs beside the learner. `driving` is the model for the next segment, if it lags."""
    state = nest("schedule", schedule.save())
    for worker, saved in workers.items():
        state |= nest(f"worker_{worker}", saved)
    if driving:
        files = {"manifest": manifest_json(driving.manifest).encode(), "graph": driving.graph}
        state |= nest("driving", {name: np.frombuffer(data, np.uint8) for name, data in files.items()})
    return state


def driving_model(checkpoint: Checkpoint, source: str) -> Model | None:
    if not (saved := part("driving", checkpoint.state)):
        return None
    with reading(source, "checkpoint"):
        return Model(parse_manifest(saved["manifest"].tobytes()), saved["graph"].tobytes())
