import os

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
    with pytest.MonkeyPatch.context() as patch:
        # Otherwise the machine's speed would decide which checkpoints are stored, and so which is the best.
        patch.setattr("racecar_rl.workers.training.CHECKPOINT_PERIOD", 0)
        for seed in (1, 2, 3, 4, 5, 6):  # after so few steps, some seeds' models are unreliable
            run = tmp_path_factory.mktemp("trained") / "champion"
            if train(run, "--steps", 200_000, "--seed", seed)["evaluation"]["completed"] == 200:
                return run
    pytest.fail("No seed gave a model that finishes all 200 laps of its play-off.")
