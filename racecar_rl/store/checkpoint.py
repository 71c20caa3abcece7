"""The checkpoint file: a zip of manifest.json, policy.onnx and state/*.npy. Loading one runs no code."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from racecar_rl.errors import InputError
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.state_dict import StateDict

FORMAT_VERSION = 2
VECTOR_INPUTS_VERSION = 3
"""Of a GCG model that takes readings or goals, which a release that reads only version 2 cannot drive."""
MAX_BYTES = 2_000_000_000


class Checkpoint(NamedTuple):
    model: Model
    state: StateDict
    """What else training needs to go on: the learner's, the schedule's and each worker's state."""


def manifest_json(manifest: Manifest) -> str:
    version = VECTOR_INPUTS_VERSION if manifest.gcg and manifest.gcg.has_vector_inputs else FORMAT_VERSION
    return json.dumps({"format_version": version} | manifest.model_dump(mode="json"), indent=2)


def parse_manifest(text: str | bytes) -> Manifest:
    """For use while `reading`."""
    manifest = json.loads(text)
    if manifest["format_version"] not in (1, FORMAT_VERSION, VECTOR_INPUTS_VERSION):
        raise InputError(f"its format version is {manifest['format_version']}. Upgrade racecar_rl.")
    return Manifest.model_validate({"cropped": manifest["format_version"] > 1} | manifest)


def encode(checkpoint: Checkpoint) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A ZipInfo has a fixed date, so equal checkpoints are equal files.
        archive.writestr(zipfile.ZipInfo("manifest.json"), manifest_json(checkpoint.model.manifest))
        archive.writestr(zipfile.ZipInfo("policy.onnx"), checkpoint.model.graph)
        for name, array in checkpoint.state.items():
            with archive.open(zipfile.ZipInfo(f"state/{name}.npy"), "w") as file:
                np.save(file, array, allow_pickle=False)
    return buffer.getvalue()


def decode(data: bytes, source: str) -> Checkpoint:
    with reading(source, "checkpoint"), open_zip(data) as archive:
        model = Model(parse_manifest(archive.read("manifest.json")), archive.read("policy.onnx"))
        state = {
            name.removeprefix("state/").removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
            if name.startswith("state/") and name.endswith(".npy")
        }
    return Checkpoint(model, state)


def open_zip(data: bytes) -> zipfile.ZipFile:
    """For use while `reading`."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise InputError(f"it unpacks to more than {MAX_BYTES:,} bytes.")
    return archive


@contextmanager
def reading(source: str, kind: str, *damage: type[Exception]) -> Iterator[None]:
    """Turns whatever is wrong with a model's file into one message that names it."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise InputError(f"{source} is a damaged {kind}: its manifest: {key}: {problem['msg']}.") from error
    except InputError as error:
        raise InputError(f"{source} cannot be read: {error}") from error
    except _DAMAGE + damage as error:
        raise InputError(f"{source} is damaged, or is not a racecar_rl {kind}: {error}.") from error


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
    EOFError,
    OSError,
    MemoryError,
)
