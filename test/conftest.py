import fcntl
import os
from pathlib import Path

import pytest

from support.commands import train

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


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
            note.write(str(_train_until_reliable(tmp_path_factory)))
    return Path((folder / "trained_run").read_text())


def _train_until_reliable(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Otherwise the machine's speed would decide which checkpoints are stored, and so which is the best.
        patch.setattr("racecar_rl.workers.training.CHECKPOINT_PERIOD", 0)
        for seed in range(3, 15):  # after so few steps, some seeds' models are unreliable
            run = tmp_path_factory.mktemp("trained") / "champion"
            options = "--steps", 200_000, "--discount-factor", 0.99  # which leaves more room at an apex
            if train(run, *options, "--seed", seed)["evaluation"]["completed"] == 200:
                return run
    pytest.fail("No seed gave a model that finishes all 200 laps of its play-off.")
