"""The model worker and the policy worker. Neither ever steps the real car."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from racecar_rl.algorithms.model_based.ensemble import Ensemble
from racecar_rl.algorithms.model_based.improvers import MbMpo, improver_for
from racecar_rl.algorithms.model_based.messages import Fitted, Improved, Origin, StepResult, manifest_of
from racecar_rl.algorithms.model_based.replay_buffer import Transitions
from racecar_rl.algorithms.model_based.rollouts import GaussianActor
from racecar_rl.policy.state.imagination import INPUTS, Imagination
from racecar_rl.policy.state.perception import CHANGES, MOTION, VIEW, perceive, view_of
from racecar_rl.policy.state.perceptron import Dynamics
from racecar_rl.track.course import pack
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Stopwatch

MOTIONS_SENT = 512
WIDEST_LANE, WIDEST_ANGLE = 1.2, 0.3
"""Of a start that is anywhere: in lanes from the centre line, and in radians from the road's direction."""
NOTE_EVERY = 50


class ModelWorker:
    def __init__(self, job: TrainingJob, origin: Origin, index: int = 0) -> None:
        self._random = np.random.default_rng([job.settings.seed, 1, index, origin.episodes])
        self._ensemble, self._stopwatch = Ensemble(job.settings, INPUTS, CHANGES, self._random), Stopwatch()
        if origin.ensemble:
            self._ensemble.restore(origin.ensemble)

    def step(self, batches: Sequence[Transitions] | None, push: bool) -> StepResult:
        """One epoch. The last before it blocks is always pushed."""
        ensemble = self._ensemble
        with self._stopwatch("pull"):
            if batches:
                ensemble.add(batches)
        with self._stopwatch("step"):
            figures = ensemble.epoch()
        blocked = not ensemble.stop.training.any()
        with self._stopwatch("push"):
            message = self._fitted() if push or blocked else None
        note = f"stopped after {ensemble.stop.epochs} epochs, at a loss of {figures['validation_loss']:.3g}."
        return StepResult(message, figures, self._stopwatch.take(), note if blocked else "", blocked)

    def _fitted(self) -> Fitted:
        inputs, _, starts = self._ensemble.buffer.data
        motions = inputs[self._random.integers(len(inputs), size=MOTIONS_SENT), : len(MOTION)]
        return Fitted(self._ensemble.graph(), motions, starts)


class PolicyWorker:
    def __init__(self, job: TrainingJob, origin: Origin, index: int = 0) -> None:
        random = np.random.default_rng([job.settings.seed, 2, index, origin.episodes])
        self._settings = job.settings
        self._actor = GaussianActor(VIEW, 2)
        self._world = ImaginedWorld(job, random)
        self._improver, self._stopwatch = improver_for(job.settings, self._actor, random), Stopwatch()
        self._updates = 0
        if policy := origin.policy:
            self._improver.weights = self._actor.restore(policy.graph, policy.deviation)

    def step(self, fitted: Fitted | None, push: bool) -> StepResult:
        """One update, in a new ensemble if one came."""
        with self._stopwatch("pull"):
            if fitted:
                self._world.adopt(fitted)
        with self._stopwatch("step"):
            figures, self._updates = self._improver.update(self._world), self._updates + 1
        with self._stopwatch("push"):
            message = self._improved(figures["imagined_step_reward"]) if push else None
        note = f"update {self._updates} imagined a return of {figures['imagined_return']:.1f}."
        return StepResult(
            message, figures, self._stopwatch.take(), note if self._updates % NOTE_EVERY == 1 else ""
        )

    def policy(self) -> Improved:
        weights = self._improver.weights
        return Improved(self._actor.graph(weights), tuple(self._actor.parts(weights)[1].tolist()))

    def _improved(self, step_reward: float) -> Improved:
        improver = self._improver
        tasks = improver.adapted if isinstance(improver, MbMpo) and self._settings.drive_adapted else ()
        return self.policy()._replace(adapted=list(map(self._actor.graph, tasks)), step_reward=step_reward)


class ImaginedWorld:
    """For MB-MPO, block i of the cars belongs to member i. Otherwise each step draws its members."""

    def __init__(self, job: TrainingJob, random: np.random.Generator) -> None:
        self._job, self._random, self._courses = job, random, pack(job.tracks)
        self._imagination = Imagination(self._courses, manifest_of(job).state.reward, job.settings.caution)
        directions = (0, 1) if job.settings.alternate else (int(job.settings.reverse),)
        self._driven = [2 * track + way for track in range(len(job.tracks)) for way in directions]

    def adopt(self, fitted: Fitted) -> None:
        self._fitted, dynamics, settings = fitted, Dynamics(fitted.graph), self._job.settings
        self._predict = partial(dynamics.sampled, random=self._random)
        if settings.algorithm == "mb-mpo":
            self._predict = partial(dynamics.blockwise, members=settings.members)

    def reset(self, count: int) -> np.ndarray:
        random, fitted = self._random, self._fitted
        if self._job.settings.imagined_starts == "episodes":
            courses, arcs = random.choice(fitted.starts, count).T
            places, motions = np.pad(arcs[:, None], ((0, 0), (0, 2))), np.zeros((count, len(MOTION)))
        else:
            courses, motions = random.choice(self._driven, count), random.choice(fitted.motions, count)
            places = random.uniform(
                (0, -WIDEST_LANE, -WIDEST_ANGLE), (1, WIDEST_LANE, WIDEST_ANGLE), (count, 3)
            )
            places[:, 0] *= self._courses.table["length"][courses]
        self._imagination.start_at(courses, places, motions)
        return self._view()

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rewards, done = self._imagination.step(self._job.metadata.actions.controls(actions), self._predict)
        return self._view(), rewards, done

    def _view(self) -> np.ndarray:
        """As noisy as the real one, so that the policy learns to allow for that."""
        cars, noise = self._imagination.cars, self._job.settings.state_noise
        return view_of(self._courses, perceive(self._courses, cars, noise, self._random) if noise else cars)
