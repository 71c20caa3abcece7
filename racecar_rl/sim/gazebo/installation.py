"""Where Gazebo is: in a conda environment of its own, whose libraries would clash with ours."""

import os
from pathlib import Path

from racecar_rl.errors import InputError

VARIABLE = "RACECAR_GAZEBO"
"""Names the environment. ./run sets it."""
PACKAGES = Path(__file__).with_name("packages.txt")


def find_gazebo() -> Path:
    named = os.environ.get(VARIABLE, "")
    prefix = Path(named).absolute()
    if named and any(prefix.glob("lib/python3*/site-packages/gz/sim.*")):
        return prefix
    problem = (
        f"{VARIABLE} names {prefix}, which holds no Gazebo Jetty" if named else "Gazebo is not installed"
    )
    packages = " ".join(PACKAGES.read_text().split())
    raise InputError(
        f"{problem}. In a checkout, `./run setup gazebo` installs it. Elsewhere, run "
        f"`conda create -p FOLDER --override-channels -c conda-forge {packages}`, and set {VARIABLE}=FOLDER."
    )
