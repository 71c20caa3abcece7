import os

import pytest

from support.commands import racecar_json

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """A run whose model laps the default track. Tests must not change it."""
    run = tmp_path_factory.mktemp("trained") / "champion"
    racecar_json("train", "--steps", 120_000, "--no-final-video", "--out", run)
    return run
