"""From the options of a free-running simulator to its world. A model supplies what they leave open."""

from dataclasses import dataclass, replace

from racecar_rl.errors import InputError
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.evaluation.conditions import RaceConditions
from racecar_rl.evaluation.live_race import RaceCard
from racecar_rl.policy.kinds import aim, sensing_policy
from racecar_rl.race.free_drive import FreeDrive
from racecar_rl.race.refereed_drive import RefereedDrive
from racecar_rl.race.rules import Rules
from racecar_rl.settings.evaluation import car_names
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.sensors import Sensor, sensor_of
from racecar_rl.settings.simulation import RaceOptions, SimulationSettings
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
    model_cars: tuple[str, ...]
    awaited: tuple[str, ...]
    """The cars whose late commands slow time down."""
    card: RaceCard | None
    """If there is to be a race."""

    def start(self, simulator: Simulator) -> FreeDrive:
        say_car(self.settings.simulator, next(iter(self.cars.values())).model, [self.track])
        kind = RefereedDrive if self.card else FreeDrive
        return kind(simulator, self.track, self.rules, self.cars, self.settings.command_timeout)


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
    _check_race(settings)
    model_cars = _model_cars(settings, names)
    rules = Rules(objects=settings, reverse=reverse, seed=settings.seed, randomise=settings.randomise)
    card, colours = None, list(CAR_RGB)
    if settings.laps:
        rules = replace(rules, penalties=settings, grid=settings, laps=settings.laps)
        models = {name: settings.model if name in model_cars else None for name in names}
        card = RaceCard.of(settings, RaceConditions(track, rules, car), models)
        colours = [entry.colour for entry in card.entries]
    return Practice(
        settings,
        track,
        rules,
        {name: CarSpec(car, colour=colour) for name, colour in zip(names, colours, strict=False)},
        stereo=_or_else(settings.stereo, needs_stereo),
        model_cars=model_cars,
        awaited={None: model_cars, True: tuple(names), False: ()}[settings.wait_for_commands],
        card=card,
    )


def _check_race(settings: SimulationSettings) -> None:
    given = [name for name in RaceOptions.model_fields if name in settings.model_fields_set]
    if given and not settings.laps:
        raise InputError(f"{given[0]} is for a race. Give laps too, such as laps:=3.")
    for name in ("names", "colours"):
        if (count := len(getattr(settings, name))) > settings.cars:
            raise InputError(
                f"{name} has {count} items, which is more than there are cars ({settings.cars})."
            )


def _model_cars(settings: SimulationSettings, names: list[str]) -> tuple[str, ...]:
    if not settings.model:
        if settings.model_cars:
            raise InputError("model_cars needs a model to drive them.")
        return ()
    for name in settings.model_cars:
        if name not in names:
            raise InputError(f"model_cars names {name}, but the cars are: {', '.join(names)}.")
    return tuple(name for name in names if name in (settings.model_cars or names))


def _or_else(given: bool | None, default: bool) -> bool:
    return default if given is None else given


def _track(settings: SimulationSettings, found: FoundModel | None) -> Track:
    own = found.tracks() if found and not settings.track else []
    return own[0] if own else load_track(settings.track or DEFAULT_TRACK)
