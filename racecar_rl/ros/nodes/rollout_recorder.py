"""The rollout recorder node: stores the driving of whoever commands a car, for GCG to learn from."""

from contextlib import suppress

from racecar_rl.algorithms.gcg.pose_labeller import PoseLabeller
from racecar_rl.algorithms.gcg.recording import in_words, keep, store_for, watched
from racecar_rl.console import log, short
from racecar_rl.race.free_drive import Car
from racecar_rl.ros.free_running.commands import obey
from racecar_rl.ros.link import Senses
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.settings.resolve import resolve_flags
from racecar_rl.settings.rollouts import RecorderSettings
from racecar_rl.settings.training import DEFAULT_TRACK
from racecar_rl.settings.world import TODAYS_CAR, older_car
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.access import use_storage
from racecar_rl.track.load import load_track


def main() -> None:
    run_node("rollout_recorder", _work)


def _work(node: RacecarNode) -> None:
    settings = resolve_flags(node.flags(RecorderSettings), RecorderSettings)
    use_storage(settings)
    store, track = store_for(settings), load_track(settings.track or DEFAULT_TRACK)
    car = Car(
        settings.car,
        CarSpec(older_car(settings.car_version) if settings.car_version else TODAYS_CAR),
        settings.command_timeout,
    )
    obey(node, car, alone=settings.car == "racecar")
    episodes = watched(
        PoseLabeller(track, bool(settings.reverse)), Senses(node, settings.car).sense, car.joints.step
    )
    log.info("Recording %s on %s, into %s. Ctrl-C stops.", settings.car, track.name, short(store.location))
    with suppress(KeyboardInterrupt):  # which may also come just as an episode has been stored
        log.info(in_words(keep(store, episodes, file_steps=1), store.location))
