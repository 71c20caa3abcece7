"""What a browser may send, with the limit on every size."""

import unicodedata
from typing import Annotated, Literal, TypeVar

from flask import request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from racecar_rl.errors import InputError
from racecar_rl.settings.world import NamedCar

MAX_REWARD_LENGTH = 100_000
MAX_ACTIONS = 40
MAX_NAME_LENGTH = 30
MIN_STEPS = 10_000
SLOWEST, FASTEST = 0.5, 4.0


def _name(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(f"it should have 1 to {MAX_NAME_LENGTH} characters")
    if not name.replace("\u200c", "").replace("\u200d", "").isprintable():  # some scripts need joiners
        raise ValueError("it has a character that cannot be shown")
    return name


def _distinct(actions: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return list(dict.fromkeys(actions))


Name = Annotated[str, AfterValidator(_name)]
Number = Annotated[int, Field(ge=0, lt=2**31)]
Action = tuple[Annotated[float, Field(ge=-30, le=30)], Annotated[float, Field(ge=SLOWEST, le=FASTEST)]]
Coordinate = Annotated[float, Field(ge=0, le=30)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Joining(Form):
    code: str = Field(max_length=40)
    name: str = ""


class Newcomer(Joining):
    name: Name


class Naming(Form):
    name: Name


class Setting(Form):
    """Where, against what and in which car a model drives."""

    track: str = Field(max_length=300)
    race_type: Literal["TIME_TRIAL", "OBJECT_AVOIDANCE", "HEAD_TO_BOT"] = "TIME_TRIAL"
    car: NamedCar = "deepracer"


class Draft(Setting):
    """All that a model is trained from."""

    reward: str = Field(max_length=MAX_REWARD_LENGTH)
    actions: Annotated[list[Action], Field(min_length=1, max_length=MAX_ACTIONS), AfterValidator(_distinct)]
    steps: int = Field(ge=MIN_STEPS, le=10**9)
    parent: Number | None = None


class Drawing(Form):
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=3, max_length=1000)
    width: float = Field(ge=0.5, le=1.5)


class Match(Form):
    """A race among one person's models."""

    models: list[Number | Literal["pretrained"]] = Field(min_length=1, max_length=8)
    laps: int = Field(2, ge=1, le=5)
    has_contact: bool = False


class Export(Form):
    format: Literal["car", "deepracer"]


class RaceRules(Setting):
    name: Name
    laps: int = Field(3, ge=1, le=10)
    off_track_penalty: float = Field(2, ge=0, le=30)
    collision_penalty: float = Field(5, ge=0, le=30)
    ranking: Literal["best", "mean", "total"] = "total"
    max_entries: int = Field(10, ge=1, le=100)
    minutes: float | None = Field(None, gt=0, le=525_600)
    """Until it closes."""


class Entry(Form):
    model: Number


class StudentChanges(Form):
    name: Name | None = None
    is_locked: bool | None = None


class ClassChanges(Form):
    is_locked: bool | None = None
    is_closed: bool | None = None
    """To newcomers."""


Kind = TypeVar("Kind", bound=Form)


def received(kind: type[Kind]) -> Kind:
    """The present request's body."""
    try:
        return kind.model_validate_json(request.get_data())
    except ValidationError as error:
        first = error.errors()[0]
        field = str(next(iter(first["loc"]), "request"))[:40].replace("_", " ")
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"The {field} cannot be used: {cause[0].lower()}{cause[1:]}.") from None
