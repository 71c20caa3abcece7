"""What every job says about the car that it drives, and in Gazebo about its worlds."""

from collections.abc import Sequence
from typing import get_args

from racecar_rl.console import command_line, log
from racecar_rl.settings.world import TODAYS_CAR, NamedCar, SimulatorName
from racecar_rl.track.simapp import ANY_WORLD, has_car, has_world, world_file, world_name
from racecar_rl.track.track import Track

_LISTED = 8


def say_car(simulator: SimulatorName, car: str, tracks: Sequence[Track]) -> None:
    older = f"the older car of version {car[-1]}" if car in get_args(NamedCar) else "from a file"
    age = "today's" if car == TODAYS_CAR else older
    if simulator == "builtin":
        log.info("Car: %s (%s), in the built-in simulator.", car, age)
        return
    official = [track.name for track in tracks if world_name(track.name)]
    absent = [name for name in official if not has_world(world_name(name) or name)]
    if car != TODAYS_CAR:
        log.warning(
            "Car: %s (%s). Gazebo drives our stand-in, since only today's car has a URDF here. "
            "To drive DeepRacer's own, race or train with --car %s%s.",
            car,
            age,
            TODAYS_CAR,
            "" if has_car() else f" after `{_download(absent or [ANY_WORLD])}`",
        )
    elif has_car():
        log.info("Car: %s (%s). Gazebo drives DeepRacer's own URDF.", car, age)
    else:
        log.warning(
            "Car: %s (%s). Gazebo drives our stand-in, since DeepRacer's own car is not downloaded. "
            "`%s` fetches it.",
            car,
            age,
            _download(absent or [ANY_WORLD]),
        )
    _say_worlds(tracks, official, absent)


def _say_worlds(tracks: Sequence[Track], official: list[str], absent: list[str]) -> None:
    real = [track.name for track in tracks if world_file(track)]
    if real:
        log.info("World: DeepRacer's own for %s.", listed(real))
    if absent:
        log.warning(
            "World: our stand-in for %s, since DeepRacer's own is not downloaded. `%s` fetches it.",
            listed(absent),
            _download(absent),
        )
    if changed := [name for name in official if name not in (*real, *absent)]:
        log.warning(
            "World: our stand-in for %s, since DeepRacer's world of that name has another road.",
            listed(changed),
        )
    if others := [track.name for track in tracks if track.name not in official]:
        log.info("World: our stand-in for %s, since DeepRacer has none of that name.", listed(others))


def _download(names: list[str]) -> str:
    return command_line("tracks", "download", *names)


def listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + f" and {len(names) - _LISTED} more" * (len(names) > _LISTED)
