"""What the network should have predicted, and how far it is from that. NaN stands for no label."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from racecar_rl.algorithms.gcg.replay_buffer import Windows
from racecar_rl.errors import RacecarError
from racecar_rl.policy.gcg.design import CUES, REWARD, Cue, Design
from racecar_rl.policy.gcg.network import Network
from racecar_rl.policy.gcg.objective import Objective
from racecar_rl.settings.goals import Goal

TARGET_SEQUENCES = 100
WANDER = 0.25
"""The deviation of each step of the random walk that stands for the actions after an episode's end."""
ALIVE = 2.0
"""A step's reward in place of progress. Missed goals only cost, so without it a crash would be a relief."""

Labels = dict[str, np.ndarray]


def labels_of(
    design: Design, windows: Windows, beyond: Labels, goals: Mapping[str, Goal] | None = None
) -> Labels:
    """Each cue's [batch, N]. `beyond` has the target network's word on the state after each action.

    The reward is that of the `goals`, whose targets may be [batch, 1].
    """
    real, crashed, labels = windows.real, windows.crashed, {}
    for name, cue in design.cues.items():
        if name == REWARD:
            readings = Objective(CUES, goals).of_steps(windows.cues) + ALIVE * ("speed" in (goals or ()))
        else:
            readings = windows.cues[name]
        label = readings[:, 1:] - (readings[:, :1] if cue.transform == "offset" else 0)
        if cue.transform == "value":
            discounts = design.discount ** np.arange(real.shape[1], dtype=np.float32)
            to_come = np.where(crashed, 0, design.discount * discounts * beyond.get(name, 0))
            label = np.cumsum(discounts * np.where(real, label, 0), axis=1) + to_come
        elif name in beyond:
            label = np.maximum(label, beyond[name])
        known = real | (crashed & (cue.outlasts_crash or cue.transform == "value"))
        labels[name] = np.where(known, label, np.nan).astype(np.float32)
    return labels


def with_random_ends(actions: np.ndarray, real: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """So that a crash is seen to last whatever follows. They wander, since a jump would betray it."""
    last = actions[np.arange(len(actions)), real.sum(axis=1) - 1, None]
    walk = np.cumsum(random.normal(0, WANDER, actions.shape) * ~real[..., None], axis=1)
    return np.where(real[..., None], actions, np.clip(last + walk, -1, 1))


class Inputs(NamedTuple):
    """The arguments of `Network.encode`."""

    frames: np.ndarray
    past: np.ndarray
    odometry: np.ndarray | None = None
    goals: np.ndarray | None = None


def target_values(online: Network, target: Network, inputs: Inputs, sequences: np.ndarray) -> Labels:
    """Double Q-learning: the target network's predictions for the sequence that the online one likes best."""
    design, states = online.design, online.encode(*inputs)
    tried = np.tile(sequences, (len(states), 1, 1))
    cues = online.predict(states.repeat(len(sequences), axis=0), tried)
    best = Objective(design.cues).of_sequences(design, cues, tried).reshape(len(states), -1).argmax(axis=1)
    return target.predict(target.encode(*inputs), sequences[best])


class LabelledBatch(NamedTuple):
    starts: np.ndarray
    """Each window's place in its pool."""
    weights: np.ndarray
    inputs: Inputs
    actions: np.ndarray
    labels: Labels


class Fit(NamedTuple):
    loss: Tensor
    figures: dict[str, float]
    priorities: np.ndarray
    """The error in each window's score."""


def fit_of(network: Network, batch: LabelledBatch, step_weights: np.ndarray) -> Fit:
    design, steps = network.design, len(step_weights)
    outputs = network.outputs(network.encode(*batch.inputs), batch.actions)
    total, figures, predicted, labelled = torch.zeros(()), {}, {}, {}
    for name, cue in design.cues.items():
        output, label = outputs[name], batch.labels[name]
        if steps > design.horizon:  # later steps reuse the last prediction
            output = output[:, np.minimum(np.arange(steps), design.horizon - 1)]
        prediction, known = network.transformed(cue, output), ~np.isnan(label)
        predicted[name] = prediction.detach().numpy()
        labelled[name] = label = np.where(known, label, predicted[name])
        shares = _shares(cue, label, known * step_weights) * batch.weights[:, None]
        loss = (_losses(cue, output, prediction, torch.from_numpy(label)) * torch.from_numpy(shares)).sum()
        total, figures[f"{name}_loss"] = total + cue.loss_weight * loss, loss.item()
        if cue.transform == "sigmoid" and known.any():
            positive = label[known] > 0.5
            figures[f"{name}_accuracy"] = float(np.mean((predicted[name][known] > 0.5) == positive))
            figures[f"{name}_chance"] = float(max(positive.mean(), 1 - positive.mean()))
    if not total.isfinite():
        raise RacecarError("Training diverged: the loss is no longer finite. Try a lower --lr.")
    score = Objective(design.cues).of_steps
    errors = (score(predicted) - score(labelled)) @ step_weights
    return Fit(total, {"loss": total.item()} | figures, np.abs(errors))


def _shares(cue: Cue, label: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each label's part in its cue's loss."""
    weights = weights / max(weights.sum(), 1e-9)
    positive, wanted = label > 0.5, cue.positive_share
    if wanted and 0 < (share := weights[positive].sum()) < 1 - 1e-6:
        return weights * np.where(positive, wanted / share, (1 - wanted) / (1 - share))
    return weights * np.where(positive, cue.positive_weight, 1).astype(np.float32)


def _losses(cue: Cue, output: Tensor, prediction: Tensor, label: Tensor) -> Tensor:
    if cue.loss == "cross-entropy":
        return functional.binary_cross_entropy_with_logits(output, label / cue.scale, reduction="none")
    loss = functional.huber_loss if cue.loss == "huber" else functional.mse_loss
    return loss(prediction / cue.scale, label / cue.scale, reduction="none")
