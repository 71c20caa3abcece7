"""The options of `racecar rollouts`, and of the nodes that drive for a GCG run and record for one."""

from typing import Annotated

from pydantic import Field

from racecar_rl.settings.option import Options, option
from racecar_rl.settings.simulation import ModelChoice, TopicName
from racecar_rl.settings.storage import S3Options
from racecar_rl.settings.tracks import SeededTracks
from racecar_rl.settings.training import DEFAULT_TRACK, MAX_SEED
from racecar_rl.settings.world import WorldOptions


class RecordingPlace(SeededTracks):
    """The recording."""

    out: str | None = option(None, "The folder or s3:// address that the rollouts are added to.")
    track: str | None = option(None, f"The track. By default the model's, or else {DEFAULT_TRACK}.")
    reverse: bool | None = option(
        None, "Drive against the order of the waypoints. By default, as the model trained."
    )


class RecordingDrive(Options):
    """The driving."""

    steps: int = option(5000, "How many steps to record.", ge=2, le=10_000_000)
    noise: float = option(0.2, "The deviation of the noise, as a share of each action's range.", ge=0, le=1)
    seed: int = option(0, "The seed of the noise and the starts.", ge=0, le=MAX_SEED)


class RecordingSettings(ModelChoice, WorldOptions, RecordingDrive, RecordingPlace):
    """Everything that `racecar rollouts record` was asked for."""


class DrivingSettings(S3Options):
    """Driving for a trainer."""

    run: str | None = option(None, "The folder or s3:// address of a run with --collect apart.")
    rsync: str | None = option(
        None, "Where rsync finds the trainer's run. The driver's is then a copy of it."
    )
    ask: bool = option(False, "Ask on the terminal whether to keep each batch of rollouts.")


class CarChoice(Options):
    """The car."""

    car: TopicName = option("racecar", "The car, as in its topics' names.")


class GcgDriverSettings(CarChoice, DrivingSettings):
    """The gcg_driver node."""


class RecorderSettings(CarChoice, S3Options, RecordingPlace):
    """The rollout_recorder node."""

    car_version: Annotated[int, Field(ge=1, le=6)] | None = option(
        None, "An older car, by its version in model_metadata.json. By default, today's."
    )
    command_timeout: float = option(
        0.3, "Seconds without a command, after which the car stops.", gt=0, le=3600
    )
