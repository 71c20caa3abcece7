"""Real DeepRacer files, which are not ours to ship. RACECAR_TEST_DATA names the folder that holds them."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

_FOLDER = os.environ.get("RACECAR_TEST_DATA")
_REASON = "RACECAR_TEST_DATA does not name a folder of real DeepRacer files"


def shared_data(relative: str) -> Path:
    if not _FOLDER:
        pytest.skip(_REASON)
    return Path(_FOLDER, relative)


def shared_files(pattern: str) -> list:
    """One test parameter for each matching file."""
    if not _FOLDER:
        return [pytest.param(None, marks=pytest.mark.skip(reason=_REASON))]
    paths = sorted(Path(_FOLDER).glob(pattern))
    assert paths, f"Nothing in {_FOLDER} matches {pattern}"
    return [pytest.param(path, id=path.stem) for path in paths]


def real_frames():
    paths = sorted(shared_data("frames").glob("*.png"))
    frames = [Image.open(path).resize((160, 120), Image.Resampling.BILINEAR).convert("L") for path in paths]
    return np.array(frames, np.float32)[..., None]
