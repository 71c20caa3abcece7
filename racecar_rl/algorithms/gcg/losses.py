"""How far a network's predictions are from a batch's labels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from racecar_rl.algorithms.gcg.labels import Labels
from racecar_rl.errors import RacecarError
from racecar_rl.policy.gcg.design import Cue
from racecar_rl.policy.gcg.network import Network
from racecar_rl.policy.gcg.objective import Objective


class LabelledBatch(NamedTuple):
    starts: np.ndarray
    """Each window's place in its pool."""
    weights: np.ndarray
    frames: np.ndarray
    past: np.ndarray
    actions: np.ndarray
    labels: Labels


class Fit(NamedTuple):
    loss: Tensor
    figures: dict[str, float]
    priorities: np.ndarray
    """The error in each window's score."""


def fit_of(network: Network, batch: LabelledBatch, step_weights: np.ndarray) -> Fit:
    design, steps = network.design, len(step_weights)
    outputs = network.outputs(network.encode(batch.frames, batch.past), batch.actions)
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
