"""DAgger: a camera policy drives, and learns what a state policy would have done in its place."""

from dataclasses import replace

import numpy as np

from racecar_rl.learn.model_based.student import Student
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.inputs import Inputs
from racecar_rl.policy.kinds import policy_of
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.policy.state.perception import perceive
from racecar_rl.policy.state.policies import Perceiving
from racecar_rl.race.env import RaceEnv
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.workers.console import log
from racecar_rl.workers.job import TrainingJob

ROUNDS, WORLDS, UPDATES = 8, 32, 300
DEVIATION = (0.4, 0.2)
"""Of the noise on the driving, which shows the student how to recover."""


def distil(job: TrainingJob, teacher_model: Model, simulator: Simulator) -> Model:
    """The teacher drives the first round, and the student the rest."""
    settings, teacher = job.settings, policy_of(teacher_model)
    assert isinstance(teacher, Perceiving)
    student = Student(architecture(job.metadata, settings.network), settings.seed)
    manifest = Manifest(
        metadata=job.metadata, network=settings.network, deviation=DEVIATION, reverse=settings.reverse
    )
    policy = OnnxPolicy(Model(manifest, student.graph()), shortcut=True)
    worlds, random = min(WORLDS, simulator.max_worlds), np.random.default_rng(settings.seed)
    rules = replace(job.rules, max_steps=settings.episode_steps)
    car = CarSpec(job.metadata.car, policy.sensors)
    env = RaceEnv(simulator, "training", job.tracks, rules, worlds, [car])
    seen, wanted = list[Inputs](), list[np.ndarray]()
    for number in range(ROUNDS):
        with simulator.running():
            if number == 0:
                env.reset()
            for _ in range(max(settings.distill_steps // (ROUNDS * worlds), 1)):
                seen.append(policy.prepare(env.observations[0]))
                cars = perceive(env.courses, env.racers[:, 0], 0.0, random)
                wanted.append(teacher.choose(env.courses, cars))
                actions = (policy.outputs(seen[-1]) if number else wanted[-1]).clip(-1, 1)
                controls = job.metadata.actions.controls(random.normal(actions, DEVIATION))
                teacher.reset(env.step(controls[:, None]).rows["last"][:, 0])
        inputs = {name: np.concatenate([each[name] for each in seen]) for name in seen[0]}
        loss = student.learn(inputs, np.concatenate(wanted).clip(-1.2, 1.2), UPDATES, 1 - number / ROUNDS)
        model = Model(manifest, student.graph())
        policy = OnnxPolicy(model, shortcut=True)
        log.info(f"Distilling: {len(seen) * worlds:,} steps with a camera, loss {loss:.3f}")
    return model
