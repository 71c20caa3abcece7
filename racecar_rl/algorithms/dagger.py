"""DAgger: a camera policy drives, and learns what a teacher would have done in its place."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from racecar_rl.algorithms.adam import Adam
from racecar_rl.console import log
from racecar_rl.policy.architecture import Architecture
from racecar_rl.policy.kinds import policy_of
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.policy.state.perception import perceive
from racecar_rl.policy.state.policies import Perceiving
from racecar_rl.race.driving import Decision, Policy, ScriptedPolicy, run_policies
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.rules import Rules
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.sensors import Inputs, Observation
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.track.track import Track

BATCH, RATE = 128, 1e-3
ROUNDS, WORLDS, UPDATES = 8, 32, 300
STEPS_PER_WORLD, STEPS_PER_UPDATE = 1000, 150
"""A longer lesson has more worlds, and more updates in each round."""
DEVIATION = (0.4, 0.2)
"""Of the noise on continuous driving, which shows the student how to recover."""
STRAYING = 0.1
"""The share of random actions that does the same for discrete driving."""
CLOSE = 0.1
"""Continuous outputs agree if they differ by less than this, which is a twentieth of their range."""


class Lesson(NamedTuple):
    student: Manifest
    tracks: Sequence[Track]
    rules: Rules
    steps: int


class Distilled(NamedTuple):
    model: Model
    agreement: float
    """The share of the last round's steps in which it chose as the teacher, before it learned from them."""


def distil(teacher_model: Model, lesson: Lesson, simulator: Simulator) -> Distilled:
    """The teacher drives the first round, and the student the rest."""
    manifest, teacher = lesson.student, policy_of(teacher_model, shortcut=True)
    student = Student(manifest.architecture, lesson.rules.seed)
    random = np.random.default_rng(lesson.rules.seed)
    policy = OnnxPolicy(Model(manifest, student.network.graph()), shortcut=True)
    worlds = min(max(WORLDS, lesson.steps // STEPS_PER_WORLD), simulator.max_worlds)
    car = CarSpec(manifest.metadata.car, tuple(dict.fromkeys((*policy.sensors, *teacher.sensors))))
    env = RaceEnv(simulator, "training", lesson.tracks, lesson.rules, worlds, [car])
    seen, wanted = list[Inputs](), list[np.ndarray]()
    agreed: list[np.ndarray] = []

    def decide(observation: Observation) -> Decision:
        seen.append(policy.prepare(observation))
        wanted.append(_advice(teacher, env, random))
        given = policy.outputs(seen[-1]) if number else wanted[-1]
        agreed.append(_agree(manifest, given, wanted[-1]))
        return Decision(_noisy_controls(manifest, given, random))

    for number in range(ROUNDS):
        agreed.clear()
        with simulator.running():
            if number == 0:
                env.reset()
            driving = run_policies(env, ScriptedPolicy(decide))
            for _, step in islice(driving, max(lesson.steps // (ROUNDS * worlds), 1)):
                teacher.reset(step.rows["last"][:, 0])
        inputs = {name: np.concatenate([each[name] for each in seen]) for name in seen[0]}
        updates = max(UPDATES, lesson.steps // STEPS_PER_UPDATE)
        loss = student.learn(inputs, np.concatenate(wanted), updates, 1 - number / ROUNDS)
        model = Model(manifest, student.network.graph())
        policy = OnnxPolicy(model, shortcut=True)
        log.info(f"Distilling: {len(seen) * worlds:,} steps with a camera, loss {loss:.3f}")
    return Distilled(model, float(np.mean(agreed)))


def _advice(teacher: Policy, env: RaceEnv, random: np.random.Generator) -> np.ndarray:
    """Probabilities, or mean actions. A mean far beyond its range says no more than one just beyond it."""
    if isinstance(teacher, OnnxPolicy):
        limit = 3.0 if teacher.manifest.metadata.squashed else 1.2
        return teacher.outputs(teacher.prepare(env.observations[0])).clip(-limit, limit)
    assert isinstance(teacher, Perceiving)
    return teacher.choose(env.courses, perceive(env.courses, env.racers[:, 0], 0.0, random)).clip(-1.2, 1.2)


def _bounded(manifest: Manifest, means: np.ndarray) -> np.ndarray:
    return np.tanh(means) if manifest.metadata.squashed else means.clip(-1, 1)


def _agree(manifest: Manifest, given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if isinstance(manifest.metadata.actions, DiscreteActions):
        return given.argmax(axis=1) == wanted.argmax(axis=1)
    return np.abs(_bounded(manifest, given) - _bounded(manifest, wanted)).max(axis=1) < CLOSE


def _noisy_controls(manifest: Manifest, outputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    actions = manifest.metadata.actions
    if isinstance(actions, DiscreteActions):
        strays = random.random(len(outputs)) < STRAYING
        others = random.integers(actions.size, size=len(outputs))
        return actions.controls(np.where(strays, others, outputs.argmax(axis=1)))
    return actions.controls(random.normal(_bounded(manifest, outputs), DEVIATION))


class Student:
    def __init__(self, architecture: Architecture, seed: int) -> None:
        torch.manual_seed(seed)
        self.network = PolicyNetwork(architecture)
        self._optimiser = Adam(self.network.parameters())

    def learn(self, inputs: Inputs, outputs: np.ndarray, updates: int, remaining: float) -> float:
        """`outputs` are probabilities, or mean actions. Returns the mean loss."""
        seen = {name: torch.from_numpy(x) for name, x in inputs.items()}
        wanted = torch.tensor(outputs).float()
        measure = functional.cross_entropy if self.network.architecture.discrete else functional.mse_loss
        total = 0.0
        for batch in torch.randint(len(wanted), (updates, BATCH)):
            given = self.network({name: x[batch] for name, x in seen.items()})
            loss = measure(given, wanted[batch])
            self._optimiser.descend(loss, RATE * remaining)
            total += loss.item()
        return total / updates
