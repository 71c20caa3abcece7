"""GCG's update: draw windows from a pool, label them, and fit every cue."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from racecar_rl.algorithms.adam import Adam
from racecar_rl.algorithms.gcg.losses import (
    TARGET_SEQUENCES,
    Inputs,
    LabelledBatch,
    Labels,
    fit_of,
    labels_of,
    target_values,
    with_random_ends,
)
from racecar_rl.algorithms.gcg.replay_buffer import EpisodeReplay, Windows
from racecar_rl.algorithms.gcg.whitening import whiten
from racecar_rl.policy.gcg.design import CUES, MIRRORED_ODOMETRY, Design, step_weights
from racecar_rl.policy.gcg.network import WHITENING, Maths, Network, one_thread, weight_shapes
from racecar_rl.policy.gcg.objective import with_cruising_speed
from racecar_rl.policy.gcg.policy import scaled
from racecar_rl.settings.actions import ActionSpace
from racecar_rl.settings.goals import Goal
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.state_dict import StateDict, nest, part

TORCH = Maths(torch.from_numpy, torch.relu, torch.tanh, torch.sigmoid, torch.cat, lambda x: x.cummax(1)[0])
RATE = ((0.0, 0.5, 1.0), (0.05, 1.0, 1.0))
"""The share of training that is left, and the share of the learning rate then."""
FIRST_BETA = 0.4
"""The power of the importance weights, which rises to 1."""
_MIRRORED = {"same": 1.0, "negated": -1.0, "unknown": np.nan}


class GcgLearner:
    def __init__(self, design: Design, actions: ActionSpace, settings: TrainingSettings, seed: int) -> None:
        torch.set_num_threads(1)  # the products are too small to share, and idle threads spin
        self._design, self._actions, self._settings = design, actions, settings
        self._random = np.random.default_rng([settings.seed, seed])
        self._steps = settings.label_steps or design.horizon
        self._step_weights = step_weights(design.weighting, self._steps)
        shapes = weight_shapes(design)
        fitted = {name: torch.zeros(shapes.pop(name)) for name in list(shapes) if name.startswith(WHITENING)}
        self._optimiser = Optimiser(shapes, settings.sgd)
        self._network = Network(design, self._optimiser.tensors | fitted, TORCH)
        self.weights = self._optimiser.arrays | {name: x.numpy() for name, x in fitted.items()}
        """They change in place."""
        self._target: StateDict = {}
        self.reset()

    def reset(self) -> None:
        """Forget all that was learned."""
        for name, x in self._optimiser.arrays.items():
            x[...] = self._random.uniform(-1, 1, x.shape) * (3 / len(x)) ** 0.5 * name.endswith("weight")
        if count := len(self._design.readings):
            self.weights[f"{WHITENING}.weight"][...] = np.eye(count)
            self.weights[f"{WHITENING}.bias"][...] = 0
        self._optimiser.adam.reset()
        self._target = {}
        self._has_learned = False

    def whiten(self, pool: EpisodeReplay) -> None:
        """By the readings that batches will hold. Once it has learned, its predictions stay as they are."""
        odometry = pool.odometry
        if self._settings.mirror:
            odometry = np.concatenate([odometry, odometry * MIRRORED_ODOMETRY])
        whiten(self.weights, self._design.scaled_readings(odometry), self._design.frames, self._has_learned)

    def snapshot(self) -> "GcgLearner":
        """A copy with which another thread can make a batch while this one learns."""
        other = copy.copy(self)
        other._random = self._random.spawn(1)[0]
        if self._target:  # only a bootstrap term reads the weights
            other.weights = {name: x.copy() for name, x in self.weights.items()}
        return other

    def copy_target(self) -> None:
        """Until the first copy, labels have no bootstrap term."""
        self._target = {name: x.copy() for name, x in self.weights.items()}

    def batch(self, pool: EpisodeReplay, remaining: float = 0.0, held_out: int = 0) -> LabelledBatch:
        """For an update, or else `held_out` windows as they were driven."""
        settings, design, random = self._settings, self._design, self._random
        count, sampling = held_out or settings.batch_size, "uniform" if held_out else settings.sampling
        starts, weights = pool.draw(count, self._steps, sampling, random, 1 - (1 - FIRST_BETA) * remaining)
        windows = pool.windows(starts, self._steps)
        goals = design.random_goals(count, random)  # the cues tell what any goal would have earned
        targets: Any = goals.T[..., None]  # [goal, window, 1], where a user's goal has one number
        aims = dict[str, Goal](zip(design.goal_inputs, map(Goal, targets), strict=True))
        beyond = self._beyond(pool, windows, goals)
        labels = labels_of(design, windows, beyond, with_cruising_speed(aims, self._actions))
        frames, past = pool.history(starts, design.frames, design.past_actions)
        odometry, controls = pool.odometry_history(starts, design.frames), windows.controls
        flipped = slice(0, count if settings.mirror and not held_out else 0, 2)
        frames[flipped] = frames[flipped, ..., ::-1]
        past[flipped, :, 0] *= -1
        controls[flipped, :, 0] *= -1
        odometry[flipped] *= MIRRORED_ODOMETRY
        goals[flipped] *= [_MIRRORED[CUES[name].mirrored] for name in design.goal_inputs]
        for name, cue in design.cues.items():
            labels[name][flipped] *= _MIRRORED[cue.mirrored]
        actions = with_random_ends(scaled(self._actions, controls), windows.real, random)
        inputs = Inputs(frames, scaled(self._actions, past), odometry, goals)
        return LabelledBatch(starts, weights, inputs, actions[:, : design.horizon], labels)

    def update(self, batch: LabelledBatch, remaining: float) -> tuple[dict[str, float], np.ndarray]:
        """The figures before the update, and each window's new priority."""
        loss, figures, priorities = fit_of(self._network, batch, self._step_weights)
        self._optimiser.step(loss, self._settings.lr * float(np.interp(remaining, *RATE)))
        self._has_learned = True
        return figures, priorities

    def judge(self, batch: LabelledBatch) -> dict[str, float]:
        with torch.no_grad():
            return fit_of(self._network, batch, self._step_weights).figures

    def save(self) -> StateDict:
        return nest("optimiser", self._optimiser.adam.save()) | nest("target", self._target)

    def restore(self, weights: StateDict, saved: StateDict) -> None:
        for name, x in weights.items():
            self.weights[name][...] = x
        self._optimiser.adam.restore(part("optimiser", saved))
        self._target = part("target", saved)
        self._has_learned = True

    def _beyond(self, pool: EpisodeReplay, windows: Windows, goals: np.ndarray) -> Labels:
        design, counted = self._design, self._step_weights > 0
        if not self._target:
            return {}
        places = windows.places[:, 1:][:, counted].ravel()
        frames, past = pool.history(places, design.frames, design.past_actions)
        odometry = pool.odometry_history(places, design.frames)
        inputs = Inputs(frames, scaled(self._actions, past), odometry, goals.repeat(counted.sum(), axis=0))
        ends = self._random.uniform(-1, 1, (2, TARGET_SEQUENCES, 2))
        sequences = np.linspace(ends[0], ends[1], design.horizon, axis=1)  # smooth, as the planner's are
        networks = Network(design, self.weights), Network(design, self._target)
        with one_thread():
            predicted = target_values(*networks, inputs, sequences)
        beyond = {}
        for name, cue in design.cues.items():
            if cue.transform == "value" or name == "collision":
                values = predicted[name] @ step_weights(design.weighting, design.horizon)
                beyond[name] = np.zeros(windows.real.shape, np.float32)
                beyond[name][:, counted] = values.reshape(len(windows.real), -1)
        return beyond


MAX_NORM, DECAY = 10.0, 1e-6


class Optimiser:
    """Adam or SGD, with clipped gradients and weight decay."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], sgd: bool) -> None:
        sizes, self._sgd = [math.prod(shape) for shape in shapes.values()], sgd
        self._flat = torch.zeros(sum(sizes))
        parts = np.split(self._flat.numpy(), np.cumsum(sizes)[:-1])
        self.arrays = {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}
        self.tensors = {name: torch.from_numpy(x).requires_grad_() for name, x in self.arrays.items()}
        self.adam = Adam([self._flat])

    def step(self, loss: torch.Tensor, rate: float) -> None:
        gradient = torch.cat([x.ravel() for x in torch.autograd.grad(loss, list(self.tensors.values()))])
        gradient.mul_(MAX_NORM / max(gradient.norm().item(), MAX_NORM)).add_(self._flat, alpha=DECAY)
        if self._sgd:
            self._flat.sub_(gradient, alpha=rate)
        else:
            self.adam.step([gradient], rate)
