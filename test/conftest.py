import os

import pytest

from support.commands import racecar_json

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """A run whose model laps the default track. Tests must not change it."""
    # The machine's speed decides which checkpoints are stored, and after so few steps some are unreliable.
    for seed in range(4):
        run = tmp_path_factory.mktemp("trained") / "champion"
        result = racecar_json("train", "--steps", 120_000, "--seed", seed, "--no-final-video", "--out", run)
        if result["evaluation"]["completed"] == result["evaluation"]["trials"] == 200:
            return run
    pytest.fail("No seed gave a model that finishes every lap.")
