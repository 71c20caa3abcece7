"""Options for the world that cars drive in, whatever the job."""

from typing import Literal, cast

from racecar_rl.settings.option import Options, option

SimulatorName = Literal["builtin", "gazebo"]
CarName = Literal[
    "deepracer",
    "deepracer-v1",
    "deepracer-v2",
    "deepracer-v3",
    "deepracer-v4",
    "deepracer-v5",
    "deepracer-v6",
]
"""The car of DeepRacer's simulator today, and the cars that were fitted to traces of its earlier versions."""
TODAYS_CAR: CarName = "deepracer"


def generation(version: int) -> int:
    """Versions before 4 have the motion of version 4."""
    return min(max(version, 4), 6)


def older_car(version: int) -> CarName:
    """The car that was fitted to traces of a `version` of model_metadata.json."""
    return cast(CarName, f"deepracer-v{min(max(version, 1), 6)}")


def car_for(version: int) -> CarName:
    """The car that DeepRacer's simulator gives that version today."""
    return TODAYS_CAR if version >= 5 else older_car(version)


class WorldOptions(Options):
    """The simulator."""

    simulator: SimulatorName = option("builtin", "The built-in simulator, or Gazebo.")
    randomise: bool = option(
        False,
        "Draw each episode's light, colours, scenery, camera and car response at random.",
        yaml="ENABLE_DOMAIN_RANDOMIZATION",
        env="DR_ENABLE_DOMAIN_RANDOMIZATION",
    )
