"""PPO for the dense networks on a CPU, without PyTorch. It computes and saves what `Ppo` does."""

import math
from collections.abc import Sequence

import numpy as np

from racecar_rl.algorithms.model_free.options import warming
from racecar_rl.algorithms.ppo.gradients import Coefficients, Targets, Trainable, estimate_advantages, fit
from racecar_rl.algorithms.ppo.options import PPO_WINDOW, followed
from racecar_rl.errors import RacecarError
from racecar_rl.matrices import aligned_zeros
from racecar_rl.policy.architecture import Architecture, Branch
from racecar_rl.policy.dense import DenseNetwork, Layout
from racecar_rl.policy.graph import build_graph, weights_of
from racecar_rl.settings.sensors import Inputs
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.state_dict import StateDict
from racecar_rl.training.rollout import Rollout

_MOMENTS = {"mean": 2, "square": 3}


class Network(DenseNetwork):
    def __init__(
        self, architecture: Architecture, body: str, gain: float, random: np.random.Generator
    ) -> None:
        layout = Layout.of(architecture, body)
        self.adam = aligned_zeros(4, layout.size)
        super().__init__(layout, self.adam[0])
        self._architecture = architecture
        for name, places in layout.places.items():
            if name.endswith("weight"):
                deviation = (gain if name.startswith("head") else math.sqrt(2)) / math.sqrt(places.shape[1])
                self.flat[places] = random.normal(0, deviation, places.shape)
        transposed = tuple(aligned_zeros(*x.T.shape) for x in self.layers.weights[1:])
        room = self.activations, layout.activations(), transposed
        self.trainable = Trainable(
            self.layers, layout.layers(self.adam[1]), *room, architecture.outputs, self.adam
        )

    def graph(self) -> bytes:
        if not np.isfinite(self.flat).all():
            raise RacecarError("Training diverged: the weights are no longer finite. Try a lower --lr.")
        return build_graph(self._architecture, self.layout.named(self.flat))


