"""Drives by searching for the sequence of actions whose predicted cues best meet the goals."""

from collections.abc import Mapping

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.policy.gcg.network import FRAME, Network, one_thread, weight_shapes
from racecar_rl.policy.gcg.objective import Objective, with_cruising_speed
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.planner import Plan, Planner
from racecar_rl.race.driving import Decision, Policy
from racecar_rl.settings.actions import ActionSpace, ContinuousActions
from racecar_rl.settings.goals import Goal
from racecar_rl.settings.sensors import CROP_ROWS, POOL, Observation, Sensor


class Gcg(Policy):
    """Sees the camera, its own past actions and perhaps odometry. Before an episode, all of these are 0."""

    def __init__(self, manifest: Manifest, weights: Mapping[str, np.ndarray], pooled: bool = False) -> None:
        """`weights` are not copied, so a learner's changes take effect at once."""
        assert manifest.gcg and manifest.search
        self._design, self._weights, self._actions = manifest.gcg, weights, manifest.metadata.actions
        self._planner = Planner(manifest.search)
        self.sensors = (Sensor.POOLED_CAMERA if pooled else Sensor.CAMERA,)
        self.uses_odometry = bool(self._design.readings)
        self._newest_odometry: np.ndarray | None = None
        self._frames = self._past = self._odometry = np.zeros(0)
        self.aim({})

    @classmethod
    def of(cls, model: Model, pooled: bool = False) -> "Gcg":
        return cls(model.manifest, weights_of(model.graph), pooled)

    def aim(self, goals: Mapping[str, Goal]) -> None:
        design = self._design
        inputs = [_goal_input(name, limits, goals.get(name)) for name, limits in design.goal_inputs.items()]
        scored = {name: goal for name, goal in goals.items() if name not in design.goal_inputs}
        if "speed" in design.cues:
            scored = with_cruising_speed(scored, self._actions)
        self._objective = Objective(design.cues, scored)
        self._aimed = np.array(inputs)
        self._goals = np.tile(self._aimed, (len(self._frames), 1))

    def reset(self, mask: np.ndarray) -> None:
        self._fit_batch(len(mask))
        self._frames[mask] = self._past[mask] = self._odometry[mask] = 0
        self._goals[mask] = self._aimed
        self._planner.reset(mask)

    def draw_goals(self, mask: np.ndarray, random: np.random.Generator) -> None:
        """Until their next reset, those worlds have random values for the goals that are inputs."""
        self._goals[mask] = self._design.random_goals(int(mask.sum()), random)

    def read_odometry(self, odometry: np.ndarray) -> None:
        self._newest_odometry = odometry

    def act(self, observation: Observation) -> Decision:
        controls = self._actions.controls(self.plan(observation).sequence[:, 0])
        self._past = np.concatenate([self._past[:, 1:], controls[:, None]], axis=1)
        return Decision(controls)

    def overruled(self, controls: np.ndarray) -> None:
        self._past[:, -1] = controls

    def plan(self, observation: Observation, debug: bool = False) -> Plan:
        frames, network = frames_of(observation), Network(self._design, self._weights)
        self._fit_batch(len(frames))
        self._frames = np.concatenate([self._frames[:, 1:], frames[:, None]], axis=1)
        if self.uses_odometry:
            newest, self._newest_odometry = self._newest_odometry, None
            if newest is None:
                names = " and ".join(self._design.readings)
                raise InputError(f"This model reads {names} from the car's odometry, and was given none.")
            self._odometry = np.concatenate([self._odometry[:, 1:], newest[:, None]], axis=1)

        def score(sequences: np.ndarray) -> np.ndarray:
            actions = sequences.reshape(-1, *sequences.shape[2:])
            cues = network.predict(state.repeat(sequences.shape[1], axis=0), actions)
            return self._objective.of_sequences(self._design, cues, actions).reshape(sequences.shape[:2])

        with one_thread():
            state = network.encode(
                self._frames, scaled(self._actions, self._past), self._odometry, self._goals
            )
            return self._planner.plan(score, len(frames), debug)

    def _fit_batch(self, worlds: int) -> None:
        if len(self._frames) != worlds:
            self._frames = np.zeros((worlds, self._design.frames, *FRAME), np.uint8)
            self._past = np.zeros((worlds, self._design.past_actions, 2))
            self._odometry = np.zeros((worlds, self._design.frames, 2), np.float32)
            self._goals = np.tile(self._aimed, (worlds, 1))


def _goal_input(name: str, limits: tuple[float, float], goal: Goal | None) -> float:
    """By default, top speed on the centre line."""
    if not goal:
        return limits[1] if name == "speed" else 0.0
    if goal.weight is not None:
        raise InputError(f"the weight of {name} was fixed when it trained. Give {name}=NUMBER alone.")
    if not limits[0] <= goal.target <= limits[1]:
        raise InputError(f"it learned goals for {name} from {limits[0]:g} to {limits[1]:g}.")
    return goal.target


def frames_of(observation: Observation) -> np.ndarray:
    """Pooled bytes [world, row, column]."""
    if Sensor.POOLED_CAMERA in observation:
        return observation[Sensor.POOLED_CAMERA][..., 0]
    blocks = observation[Sensor.CAMERA][:, CROP_ROWS:].reshape(-1, FRAME[0], POOL, FRAME[1], POOL)
    return np.rint(blocks.sum(axis=2, dtype=np.float32).sum(axis=3) / POOL**2).astype(np.uint8)


def scaled(actions: ActionSpace, controls: np.ndarray) -> np.ndarray:
    """The inverse of `actions.controls`, but not clipped, since other cars' driving may exceed the range."""
    assert isinstance(actions, ContinuousActions)
    return (2 * (controls - actions.low) / np.subtract(actions.high, actions.low) - 1).astype(np.float32)


def checked_gcg(model: Model, source: str) -> Gcg:
    design, search = model.manifest.gcg, model.manifest.search
    continuous = isinstance(model.manifest.metadata.actions, ContinuousActions)
    if not (design and search and continuous and (search.horizon, len(search.low)) == (design.horizon, 2)):
        raise InputError(f"{source} is damaged: its manifest does not say how to plan steering and speed.")
    try:
        weights = weights_of(model.graph)
    except Exception as error:  # protobuf's and onnx's errors share no narrower class
        raise InputError(f"{source}: its ONNX graph cannot be read: {error}") from error
    shapes = {name: x.shape for name, x in weights.items() if x.dtype == np.float32 and np.isfinite(x).all()}
    if shapes != weight_shapes(design):
        raise InputError(f"{source}: its graph does not hold finite weights for the network of its manifest.")
    return Gcg(model.manifest, weights)
