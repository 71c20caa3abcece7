"""The gradients that are worked out by hand, against PyTorch's."""

from dataclasses import replace

import pytest
import torch

from racecar_rl.algorithms.ppo import gradients
from racecar_rl.algorithms.ppo.learner import Ppo
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.training import TrainingSettings

STEPS, FEATURES = 300, 7


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize(
    ("kind", "discrete", "loss_type"), [("compact", True, "mean squared error"), ("shallow", False, "huber")]
)
def test_they_are_those_of_the_loss(monkeypatch, kind, discrete, loss_type, precision, tolerance):
    monkeypatch.setattr(gradients, "PRECISION", precision)
    layers = architecture(replace(DEFAULT_METADATA, sensors=("FRONT_FACING_CAMERA", "LIDAR")), kind)
    layers = replace(layers, discrete=discrete, outputs=5 if discrete else 2)
    torch.manual_seed(0)
    ppo = Ppo(TrainingSettings(entropy=0.3, loss_type=loss_type), PolicyNetwork(layers), FEATURES)
    with torch.no_grad():
        for parameter in ppo.parameters():
            parameter += 0.03 * torch.randn_like(parameter)
    steps = {
        "FRONT_FACING_CAMERA": torch.randint(256, (STEPS, 22, 40, 1), dtype=torch.uint8),
        "LIDAR": torch.rand(STEPS, 64),
        "actions": torch.randint(5, (STEPS,)) if discrete else torch.randn(STEPS, 2),
        "features": torch.randn(STEPS, FEATURES),
        "gains": torch.randn(STEPS),
        "targets": 2 * torch.randn(STEPS),
    }
    now = ppo._score(ppo.actor(steps), steps["actions"])[0].detach()
    steps["log_probabilities"] = now + torch.tensor([-0.5, -0.1, 0.1, 0.5]).repeat(STEPS // 4)  # some clip
    batch = torch.randperm(STEPS)[:200]

    (ours, figures), (theirs, wanted) = (way(steps)(batch, 0.5) for way in (ppo.by_hand, ppo.by_autograd))
    assert figures.tolist() == pytest.approx(wanted.tolist(), rel=tolerance / 10)
    for mine, right in zip(ours, theirs, strict=True):
        assert (mine - right).norm() < tolerance * right.norm()
