"""What a GCG model sees and predicts. Its manifest holds this."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from racecar_rl.settings.goals import CUE_NAME

Cell = Literal["gru", "lstm", "multiplicative-lstm", "rnn"]
Weighting = Literal["mean", "final", "exponential"]
ReadingName = Literal["speed", "yaw_rate"]
GoalInput = Literal["lane", "speed"]
DECAY = 0.9
"""Of the exponential weights, from one step to the next."""


class Cue(BaseModel):
    """Something that is predicted for each step of a sequence."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    transform: Literal["identity", "sigmoid", "tanh", "offset", "value"] = "identity"
    """An offset is the change from the present reading. A value is the discounted sum of all to come."""
    loss: Literal["squared", "huber", "cross-entropy"] = "huber"
    loss_weight: float = Field(default=1.0, ge=0)
    scale: float = Field(default=1.0, gt=0)
    """The size of a usual label."""
    positive_weight: float = Field(default=1.0, gt=0)
    positive_share: float | None = Field(default=None, gt=0, lt=1)
    """If given, the labels above a half are reweighted to this share of each batch's loss."""
    never_falls: bool = False
    outlasts_crash: bool = False
    """Whether the last reading before a crash holds after it. Otherwise those steps have no label."""
    mirrored: Literal["same", "negated", "unknown"] = "unknown"
    goal: float | Literal["most"] | None = None
    """Unless the user gives another."""
    weight: float = Field(default=1.0, ge=0)


CUES = {
    "collision": Cue(
        transform="sigmoid", loss="cross-entropy", outlasts_crash=True, mirrored="same", goal=0, weight=4
    ),
    "progress": Cue(scale=0.7, mirrored="same", goal="most"),
    "speed": Cue(scale=0.5, mirrored="same", weight=2),
    "lane": Cue(scale=0.15, mirrored="negated", goal=0, weight=3),
    "heading": Cue(scale=0.4, mirrored="negated"),
}
REWARD = "reward"
"""A step's score under the goals of CUES. No rollout holds it, since it follows from the others."""
_VALUE = {REWARD: Cue(transform="value", loss="squared", scale=10, mirrored="same", goal="most")}
PRESET_CUES = {"cues": CUES, "collision": {"collision": CUES["collision"]}}
PRESET_CUES |= dict.fromkeys(("value", "double-q", "double-q-5"), _VALUE)


class Reading(NamedTuple):
    """A number that a real car's odometry gives."""

    column: int
    """In `race.driving.odometry_of`."""
    largest: float
    """Its range is this far to each side of 0."""


READINGS: dict[ReadingName, Reading] = {"speed": Reading(0, 4.0), "yaw_rate": Reading(1, 6.0)}
MIRRORED_ODOMETRY = np.array([1, -1], np.float32)


class Design(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    cues: dict[Annotated[str, Field(pattern=f"^{CUE_NAME}$")], Cue] = Field(min_length=1, max_length=32)
    frames: int = Field(default=1, ge=1, le=8)
    past_actions: int = Field(default=8, ge=1, le=64)
    convolutional: bool = False
    cell: Cell = "gru"
    width: int = Field(default=48, ge=1, le=1024)
    horizon: int = Field(default=14, ge=1, le=256)
    weighting: Weighting = "mean"
    discount: float = Field(default=0.95, ge=0, le=1)
    speed_weight: float = Field(default=0.0, ge=0)
    """The cost of driving below top speed, for a model that would otherwise prefer to crawl."""
    readings: tuple[ReadingName, ...] = Field(default=(), max_length=len(READINGS))
    """Those that it sees with each of its frames."""
    goal_inputs: dict[GoalInput, tuple[float, float]] = {}
    """The goals that it is told, each with the range that it learned."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if any(low >= high for low, high in self.goal_inputs.values()):
            raise ValueError("each goal needs a low below its high")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_inputs(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that a model without them keeps the format that earlier releases read."""
        return {key: x for key, x in serialise(self).items() if x or key not in ("readings", "goal_inputs")}

    @property
    def has_vector_inputs(self) -> bool:
        return bool(self.readings or self.goal_inputs)

    def scaled_readings(self, odometry: np.ndarray) -> np.ndarray:
        """[..., reading], from -1 to 1."""
        columns, largest = zip(*(READINGS[name] for name in self.readings), strict=True)
        return (odometry[..., list(columns)] / largest).astype(np.float32)

    def scaled_goals(self, goals: np.ndarray) -> np.ndarray:
        """[..., goal], from -1 to 1."""
        low, high = np.transpose(list(self.goal_inputs.values()))
        return (2 * (goals - low) / (high - low) - 1).astype(np.float32)

    def random_goals(self, count: int, random: np.random.Generator) -> np.ndarray:
        """[count, goal]."""
        low, high = np.reshape(list(self.goal_inputs.values()), (-1, 2)).T
        return random.uniform(low, high, (count, len(low)))

    @property
    def stride(self) -> int:
        """Actions for each turn of the cell. Two halve the work, but a value must not see a later action."""
        return 1 if self.horizon % 2 or any(cue.transform == "value" for cue in self.cues.values()) else 2


def step_weights(weighting: Weighting, steps: int) -> np.ndarray:
    """They add up to 1."""
    if weighting == "mean":
        return np.full(steps, 1 / steps, np.float32)
    decay = DECAY if weighting == "exponential" else 1.0
    weights = decay ** np.arange(steps, dtype=np.float32)
    weights[:-1] *= 1 - decay
    return weights
