"""Installs Gazebo from conda-forge. It needs nothing of the Python environment, so it can run beside pip."""

import fcntl
import shutil

from steps import ROOT, SetupError, call, digest, say

PREFIX = ROOT / ".gazebo"
PACKAGES = ROOT / "racecar_rl/sim/gazebo/packages.txt"
STAMP = PREFIX / "installed"
INSTALLERS = ("micromamba", "mamba", "conda")


def gazebo_variables() -> dict[str, str]:
    return {"RACECAR_GAZEBO": str(PREFIX)} if STAMP.exists() else {}


def install_gazebo() -> None:
    with PACKAGES.open() as packages:
        fcntl.flock(packages, fcntl.LOCK_EX)
        inputs = digest([str(PREFIX), packages.read()])  # a conda environment cannot be moved
        if not (STAMP.exists() and STAMP.read_text() == inputs):
            _create()
            STAMP.write_text(inputs)
    say(f"Gazebo is installed in {PREFIX}")


def _create() -> None:
    installer = next(filter(None, map(shutil.which, INSTALLERS)), None)
    if not installer:
        raise SetupError("Gazebo is installed with micromamba, mamba or conda, and none is on PATH.")
    shutil.rmtree(PREFIX, ignore_errors=True)
    command = [installer, "create", "--quiet", "--yes", "--prefix", str(PREFIX), "--file", str(PACKAGES)]
    call(
        "installing Gazebo (once; about 3 GB)", [*command, "--override-channels", "--channel", "conda-forge"]
    )
