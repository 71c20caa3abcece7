"""What a GCG trainer does in each turn, whoever drives."""

from abc import ABC, abstractmethod
from collections import deque

import numpy as np

from racecar_rl.learn.gcg.learner import Learner
from racecar_rl.learn.gcg.loop import run_turns
from racecar_rl.policy.gcg.network import graph_of
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.model import Model
from racecar_rl.sim.interface import Simulator
from racecar_rl.sim.saved import nest, part
from racecar_rl.store.checkpoint import Checkpoint, encode
from racecar_rl.workers.gcg.journal import Journal
from racecar_rl.workers.gcg.labeller import Labeller
from racecar_rl.workers.gcg.manifest import inherited, manifest_of
from racecar_rl.workers.gcg.pools import Pools
from racecar_rl.workers.gcg.unsaved import Unsaved
from racecar_rl.workers.job import TrainingJob

INFERENCE = "model/inference.ckpt"
HELD_OUT_WINDOWS = 256


class Trainer(ABC):
    between_episodes = True

    def __init__(self, job: TrainingJob, simulator: Simulator) -> None:
        self.job, settings, labeller = job, job.settings, Labeller(job.settings.cues)
        resumed = job.resumed.model.manifest if job.resumed else None
        self.manifest = resumed or manifest_of(settings, job.metadata, labeller)
        design = self.manifest.gcg
        assert design
        self.pools = Pools(settings, job.run.store, labeller, design)
        self.pools.preload()
        self.unsaved, self.journal = Unsaved(job.run.store, settings), Journal(job, design)
        self.selection = self.journal.select(simulator)
        self.learner = Learner(design, job.metadata.actions, settings, self.journal.updates)
        if job.resumed:
            self.learner.restore(weights_of(job.resumed.model.graph), part("learner", job.resumed.state))
        elif job.parent:
            self.learner.restore(inherited(settings, design, job.parent.model, "--from"), {})
        self.decision_seconds = deque[float]()
        self._stored_at = (-1, -1)

    @abstractmethod
    def advance(self) -> int: ...

    def run(self) -> None:
        """The counter is of updates, unless this process drives."""
        each_turn_updates = self.job.settings.model_copy(update={"learn_after": 0, "train_every": 1})
        run_turns(self, each_turn_updates, self.journal.updates)

    @property
    def annealing(self) -> float:
        most = self.job.settings.max_updates
        return min(self.journal.schedule.annealing, 1 - self.journal.updates / most if most else 1.0)

    @property
    def finished(self) -> bool:
        self.journal.tick()
        return self.annealing <= 0

    def evaluate(self) -> None:
        if (pool := self.pools.evaluation).can_sample:
            with self.journal.stopwatch("evaluating"):
                figures = self.learner.judge(self.learner.batch(pool, held_out=HELD_OUT_WINDOWS))
            self.journal.note(figures, "evaluation")

    def train(self) -> None:
        journal, pool, annealing = self.journal, self.pools.training, self.annealing
        if pool.can_sample and journal.updates != self.job.settings.max_updates:
            with journal.stopwatch("batching"):
                batch = self.learner.batch(pool, annealing)
            with journal.stopwatch("learning"):
                figures, priorities = self.learner.update(batch, annealing)
                pool.prioritise(batch.starts, priorities)
            journal.note(figures)
            journal.updates += 1

    def copy_target(self) -> None:
        self.learner.copy_target()

    def reset(self) -> None:
        self.learner.reset()

    def save(self) -> None:
        """Rollouts first, so that a checkpoint's driving is always there to resume with."""
        journal = self.journal
        with journal.stopwatch("saving"):
            self.unsaved.save()
            if (now := (journal.schedule.steps, journal.updates)) == self._stored_at:
                journal.traces.flush()
                return
            state = nest("learner", self.learner.save()) | {"updates": np.array(journal.updates)}
            journal.store(Model(self.manifest, graph_of(self.learner.weights)), state)
            self._stored_at = now
            self.job.run.store.put(INFERENCE, encode(Checkpoint(journal.latest, {})))
            self.job.run.drop_old()

    def log(self) -> None:
        if not self.finished:  # the last row waits for the last episode
            self.write_row()

    def write_row(self) -> None:
        self.journal.write_row(len(self.pools.training), len(self.pools.evaluation), self.decision_seconds)
        self.decision_seconds.clear()
