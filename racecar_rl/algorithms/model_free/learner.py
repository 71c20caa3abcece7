"""What a model-free algorithm is: PPO, SAC, or a user's own. docs/extending.md describes it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from racecar_rl.algorithms.adam import Adam
from racecar_rl.algorithms.model_free.options import warming
from racecar_rl.algorithms.model_free.replay_buffer import ReplayBuffer, transitions
from racecar_rl.policy.network import CustomNetwork, Perceptron, PolicyNetwork, initialised
from racecar_rl.settings.option import Options
from racecar_rl.settings.resolve import resolve_flags
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.state_dict import StateDict, nest, part
from racecar_rl.training.rollout import Rollout


class Critic(nn.Module):
    def __init__(self, inputs: int, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.body = Perceptron((inputs, *hidden))
        self.head = initialised(nn.Linear(hidden[-1], 1), gain=0.1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x)).squeeze(-1)


class Learner(nn.Module, ABC):
    """An actor that sees the policy's inputs, and whatever else the method needs to improve it.

    Every module, buffer and optimiser that is one of its attributes is saved, and so is its `replay`.
    """

    own_options: ClassVar[type[Options]] = Options
    """Those that --algorithm-options can set."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """For the options of `racecar train`."""
    actions: ClassVar[Literal["any", "continuous", "squashed"]] = "any"
    """Squashed actions are continuous, and pass through a tanh on their way to the car."""
    window = 5_000
    """The steps over which the method can be expected to improve visibly."""
    replay: ReplayBuffer | None = None
    """If it has one, each rollout is added to it before the update."""

    def __init__(
        self, settings: TrainingSettings, actor: PolicyNetwork | CustomNetwork, features: int
    ) -> None:
        super().__init__()
        self.settings = settings
        self.options: Any = self.options_in(settings)
        self.actor = actor
        self.log_deviation = nn.Parameter(torch.full((0 if actor.discrete else 2,), -0.5))
        self.warm_up_left = nn.Buffer(torch.zeros(()))  # a share of it

    @classmethod
    def options_in(cls, settings: TrainingSettings) -> Options:
        pairs = (text.partition("=") for each in settings.algorithm_options for text in each.split(","))
        return resolve_flags({name.strip().replace("-", "_"): x for name, _, x in pairs}, cls.own_options)

    def learn(self, rollout: Rollout, remaining: float, number: int) -> dict[str, float]:
        """The update's `number` chooses its random streams, so there is no random state to save."""
        random = np.random.default_rng([self.settings.seed, number])
        torch.manual_seed(random.integers(2**63))
        self.warm_up_left.sub_(warming(rollout.steps, self.window)).clamp_(min=0)
        if rollout.steps == 0:  # in a rollout of one step, every car may be waiting to start
            return {}
        if self.replay is not None:
            self.replay.add(transitions(rollout), self.replay.end)
        return self.update(rollout, remaining, random)

    @abstractmethod
    def update(self, rollout: Rollout, remaining: float, random: np.random.Generator) -> dict[str, float]:
        """Returns figures for the log. `remaining` falls from 1 to 0 over a run."""

    @property
    def policy_share(self) -> float:
        """Of the learning rate. The first steps of a new critic and optimiser would wreck a trained one."""
        return (1 - float(self.warm_up_left)) ** 3

    def deviation(self) -> tuple[float, ...]:
        """Of the exploration noise on each continuous output."""
        return tuple(self.log_deviation.exp().tolist())

    def epsilon(self, steps: int) -> float | None:
        """The share of random discrete actions, the rest being the best. None samples the policy instead."""
        return None

    def save(self) -> StateDict:
        """A copy of all that it knows, but for its replay and the actor, which is in the graph."""
        tensors = {name: value for name, value in self.state_dict().items() if not name.startswith("actor.")}
        saved = {name: value.to("cpu", copy=True).numpy() for name, value in tensors.items()}
        for name, optimiser in self._optimisers():
            saved |= nest(name, optimiser.save() if isinstance(optimiser, Adam) else _state_of(optimiser))
        return saved

    def restore(self, graph: bytes, saved: StateDict) -> None:
        self._load(graph, saved, self.state_dict())
        for name, optimiser in self._optimisers():
            if isinstance(optimiser, Adam):
                optimiser.restore(part(name, saved))
            else:
                state = defaultdict[int, dict[str, Tensor]](dict)
                for key, value in part(name, saved).items():
                    number, _, kind = key.partition("/")
                    state[int(number)][kind] = torch.tensor(value)
                optimiser.load_state_dict(optimiser.state_dict() | {"state": state})

    def inherit(self, graph: bytes, saved: StateDict, deviation: Sequence[float] = ()) -> None:
        """Start from a parent's networks. Its optimisers and its rewards' scale belong to its own run."""
        known = {"log_deviation": np.log(np.array(deviation, np.float32))} if deviation else {}
        self._load(graph, {**known, **saved}, dict(self.named_parameters()))
        self.warm_up_left.fill_(1)

    def value_loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        if self.settings.loss_type == "huber":
            return functional.huber_loss(predicted, target)
        return functional.mse_loss(predicted, target) / 2

    def _load(self, graph: bytes, saved: StateDict, wanted: Mapping[str, Tensor]) -> None:
        self.actor.load(graph)
        fitting = {name: x for name, x in saved.items() if name in wanted and x.shape == wanted[name].shape}
        self.load_state_dict({name: torch.tensor(value) for name, value in fitting.items()}, strict=False)

    def _optimisers(self) -> list[tuple[str, Adam | torch.optim.Optimizer]]:
        found = (each for each in vars(self).values() if isinstance(each, Adam | torch.optim.Optimizer))
        return [(f"adam_{number}", each) for number, each in enumerate(found)]


def _state_of(optimiser: torch.optim.Optimizer) -> StateDict:
    return {
        f"{number}/{kind}": np.array(x.numpy(force=True) if isinstance(x, Tensor) else x)
        for number, state in optimiser.state_dict()["state"].items()
        for kind, x in state.items()
        if x is not None
    }
