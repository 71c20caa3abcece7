"""The policies that drive from the car's state."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.policy.model import STATE, Manifest, Model
from racecar_rl.policy.planner import Planner
from racecar_rl.policy.runner import OnnxPolicy, checked_network
from racecar_rl.policy.state.imagination import INPUTS, Imagination
from racecar_rl.policy.state.perception import CHANGES, VIEW, perceive, view_of
from racecar_rl.policy.state.perceptron import Dynamics, OnnxPerceptron
from racecar_rl.race.driving import Decision, StatePolicy
from racecar_rl.settings.actions import ContinuousActions
from racecar_rl.settings.sensors import Inputs, Observation
from racecar_rl.track.course import Courses


class Perceiving(StatePolicy):
    """Races with the same noise on the state as it trained with."""

    def __init__(self, manifest: Manifest, seed: int = 0) -> None:
        self._manifest, self._random = manifest, np.random.default_rng(seed)

    def act(self, observation: Observation) -> Decision:
        cars = perceive(self._courses, self._racers, self._manifest.state.noise, self._random)
        return Decision(self._manifest.metadata.actions.controls(self.choose(self._courses, cars)))

    @abstractmethod
    def choose(self, courses: Courses, cars: np.ndarray) -> np.ndarray:
        """[world, 2] actions, whose range is -1 to 1, for RACER [world]."""


class Reactive(Perceiving):
    """A network from the view of the state to the mean action."""

    def __init__(self, model: Model, seed: int = 0) -> None:
        super().__init__(model.manifest, seed)
        self._network = OnnxPerceptron(model.graph)

    def choose(self, courses: Courses, cars: np.ndarray) -> np.ndarray:
        return self._network(view_of(courses, cars))


class Mpc(Perceiving):
    """Plans every step in a dynamics ensemble: in its mean, or with several particles in random members."""

    def __init__(self, model: Model, seed: int = 0) -> None:
        super().__init__(model.manifest, seed)
        assert model.manifest.search
        self.dynamics, self._planner = Dynamics(model.graph), Planner(model.manifest.search, seed)

    def reset(self, mask: np.ndarray) -> None:
        self._planner.reset(mask)

    def choose(self, courses: Courses, cars: np.ndarray) -> np.ndarray:
        state = self._manifest.state
        score = partial(self._score, Imagination(courses, state.reward, state.caution), cars)
        return self._planner.plan(score, len(cars)).sequence[:, 0]

    def _score(self, imagination: Imagination, cars: np.ndarray, sequences: np.ndarray) -> np.ndarray:
        worlds, candidates, horizon, _ = sequences.shape
        state, particles = self._manifest.state, self._manifest.state.particles
        predict = (
            self.dynamics.mean if particles == 1 else partial(self.dynamics.sampled, random=self._random)
        )
        controls = self._manifest.metadata.actions.controls(sequences.reshape(-1, horizon, 2))
        imagination.start_from(cars, candidates * particles)
        returns = np.zeros(len(imagination.cars))
        for step, commands in enumerate(controls.repeat(particles, axis=0).swapaxes(0, 1)):
            returns += state.discount**step * imagination.step(commands, predict)[0]
        return returns.reshape(worlds, candidates, particles).mean(axis=2)


def checked_reactive(model: Model, source: str) -> Reactive:
    _check(model, source, lambda network: network(np.zeros((3, VIEW))), (3, 2))
    return Reactive(model)


def checked_mpc(model: Model, source: str) -> Mpc:
    if model.manifest.search is None or len(model.manifest.search.low) != 2:
        raise InputError(f"{source} is damaged: its manifest does not say how to plan steering and speed.")
    _check(model, source, lambda network: network(np.zeros((3, INPUTS)))[0], (3, CHANGES))
    return Mpc(model)


def _check(
    model: Model, source: str, probe: Callable[[OnnxPerceptron], np.ndarray], shape: tuple[int, int]
) -> None:
    if not isinstance(model.manifest.metadata.actions, ContinuousActions):
        raise InputError(f"{source} is damaged: a model that drives from the state has continuous actions.")
    try:
        outputs = probe(OnnxPerceptron(model.graph))
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise InputError(f"{source}: its ONNX graph does not run: {error}") from error
    if outputs.shape != shape or not np.isfinite(outputs).all():
        raise InputError(f"{source}: its ONNX graph does not give {shape[1]} finite values.")


class StateNetwork(OnnxPolicy, StatePolicy):
    """A network that PPO or SAC trained from the view of the state."""

    def __init__(self, model: Model, shortcut: bool = False) -> None:
        super().__init__(model)
        self.sensors = ()
        self._random = np.random.default_rng(model.manifest.checkpoint)

    def prepare(self, observation: Observation) -> Inputs:
        cars = perceive(self._courses, self._racers, self.manifest.state.noise, self._random)
        return {STATE: view_of(self._courses, cars)}


def checked_state_network(model: Model, source: str) -> StateNetwork:
    checked_network(model, source, {STATE: (VIEW,)})
    return StateNetwork(model)
