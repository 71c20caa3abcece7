"""TD3 (Fujimoto, van Hoof and Meger, 2018), with a network of its own.

From the top of the checkout:

    racecar train --algorithm examples.td3:Td3 --steps 30000 --out runs/td3
    racecar train --resume --out runs/td3 --steps 40000
    racecar evaluate runs/td3
"""

import copy

import torch
from torch import nn

from racecar_rl import Critic, Learner, Options, ReplayBuffer, option


class Network(nn.Module):
    """Each sensor's values are standardised, and all of them pass through two dense layers."""

    def __init__(self, shapes, outputs):
        super().__init__()
        self.senses = nn.ModuleDict(
            {
                name: nn.Sequential(nn.LayerNorm(shape, elementwise_affine=False), nn.Flatten())
                for name, shape in shapes.items()
            }
        )
        width = sum(torch.Size(shape).numel() for shape in shapes.values())
        self.layers = nn.Sequential(
            nn.Linear(width, 64),
            nn.LayerNorm(64),
            nn.ReLU(),
            nn.Linear(64, 64),
            nn.ReLU(),
            nn.Linear(64, outputs),
        )

    def forward(self, inputs):
        return self.layers(torch.cat([sense(inputs[name]) for name, sense in self.senses.items()], dim=1))


class Td3Options(Options):
    """TD3."""

    noise: float = option(0.4, "The deviation of the exploration noise.", gt=0)
    target_noise: float = option(0.2, "The same for the noise that smooths a target's action.", ge=0)
    target_rate: float = option(0.02, "How far the target networks move in each update.", gt=0, le=1)
    policy_delay: int = option(2, "The critics' updates for each one of the actor.", ge=1)
    reuse: int = option(24, "How often a step is drawn for learning, on average.", ge=1)


class Td3(Learner):
    """The actor sees the camera. The critics see the car's state and the road ahead."""

    own_options = Td3Options
    defaults = {"network": f"{__name__}:Network", "cars": 16, "lr": 1e-3, "discount_factor": 0.95}  # noqa: RUF012
    actions = "squashed"

    def __init__(self, settings, actor, features):
        super().__init__(settings, actor, features)
        self.critics = nn.ModuleList(
            Critic(features + actor.outputs, settings.critic_sizes) for _ in range(2)
        )
        self.target_actor = copy.deepcopy(actor).requires_grad_(False)
        self.target_critics = copy.deepcopy(self.critics).requires_grad_(False)
        self.actor_optimiser = torch.optim.Adam(actor.parameters())
        self.critic_optimiser = torch.optim.Adam(self.critics.parameters())
        self.replay = ReplayBuffer()

    def deviation(self):
        return (self.options.noise,) * self.actor.outputs

    def update(self, rollout, remaining, random):
        settings, options = self.settings, self.options
        self.critic_optimiser.param_groups[0]["lr"] = settings.lr * remaining
        self.actor_optimiser.param_groups[0]["lr"] = settings.lr * remaining * self.policy_share
        for number in range(max(rollout.steps * options.reuse // settings.batch_size, 1)):
            batch = self.replay.sample(settings.batch_size, random)
            values = values_of(self.critics, batch["features"], batch["actions"].tanh())
            value_loss = self.value_loss(values, self.target(batch, rollout.inputs).expand_as(values))
            descend(self.critic_optimiser, value_loss)
            if number % options.policy_delay == 0:
                outputs = self.actor(batch)
                value = values_of(self.critics[:1], batch["features"], outputs.tanh()).mean()
                # Far into the tanh's flat ends, neither noise nor a gradient could change an action.
                descend(self.actor_optimiser, 0.01 * outputs.square().mean() - value)
                follow(self.target_actor, self.actor, options.target_rate)
                follow(self.target_critics, self.critics, options.target_rate)
        return {"value_loss": value_loss.item(), "value": value.item()}

    @torch.no_grad()
    def target(self, batch, sensors):
        actions = self.target_actor({name: batch[f"next_{name}"] for name in sensors}).tanh()
        noise = (self.options.target_noise * torch.randn_like(actions)).clamp(-0.5, 0.5)
        future = values_of(self.target_critics, batch["next_features"], (actions + noise).clamp(-1, 1))
        return batch["rewards"] + self.settings.discount_factor * batch["continues"] * future.amin(dim=0)


def values_of(critics, features, actions):
    """[critic, step]."""
    both = torch.cat([features, actions], dim=1)
    return torch.stack([critic(both) for critic in critics])


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


@torch.no_grad()
def follow(target, source, rate):
    for slow, fast in zip(target.parameters(), source.parameters(), strict=True):
        slow.lerp_(fast, rate)
