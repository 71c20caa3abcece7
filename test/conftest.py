import gc
import json
import os
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from racecar_rl.cache import cache_folder
from support.commands import train

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
_NO_DOWNLOADS = tempfile.TemporaryDirectory(prefix="racecar_rl-data-")
os.environ["XDG_DATA_HOME"] = _NO_DOWNLOADS.name  # the user's own would change what Gazebo drives
os.environ.pop("RACECAR_TRACKS", None)
# A test that has a cache folder of its own would otherwise compile every kernel again.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder()))
# The idle threads of PyTorch and NumPy would otherwise spin, on cores that other tests need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # or each process looks for them in every package
gc.set_threshold(2000, 10, 1000)  # as the racecar command does

RECIPE = ("--steps", 200_000, "--reward", "centre-line")
"""A reward for speed pays a car to cut an apex, and some seeds then cut it too fine. This one pays for the
middle of the road, and ACTIONS keep the car from crawling along it."""
ACTIONS = [
    {"steering_angle": angle, "speed": speed} for angle in (-30, -15, 0, 15, 30) for speed in (1.75, 2)
]
SLOWEST_FIRST = ("system", "studio", "sim", "parallel", "cli", "experiments", "report", "gpu")


def pytest_collection_modifyitems(items):
    """The long files first, so that the processes that share the files finish together."""
    rank = {name: number for number, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, len(rank)))


def pytest_collection_finish():
    gc.freeze()  # the libraries' objects last, so no search for cycles needs to visit them


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """A run whose model laps the default track. Tests must not change it."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder  # the processes share one
    with FileLock(folder / "trained_run.lock"), (folder / "trained_run").open("a+") as note:
        if not (folder / "trained_run").read_text():
            run = tmp_path_factory.mktemp("trained") / "champion"
            metadata = {"action_space": ACTIONS, "sensor": ["FRONT_FACING_CAMERA"], "version": "5"}
            (run.parent / "actions.json").write_text(json.dumps(metadata))
            train(run, *RECIPE, "--model-metadata", run.parent / "actions.json")
            note.write(str(run))
    return Path((folder / "trained_run").read_text())