class DensePpo:
    window = PPO_WINDOW
    replay = None

    def __init__(self, settings: TrainingSettings, architecture: Architecture, features: int) -> None:
        self.settings = settings
        random = np.random.default_rng(settings.seed)
        self.actor = Network(architecture, "middle", 0.01, random)
        of_critic = Architecture((Branch("features", (features,)),), settings.critic_sizes, 1, discrete=False)
        self.critic = Network(of_critic, "body", 0.1, random)
        self._deviation = np.zeros((4, 0 if architecture.discrete else 2), np.float32)
        self._deviation[0] = -0.5
        self._own: dict[str, np.ndarray] = {
            "return_scale": np.zeros(2),
            "warm_up_left": np.zeros((), np.float32),
        }
        self._count = 0
        """Of Adam's steps."""
        # An empty pass, so that compiling is part of the start and not of a run's --seconds.
        blank = {branch.name: np.zeros((0, *branch.shape), np.uint8) for branch in architecture.branches}
        self._fit(blank, np.zeros((0, features)), [np.zeros(0)] * 4, np.zeros(0, int), 0, 0.0)
        self.values(np.zeros((1, features)))

    def learn(self, rollout: Rollout, remaining: float, number: int) -> dict[str, float]:
        settings, valid, left = self.settings, rollout.valid, self._own["warm_up_left"]
        left[...] = max(left - warming(rollout.steps, self.window), 0)
        if not valid.any():
            return {}
        values = self.values(rollout.features)
        advantages = np.zeros_like(values)
        outcomes = (
            np.array(rollout.rewards),
            np.array(valid),
            np.array(rollout.terminated),
            np.array(rollout.truncated),
        )
        estimate_advantages(*outcomes, values, settings.discount_factor, settings.gae_lambda, advantages)
        gains = advantages[:-1][valid]
        returns = gains + values[:-1][valid]
        mean, spread = self._follow_scale(returns)
        gains = (gains - gains.mean()) / (gains.std() + 1e-12)
        targets = rollout.actions[valid], rollout.log_probabilities[valid], gains, (returns - mean) / spread
        random = np.random.default_rng([settings.seed, number])
        chosen = random.permutation(len(gains))[: settings.max_steps_per_iteration]
        features, batches = rollout.features[:-1][valid], max(round(len(chosen) / settings.batch_size), 1)
        for _ in range(settings.epochs):
            figures = self._fit(
                rollout.inputs, features, targets, random.permutation(chosen), batches, remaining
            )
            if not np.isfinite(figures).all():
                raise RacecarError("Training diverged: the loss is no longer finite. Try a lower --lr.")
        return dict(zip(("value_loss", "entropy"), figures, strict=True))

    def values(self, features: np.ndarray) -> np.ndarray:
        """The expected return from each state, in the reward's own units."""
        mean, spread = self._own["return_scale"]
        predicted = self.critic({"features": features.reshape(-1, features.shape[-1])})
        return mean + spread * predicted.reshape(features.shape[:-1]).astype(np.float64)

    def deviation(self) -> tuple[float, ...]:
        return tuple(np.exp(self._deviation[0]).tolist())

    def epsilon(self, steps: int) -> float | None:
        return self.settings.epsilon(steps)

    def save(self) -> StateDict:
        saved = {name: x.copy() for name, x in self._own.items()} | {
            "log_deviation": self._deviation[0].copy()
        }
        saved |= {f"critic.{name}": x for name, x in self.critic.layout.named(self.critic.flat).items()}
        for number, (adam, places) in enumerate(self._parameters()):
            saved |= {f"adam_0/{number}/{kind}": adam[row].take(places) for kind, row in _MOMENTS.items()}
            saved[f"adam_0/{number}/steps"] = np.array(self._count, np.float32)
        return saved

    def restore(self, graph: bytes, saved: StateDict) -> None:
        self.inherit(graph, saved)
        for name, x in self._own.items():
            x[...] = saved.get(name, 0)
        self._count = int(saved.get("adam_0/0/steps", 0))
        for number, (adam, places) in enumerate(self._parameters()):
            for kind, row in _MOMENTS.items():
                if (
                    moment := saved.get(f"adam_0/{number}/{kind}")
                ) is not None and moment.shape == places.shape:
                    adam[row, places] = moment

    def inherit(self, graph: bytes, saved: StateDict, deviation: Sequence[float] = ()) -> None:
        self.actor.layout.fill(self.actor.flat, weights_of(graph))
        self.critic.layout.fill(
            self.critic.flat, {name.removeprefix("critic."): x for name, x in saved.items()}
        )
        if len(known := saved.get("log_deviation", np.log(deviation))) == self._deviation.shape[1]:
            self._deviation[0] = known
        self._own["warm_up_left"][...] = 1

    def _parameters(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each one's Adam and its places there, in the order of PyTorch's parameters."""
        deviation = [(self._deviation, np.arange(2))] if self._deviation.size else []
        networks = self.actor, self.critic
        return deviation + [
            (each.adam, places) for each in networks for places in each.layout.places.values()
        ]

    def _fit(
        self,
        inputs: Inputs,
        features: np.ndarray,
        targets: Sequence[np.ndarray],
        order: np.ndarray,
        batches: int,
        remaining: float,
    ) -> tuple[float, float]:
        settings, rate = self.settings, self.settings.lr * remaining
        share = (1 - float(self._own["warm_up_left"])) ** 3
        ends = np.cumsum([len(order[k::batches]) for k in range(batches)], dtype=int)
        actions, *others = (np.array(x, np.float32) for x in targets)
        figures = fit(
            order,
            ends,
            self._count,
            self.actor.layout.encode(inputs),
            self.critic.layout.encode({"features": features}),
            Targets(actions.reshape(len(actions), self._deviation.shape[1] or 1), *others),
            self.actor.trainable,
            self.critic.trainable,
            self._deviation,
            Coefficients(
                settings.clip_range,
                settings.entropy * remaining,
                settings.loss_type == "huber",
                rate * share,
                rate,
            ),
        )
        self._count += batches
        return figures

    def _follow_scale(self, returns: np.ndarray) -> tuple[float, float]:
        """Move the scale of returns towards this batch's, leaving the critic's predictions as they were."""
        old_mean, old_spread = self._own["return_scale"].tolist()
        self._own["return_scale"][:] = mean, spread = followed(
            old_mean, old_spread, returns.mean(), returns.std()
        )
        if old_spread:
            self.critic.layers.weights[-1][:] *= old_spread / spread
            bias = self.critic.layers.biases[-1]
            bias[0] = (bias[0] * old_spread + old_mean - mean) / spread
        return mean, spread
