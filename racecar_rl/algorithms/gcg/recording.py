"""Makes folders of rollouts: from any model's driving, or from a person's."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from racecar_rl.algorithms.gcg.action_noise import NoisyPolicy
from racecar_rl.algorithms.gcg.cars import CarFault, SimulatedCars
from racecar_rl.algorithms.gcg.options import GcgOptions
from racecar_rl.algorithms.gcg.pose_labeller import MOST_STEPS, PoseLabeller, Sensed
from racecar_rl.algorithms.gcg.replay_buffer import UnsavedEpisodes
from racecar_rl.console import log, short, uninterrupted, until_interrupted, wait_for
from racecar_rl.errors import InputError
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.policy.kinds import aim, checked_policy, policy_of
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.rules import Rules
from racecar_rl.settings.rollouts import RecordingPlace, RecordingSettings
from racecar_rl.settings.sensors import Sensor
from racecar_rl.settings.training import DEFAULT_TRACK, StartOptions
from racecar_rl.sim.choose import check_simulator, open_simulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.access import open_store
from racecar_rl.store.interface import Store
from racecar_rl.store.lookup import find_model
from racecar_rl.store.rollouts import PURPOSES, Counts, Episode, Purpose, Rollouts
from racecar_rl.track.load import load_track

FILE_STEPS, HELD_OUT = 1000, 10
"""The steps that make a file, and the number of episodes of which one is held out."""
SILENCE_SECONDS = 3600.0


def store_for(settings: RecordingPlace) -> Store:
    if not settings.out:
        raise InputError("Give out: the folder that the rollouts are added to.")
    return open_store(settings.out)


def keep(store: Store, episodes: Iterable[Episode], file_steps: int = FILE_STEPS) -> Counts:
    """Returns the steps stored. However it ends, every finished episode is stored, and only once."""
    counts, unsaved = dict.fromkeys(PURPOSES, 0), UnsavedEpisodes(store, GcgOptions())
    try:
        for number, episode in enumerate(episodes, 1):
            purpose: Purpose = "training" if number % HELD_OUT else "evaluation"
            with uninterrupted():
                unsaved.episodes[purpose].append(episode)
                counts[purpose] += episode.steps
                if unsaved.steps(purpose) >= file_steps:
                    unsaved.save()
    finally:
        with uninterrupted():
            unsaved.save()
    return counts


def record_model(settings: RecordingSettings) -> Counts:
    check_simulator(settings.simulator)
    store, found = store_for(settings), find_model(settings.model, settings.checkpoint)
    manifest, earlier = found.checkpoint.model.manifest, Rollouts(store).steps()
    checked_policy(found.checkpoint.model, found.source)
    aim(policy := policy_of(found.checkpoint.model, shortcut=True), settings.goal, found.source)
    tracks = ([] if settings.track else found.tracks()) or [load_track(settings.track or DEFAULT_TRACK)]
    random = np.random.default_rng([settings.seed, earlier])  # so that adding to a folder adds something new
    explorer = NoisyPolicy(policy, manifest.metadata.actions, random)
    explorer.noise = settings.noise
    rules = Rules(
        start_offset=random.random(),
        start_advance=StartOptions().start_advance,
        reverse=manifest.reverse if settings.reverse is None else settings.reverse,
        max_steps=MOST_STEPS,
        seed=settings.seed + earlier,
        randomise=settings.randomise,
    )
    car = CarSpec(manifest.metadata.car, tuple(dict.fromkeys((*policy.sensors, Sensor.POOLED_CAMERA))))
    log.info("Recording %s, checkpoint %s.", short(found.source), found.checkpoint_name)
    say_car(settings.simulator, car.model, tracks)
    with open_simulator(settings.simulator) as simulator, simulator.running():
        worlds = min(math.ceil(settings.steps / MOST_STEPS), simulator.max_worlds, 32)
        env = RaceEnv(simulator, "recording", tracks, rules, worlds, [car])
        env.reset()
        return keep(store, _driven(SimulatedCars(env), explorer, math.ceil(settings.steps / worlds)))


def _driven(cars: SimulatedCars, explorer: NoisyPolicy, steps: int) -> Iterator[Episode]:
    for _ in range(steps):
        yield from cars.step(explorer)
    yield from cars.cut()


def watched(
    pose_labeller: PoseLabeller, sense: Callable[[], Sensed], commanded: Callable[[], tuple[float, float]]
) -> Iterator[Episode]:
    """The episodes of a car that someone else drives. One starts when it is driven forwards on the road."""
    answered: list[Sensed] = []

    def sensing() -> bool:
        try:
            answered.append(sense())
        except CarFault as fault:
            _discard(pose_labeller, fault)
            answered.clear()
        return len(answered) == 2

    with until_interrupted():  # which is how a recording ends
        while True:
            wait_for("the car's camera and pose", sensing, SILENCE_SECONDS, 0)
            sensed, (steering, speed) = answered.pop(0), commanded()  # the command that stood between the two
            if len(pose_labeller.tape) or (speed > 0 and pose_labeller.locate(sensed)["wheels_on"][0] == 4):
                try:
                    yield from pose_labeller.add(sensed, np.array([math.degrees(steering), speed]))
                except CarFault as fault:
                    _discard(pose_labeller, fault)
    yield from pose_labeller.tape.cut()


def _discard(pose_labeller: PoseLabeller, fault: CarFault) -> None:
    if len(pose_labeller.tape):
        log.warning("The %d steps of an episode are discarded: %s.", len(pose_labeller.tape), fault)
        pose_labeller.tape.discard()


def in_words(counts: Counts, location: str) -> str:
    return (
        f"Stored {counts['training']:,} steps, and {counts['evaluation']:,} held out, in {short(location)}."
    )
