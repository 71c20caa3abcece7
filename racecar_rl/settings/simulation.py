"""The options of simulator.launch.py, and of the policy_driver node."""

from typing import Annotated

from pydantic import Field

from racecar_rl.settings.evaluation import MAX_RACERS, GridOptions, PenaltyOptions
from racecar_rl.settings.goals import GoalOptions
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.option import Options, option
from racecar_rl.settings.storage import S3Options
from racecar_rl.settings.tracks import SeededTracks
from racecar_rl.settings.training import DEFAULT_TRACK, MAX_SEED, CheckpointChoice
from racecar_rl.settings.world import WorldOptions

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z](_?[A-Za-z0-9])*$", max_length=100)]


class ModelChoice(GoalOptions, S3Options):
    """The model that drives."""

    model: str | None = option(
        None, "A run, an export, a DeepRacer model or pretrained, for the policy_driver node to drive with."
    )
    checkpoint: CheckpointChoice = option("best", "Which checkpoint of that run: best, last or a number.")


class SimulationJob(SeededTracks):
    """The world and its clock."""

    track: str | None = option(None, f"The track. By default the model's, or else {DEFAULT_TRACK}.")
    reverse: bool | None = option(
        None, "Face against the order of the waypoints. By default, as the model trained."
    )
    cars: int = option(1, "How many cars. HEAD_TO_MODEL brings 2, and F1 4.", ge=1, le=MAX_RACERS)
    car_version: Annotated[int, Field(ge=1, le=6)] | None = option(
        None, "An older car, by its version in model_metadata.json. By default the model's, or else today's."
    )
    stereo: bool | None = option(None, "Give each car a pair of cameras. By default, if the model needs one.")
    real_time_factor: float = option(
        1.0, "Simulated seconds for each real one, if the machine keeps up.", ge=0.001, le=100
    )
    command_timeout: float = option(
        0.3, "Simulated seconds without a command, after which a car stops.", gt=0, le=3600
    )
    wait_for_commands: bool | None = option(
        None,
        "Slow time down for a driver that is late with its next command. By default, for a model's cars.",
    )
    model_cars: tuple[TopicName, ...] = option(
        (), "The cars that the model drives, such as racecar_1. By default, all of them."
    )
    seed: int = option(
        0, "The seed of the objects' places, the lidar's noise and --randomise.", ge=0, le=MAX_SEED
    )


class LiveRaceOptions(Options):
    """A race for your own nodes."""

    laps: Annotated[int, Field(ge=1, le=1000)] | None = option(
        None, "Hold a race of this many laps, under the rules. By default, cars drive freely for ever."
    )
    out: str | None = option(None, "Where the race's result and videos go. By default, a new folder in runs.")
    video: bool = option(True, "Film the race.")


class RaceOptions(GridOptions, PenaltyOptions, LiveRaceOptions):
    """All that needs `laps`."""


class SimulationSettings(ObjectOptions, RaceOptions, ModelChoice, WorldOptions, SimulationJob):
    """Everything that a free-running simulator was asked for."""


class DriverSettings(ModelChoice):
    """The policy_driver node."""

    car: tuple[TopicName, ...] = option(
        ("racecar",), "The car to drive, or several.", min_length=1, max_length=MAX_RACERS
    )
