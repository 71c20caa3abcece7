"""Options for the cars and the world that they drive in, whatever the job."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.document import Document
from racecar_rl.settings.formats import parse_yaml
from racecar_rl.settings.option import Options, option
from racecar_rl.settings.text import read_text

SimulatorName = Literal["builtin", "gazebo"]
NamedCar = Literal[
    "deepracer",
    "deepracer-v1",
    "deepracer-v2",
    "deepracer-v3",
    "deepracer-v4",
    "deepracer-v5",
    "deepracer-v6",
]
"""The car of DeepRacer's simulator today, and the cars that were fitted to traces of its earlier versions."""
TODAYS_CAR = "deepracer"
_CUSTOM = r"([\w.-]{1,40})\(([\w.+=; -]*)\)"


class CarConstants(Options):
    """A car.yaml. It is a kinematic bicycle of DeepRacer's size, and by default much like today's car."""

    wheelbase: float = Field(0.285, ge=0.05, le=2)
    grip: float = Field(8.75, ge=0.1, le=100)
    understeer: float = Field(0.0, ge=0, le=10)
    top_speed: float = Field(3.5, ge=0.1, le=4)
    acceleration: float = Field(15.2, ge=0.1, le=100)
    braking: float = Field(8.8, ge=0.1, le=100)
    steering_lag: float = Field(0.18, ge=0.001, le=10)
    yaw_lag: float = Field(0.046, ge=0.001, le=10)
    speed_lag: float = Field(0.072, ge=0.001, le=10)
    delay: int = Field(1, ge=0, le=4)
    camera_x: float = Field(0.143, ge=0, le=0.2)
    camera_z: float = Field(0.132, ge=0.05, le=0.4)
    camera_pitch_deg: float = Field(13.6, ge=0, le=45)


def read_car(path: Path) -> str:
    """The car as one text, like kart(grip=5.0; delay=2), which travels wherever a car's name does."""
    file = Document(parse_yaml(read_text(path), str(path)), str(path))
    kinds = {name: field.rebuild_annotation() for name, field in CarConstants.model_fields.items()}
    for key in (*file.data, *file.empty):
        if key not in kinds:
            raise InputError(f"{path}: a car has no {key!r:.80}.{did_you_mean(key[:80], kinds)}")
        if key in file.empty:
            raise InputError(f"{path}: {key} has no value. Give it a number, or delete the line.")
    values = (f"{key}={file.get(key, kind)}" for key, kind in kinds.items() if key in file.data)
    return re.sub(r"[^\w.-]", "_", path.stem)[:40] + f"({'; '.join(values)})"


def constants_of(car: str) -> CarConstants:
    """Of a text from `read_car`. Raises ValueError for any other."""
    if not (match := re.fullmatch(_CUSTOM, car)):
        raise ValueError("it is not a car")
    return CarConstants.model_validate(dict(pair.split("=") for pair in match[2].split("; ") if pair))


CarName = NamedCar | Annotated[str, AfterValidator(lambda car: constants_of(car) and car)]
CarOrFile = CarName | Annotated[str, Field(pattern=r"(?i)\.ya?ml$")]


def generation(version: int) -> int:
    """Versions before 4 have the motion of version 4."""
    return min(max(version, 4), 6)


def older_car(version: int) -> CarName:
    """The car that was fitted to traces of a `version` of model_metadata.json."""
    return f"deepracer-v{min(max(version, 1), 6)}"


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
