"""Options for the world that cars drive in, whatever the job."""

from typing import Literal

from racecar_rl.settings.option import Options, option

SimulatorName = Literal["builtin", "gazebo"]


class WorldOptions(Options):
    """The simulator."""

    simulator: SimulatorName = option("builtin", "The built-in simulator, or Gazebo.")
    randomise: bool = option(
        False,
        "Draw each episode's light, colours, scenery, camera and car response at random.",
        yaml="ENABLE_DOMAIN_RANDOMIZATION",
        env="DR_ENABLE_DOMAIN_RANDOMIZATION",
    )
