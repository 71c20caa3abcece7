"""A model as one ONNX file, with its manifest among the file's properties."""

from dataclasses import replace

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from racecar_rl.errors import InputError
from racecar_rl.policy.foreign import adapt
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.storage import S3
from racecar_rl.store.checkpoint import manifest_json, parse_manifest, reading

PROPERTY = "racecar_rl.manifest"


def encode_onnx(model: Model) -> bytes:
    proto = onnx.load_from_string(model.graph)
    proto.metadata_props.add(key=PROPERTY, value=manifest_json(model.manifest))
    return proto.SerializeToString()


def decode_onnx(data: bytes, source: str, metadata: ModelMetadata | None = None) -> Model:
    """A graph from another program needs its `metadata`. Its outputs are the actions as they are."""
    with reading(source, "ONNX export", DecodeError, onnx.checker.ValidationError):
        proto = onnx.load_from_string(data)
        properties = {entry.key: entry.value for entry in proto.metadata_props}
        proto.ClearField("metadata_props")
        if PROPERTY not in properties and metadata and not source.startswith(S3):
            onnx.load_external_data_for_model(proto, str(absolute(source).parent))  # PyTorch's default
        if any(tensor.external_data for tensor in proto.graph.initializer):
            raise InputError("its weights are in other files.")
        if PROPERTY in properties:
            return Model(parse_manifest(properties[PROPERTY]), proto.SerializeToString())
        if not metadata:
            raise InputError("it has no manifest. Give its sensors and actions with --model-metadata.")
        manifest = Manifest(
            metadata=replace(metadata, algorithm="ppo"),
            network="custom-pooled" if adapt(proto, metadata) else "custom",
            deviation=() if isinstance(metadata.actions, DiscreteActions) else (0.5, 0.5),
            obstacles=None,
            bots=None,
        )
        return Model(manifest, proto.SerializeToString())
