"""What a GCG trainer does in each turn, whoever drives."""

from abc import ABC, abstractmethod

from racecar_rl.learn.gcg.learner import Learner
from racecar_rl.learn.gcg.loop import run_turns
from racecar_rl.policy.gcg.network import graph_of
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.model import Model
from racecar_rl.sim.saved import nest, part
from racecar_rl.store.checkpoint import Checkpoint, encode
from racecar_rl.store.run import KEPT
from racecar_rl.workers.gcg.journal import Journal
from racecar_rl.workers.gcg.labeller import Labeller
from racecar_rl.workers.gcg.library import Library, Outbox
from racecar_rl.workers.gcg.manifest import inherited, manifest_of
from racecar_rl.workers.job import TrainingJob

INFERENCE = "model/inference.ckpt"
HELD_OUT_WINDOWS = 256


class Trainer(ABC):
    between_episodes = True

    def __init__(self, job: TrainingJob) -> None:
        self.job, settings, labeller = job, job.settings, Labeller(job.settings.cues)
        self.manifest = manifest_of(settings, job.metadata, labeller)
        if job.resumed:
            self.manifest = job.resumed.model.manifest
        assert self.manifest.gcg
        self.library, self.outbox = (
            Library(settings, job.run.store, labeller, self.manifest.gcg),
            Outbox(settings, job.run.store),
        )
        self.library.preload()
        self.journal = Journal(job, self.manifest.gcg)
        self.learner = Learner(self.manifest.gcg, job.metadata.actions, settings, self.journal.updates)
        if job.resumed:
            self.learner.restore(weights_of(job.resumed.model.graph), part("learner", job.resumed.state))
        elif job.parent:
            self.learner.restore(inherited(settings, self.manifest.gcg, job.parent.model, "--from"), {})
        self.decision_seconds: list[float] = []
        self.stored_as, self._stored_at = "", (-1, -1)
        self.best = ""
        """The checkpoint that must stay, beside the newest."""

    @abstractmethod
    def advance(self) -> int: ...

    def run(self) -> None:
        """The counter is of updates, unless this process drives."""
        run_turns(
            self,
            self.job.settings.model_copy(update={"learn_after": 0, "train_every": 1}),
            self.journal.updates,
        )

    @property
    def annealing(self) -> float:
        most = self.job.settings.max_updates
        return min(self.journal.schedule.annealing, 1 - self.journal.updates / most if most else 1.0)

    @property
    def finished(self) -> bool:
        self.journal.tick()
        return self.annealing <= 0

    @property
    def model(self) -> Model:
        return Model(self.manifest, graph_of(self.learner.weights))

    def evaluate(self) -> None:
        if (pool := self.library.pools["evaluation"]).can_sample:
            with self.journal.stopwatch("evaluating"):
                figures = self.learner.judge(self.learner.batch(pool, held_out=HELD_OUT_WINDOWS))
            self.journal.note(figures, "evaluation")

    def train(self) -> None:
        journal, pool, annealing = self.journal, self.library.pools["training"], self.annealing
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
        journal, run = self.journal, self.job.run
        with journal.stopwatch("saving"):
            self.outbox.save()
            state = nest("learner", self.learner.save()) | dict(journal.save())
            if (now := (journal.schedule.steps, journal.updates)) == self._stored_at:
                return
            numbers = {"checkpoint": self.manifest.checkpoint + 1, "steps": journal.schedule.steps}
            self.manifest = self.manifest.model_copy(update=numbers)
            self.stored_as, self._stored_at = run.save(Checkpoint(model := self.model, state)), now
            run.store.put(INFERENCE, encode(Checkpoint(model, {})))
            for old in set(list(run.checkpoints().values())[:-KEPT]) - {self.best}:
                run.store.delete(f"model/{old}")

    def log(self) -> None:
        if not self.finished:  # the last row waits for the last episode
            self.write_row()

    def write_row(self) -> None:
        self.journal.tick()
        self.journal.write_row(map(len, self.library.pools.values()), self.decision_seconds)
        self.decision_seconds.clear()
