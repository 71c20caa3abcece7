"""A trained policy, with everything needed to drive it."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple, cast

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_serializer, field_validator

from racecar_rl.policy.architecture import Architecture, Branch, NetworkKind, architecture
from racecar_rl.policy.gcg.design import Design
from racecar_rl.policy.planner import Search
from racecar_rl.policy.state.perception import VIEW
from racecar_rl.settings.learning import Width
from racecar_rl.settings.metadata import ModelMetadata, parse_metadata
from racecar_rl.settings.world import CarName, older_car

ModelKind = Literal["onnx", "onnx-state", "state", "mpc", "gcg"]
"""Each has an entry in kinds.KINDS."""


STATE = "state"
"""The input of a network that PPO or SAC trained from the car's state."""


class StateDriving(BaseModel):
    """For the kinds that drive from the car's state. All but the noise is how MPC scores a plan."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    noise: float = Field(default=0.0, ge=0, le=100)
    reward: Literal["progress", "centre-line", "lap-time"] = "progress"
    caution: float = Field(default=0.0, ge=0)
    discount: float = Field(default=1.0, ge=0, le=1)
    particles: int = Field(default=1, ge=1, le=32)


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: ModelKind = "onnx"
    metadata: ModelMetadata
    network: NetworkKind | Literal["custom", "custom-pooled"]
    """The layers of a custom network are known only to its graph."""
    hidden_sizes: tuple[Width, ...] = ()
    cropped: bool = True
    checkpoint: int = Field(default=0, ge=0)
    """How many updates made it."""
    steps: int = Field(default=0, ge=0)
    deviation: tuple[float, ...] = ()
    """Of the noise with which a continuous policy explores."""
    epsilon: float | None = None
    """With e-greedy exploration: the share of random actions."""
    obstacles: int | None = 0
    bots: int | None = 0
    """How many it trained among. A frozen graph does not say."""
    reverse: bool = False
    search: Search | None = None
    """For the kinds that plan."""
    state: StateDriving = StateDriving()
    gcg: Design | None = None

    @property
    def is_custom(self) -> bool:
        return self.network.startswith("custom")

    @property
    def pooled(self) -> bool:
        """Whether the graph starts by pooling the frames."""
        return self.network not in ("declared", "custom")

    @property
    def architecture(self) -> Architecture:
        layers = architecture(self.metadata, cast(NetworkKind, self.network), self.cropped, self.hidden_sizes)
        return replace(layers, branches=(Branch(STATE, (VIEW,)),)) if self.kind == "onnx-state" else layers

    @field_validator("metadata", mode="before")
    @classmethod
    def _read_metadata(cls, value: Any) -> ModelMetadata:
        if isinstance(value, ModelMetadata):
            return value
        metadata = parse_metadata(value, "its metadata")
        # Format version 1 named no car, since each version of the metadata had one of its own.
        car = TypeAdapter[CarName](CarName).validate_python(value.get("car", older_car(metadata.version)))
        return replace(metadata, car=car)

    @field_serializer("metadata")
    def _write_metadata(self, metadata: ModelMetadata) -> dict[str, Any]:
        return metadata.to_json() | {"car": metadata.car}


class Model(NamedTuple):
    manifest: Manifest
    graph: bytes
    """ONNX."""
