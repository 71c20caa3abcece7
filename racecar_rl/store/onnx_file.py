"""A model as one ONNX file, with its manifest among the file's properties."""

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from racecar_rl.errors import InputError
from racecar_rl.policy.model import Model
from racecar_rl.store.checkpoint import manifest_json, parse_manifest, reading

PROPERTY = "racecar_rl.manifest"


def encode_onnx(model: Model) -> bytes:
    proto = onnx.load_from_string(model.graph)
    proto.metadata_props.add(key=PROPERTY, value=manifest_json(model.manifest))
    return proto.SerializeToString()


def decode_onnx(data: bytes, source: str) -> Model:
    with reading(source, "ONNX export", DecodeError):
        proto = onnx.load_from_string(data)
        properties = {entry.key: entry.value for entry in proto.metadata_props}
        if PROPERTY not in properties:
            raise InputError("it has no manifest. Only ONNX files that `racecar export` wrote are models.")
        if any(tensor.external_data for tensor in proto.graph.initializer):
            raise InputError("its weights are in other files.")
        proto.ClearField("metadata_props")
        return Model(parse_manifest(properties[PROPERTY]), proto.SerializeToString())
