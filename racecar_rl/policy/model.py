"""A trained policy, with everything needed to drive it."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_serializer, field_validator

from racecar_rl.policy.architecture import NetworkKind
from racecar_rl.settings.metadata import ModelMetadata, parse_metadata


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Literal["onnx"] = "onnx"
    metadata: ModelMetadata
    network: NetworkKind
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

    @field_validator("metadata", mode="before")
    @classmethod
    def _read_metadata(cls, value: Any) -> ModelMetadata:
        return value if isinstance(value, ModelMetadata) else parse_metadata(value, "its metadata")

    @field_serializer("metadata")
    def _write_metadata(self, metadata: ModelMetadata) -> dict[str, Any]:
        return metadata.to_json()


class Model(NamedTuple):
    manifest: Manifest
    graph: bytes
    """ONNX."""
