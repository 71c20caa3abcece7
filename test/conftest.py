import fcntl
import os
from pathlib import Path

import pytest

from support.commands import train

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

RECIPE = ("--steps", 200_000, "--discount-factor", 0.99, "--entropy", 0.1)


def pytest_collection_modifyitems(items):
    """Whole jobs first, so that the processes that share the files finish together."""
    items.sort(key=lambda item: item.path.parent.name != "system")


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """A run whose model laps the default track. Tests must not change it."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder  # the processes share one
    with (folder / "trained_run").open("a+") as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        if not (folder / "trained_run").read_text():
            run = tmp_path_factory.mktemp("trained") / "champion"
            train(run, *RECIPE)
            note.write(str(run))
    return Path((folder / "trained_run").read_text())
