"""The checkpoint file: a zip of manifest.json, policy.onnx and state/*.npy. Loading one runs no code."""

import io
import json
import zipfile
import zlib
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from racecar_rl.errors import InputError
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.sim.saved import Saved

FORMAT_VERSION = 1
MAX_BYTES = 2_000_000_000


class Checkpoint(NamedTuple):
    model: Model
    state: Saved
    """What else training needs to go on: the learner's, the schedule's and each worker's state."""


def encode(checkpoint: Checkpoint) -> bytes:
    manifest = {"format_version": FORMAT_VERSION} | checkpoint.model.manifest.model_dump(mode="json")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A ZipInfo has a fixed date, so equal checkpoints are equal files.
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest, indent=2))
        archive.writestr(zipfile.ZipInfo("policy.onnx"), checkpoint.model.graph)
        for name, array in checkpoint.state.items():
            with archive.open(zipfile.ZipInfo(f"state/{name}.npy"), "w") as file:
                np.save(file, array, allow_pickle=False)
    return buffer.getvalue()


def decode(data: bytes, source: str) -> Checkpoint:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than {MAX_BYTES:,} bytes.")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format_version"] != FORMAT_VERSION:
                raise InputError(f"its format version is {manifest['format_version']}. Upgrade racecar_rl.")
            model = Model(Manifest.model_validate(manifest), archive.read("policy.onnx"))
            state = {
                name.removeprefix("state/").removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
                if name.startswith("state/") and name.endswith(".npy")
            }
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise InputError(
            f"{source} is a damaged checkpoint: manifest.json: {key}: {problem['msg']}."
        ) from error
    except InputError as error:
        raise InputError(f"{source} cannot be read: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"{source} is damaged, or is not a racecar_rl checkpoint: {error}.") from error
    return Checkpoint(model, state)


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
