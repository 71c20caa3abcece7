"""From the options of a free-running simulator to its world. A model supplies what they leave open."""

from dataclasses import dataclass

from racecar_rl.errors import InputError
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.evaluation.entrants import car_names
from racecar_rl.policy.kinds import aim, sensing_policy
from racecar_rl.race.free_drive import FreeDrive
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.sensors import Sensor, sensor_of
from racecar_rl.settings.simulation import SimulationSettings
from racecar_rl.settings.training import DEFAULT_TRACK
from racecar_rl.settings.world import older_car
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.choose import check_downloads, check_simulator
from racecar_rl.sim.interface import CarSpec, Simulator
from racecar_rl.store.access import use_storage
from racecar_rl.store.lookup import FoundModel, find_model
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track


@dataclass(frozen=True)
class Practice:
    settings: SimulationSettings
    track: Track
    rules: Rules
    cars: dict[str, CarSpec]
    stereo: bool
    wait_for_commands: bool

    def start(self, simulator: Simulator) -> FreeDrive:
        say_car(self.settings.simulator, next(iter(self.cars.values())).model, [self.track])
        return FreeDrive(simulator, self.track, self.rules, self.cars, self.settings.command_timeout)


def plan_practice(settings: SimulationSettings) -> Practice:
    check_simulator(settings.simulator)
    use_storage(settings)
    found = find_model(settings.model, settings.checkpoint) if settings.model else None
    if found:
        aim(sensing_policy(found.checkpoint.model, found.source), settings.goal, found.source)
    elif settings.goal:
        raise InputError("goal needs a model to follow it.")
    manifest = found.checkpoint.model.manifest if found else None
    metadata = manifest.metadata if manifest else DEFAULT_METADATA
    needs_stereo = Sensor.STEREO in map(sensor_of, metadata.sensors)
    if needs_stereo and settings.stereo is False:
        raise InputError(f"{settings.model} needs a pair of cameras, so stereo cannot be false.")
    car = older_car(settings.car_version) if settings.car_version else metadata.car
    reverse = _or_else(settings.reverse, bool(manifest and manifest.reverse))
    names = car_names(settings.cars)
    track = _track(settings, found)
    check_downloads(settings.simulator, car, [track])
    return Practice(
        settings,
        track,
        Rules(objects=settings, reverse=reverse, seed=settings.seed, randomise=settings.randomise),
        {name: CarSpec(car, colour=colour) for name, colour in zip(names, CAR_RGB, strict=False)},
        stereo=_or_else(settings.stereo, needs_stereo),
        wait_for_commands=_or_else(settings.wait_for_commands, found is not None),
    )


def _or_else(given: bool | None, default: bool) -> bool:
    return default if given is None else given


def _track(settings: SimulationSettings, found: FoundModel | None) -> Track:
    own = found.tracks() if found and not settings.track else []
    return own[0] if own else load_track(settings.track or DEFAULT_TRACK)
