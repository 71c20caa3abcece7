"""What every learner does, and the parts that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from racecar_rl.errors import RacecarError
from racecar_rl.learn.adam import Adam
from racecar_rl.learn.replay import Replay
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.architecture import Architecture
from racecar_rl.policy.graph import build_graph, weights_of
from racecar_rl.policy.network import Perceptron, PolicyNetwork, initialised
from racecar_rl.settings.learning import LearningOptions
from racecar_rl.sim.saved import Saved, nest, part

WARM_UP_UPDATES = 24
"""From a parent, the policy's learning rate rises for this many updates, or for one `window` if sooner."""


class Critic(nn.Module):
    def __init__(self, inputs: int, hidden: tuple[int, ...] = (64, 64)) -> None:
        super().__init__()
        self.body = Perceptron((inputs, *hidden))
        self.head = initialised(nn.Linear(hidden[-1], 1), gain=0.1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x)).squeeze(-1)


class Learner(nn.Module, ABC):
    """An actor that sees the policy's inputs, and whatever else the method needs to improve it."""

    window: int
    """The steps over which the method can be expected to improve visibly."""
    replay: Replay | None = None
    abandoned = False
    """Another thread sets it to cut short an update whose result nobody will use."""

    def __init__(self, options: LearningOptions, architecture: Architecture, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        if not any(branch.convolutions for branch in architecture.branches):
            torch.set_num_threads(1)  # the products are too small to share, and idle threads spin
        self.options, self._seed = options, seed
        self._optimisers: list[Adam] = []
        self.actor = PolicyNetwork(architecture)
        self.log_deviation = nn.Parameter(torch.full((0 if architecture.discrete else 2,), -0.5))
        self.warm_up_left = nn.Buffer(torch.zeros(()))  # a share of it

    def learn(self, segment: Segment, annealing: float, number: int) -> dict[str, float]:
        """Update from a segment, and return figures for the log. `annealing` falls from 1 to 0 over a run.

        The update's `number` chooses its random streams, so there is no random state to save.
        """
        random = np.random.default_rng([self._seed, number])
        torch.manual_seed(random.integers(2**63))
        self.warm_up_left.sub_(max(1 / WARM_UP_UPDATES, segment.steps / self.window)).clamp_(min=0)
        return self._update(segment, annealing, random)

    @property
    def policy_share(self) -> float:
        """Of the learning rate. The first steps of a new critic and optimiser would wreck a trained one."""
        return (1 - float(self.warm_up_left)) ** 3

    @abstractmethod
    def _update(
        self, segment: Segment, annealing: float, random: np.random.Generator
    ) -> dict[str, float]: ...

    def graph(self) -> bytes:
        weights = {name: value.numpy(force=True) for name, value in self.actor.state_dict().items()}
        if not all(np.isfinite(value).all() for value in weights.values()):
            raise RacecarError("Training diverged: the weights are no longer finite. Try a lower --lr.")
        return build_graph(self.actor.architecture, weights)

    def deviation(self) -> tuple[float, ...]:
        return tuple(self.log_deviation.exp().tolist())

    def save(self) -> Saved:
        """A copy of all that it knows, but for its replay and the actor, which is in the graph."""
        tensors = {name: value for name, value in self.state_dict().items() if not name.startswith("actor.")}
        saved = {name: value.to("cpu", copy=True).numpy() for name, value in tensors.items()}
        for number, optimiser in enumerate(self._optimisers):
            saved |= nest(f"adam_{number}", optimiser.save())
        return saved

    def restore(self, graph: bytes, saved: Saved) -> None:
        self._load(graph, saved, self.state_dict())
        for number, optimiser in enumerate(self._optimisers):
            optimiser.restore(part(f"adam_{number}", saved))

    def inherit(self, graph: bytes, saved: Saved, deviation: Sequence[float] = ()) -> None:
        """Start from a parent's networks. Its optimisers and its rewards' scale belong to its own run."""
        known = {"log_deviation": np.log(np.array(deviation, np.float32))} if deviation else {}
        self._load(graph, {**known, **saved}, dict(self.named_parameters()))
        self.warm_up_left.fill_(1)

    def _load(self, graph: bytes, saved: Saved, wanted: Mapping[str, Tensor]) -> None:
        self.actor.load_state_dict({name: torch.tensor(value) for name, value in weights_of(graph).items()})
        fitting = {name: x for name, x in saved.items() if name in wanted and x.shape == wanted[name].shape}
        self.load_state_dict({name: torch.tensor(value) for name, value in fitting.items()}, strict=False)

    def _adam(self, parameters: list[nn.Parameter]) -> Adam:
        self._optimisers.append(Adam(parameters, epsilon=1e-5))
        return self._optimisers[-1]

    def _value_loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        if self.options.loss_type == "huber":
            return functional.huber_loss(predicted, target)
        return functional.mse_loss(predicted, target) / 2
