"""SAC's options and defaults."""

from racecar_rl.algorithms.model_free.options import model_free, network_defaults
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA
from racecar_rl.settings.option import Options, option

SAC_DEFAULTS = {"cars": 16, "lr": 1e-3}


class SacOptions(Options):
    """SAC."""

    sac_alpha: float = option(0.2, "The weight of entropy.", hyperparameter="sac_alpha", ge=0)


SAC = model_free(
    "racecar_rl.algorithms.sac.learner:Sac",
    DEFAULT_SAC_METADATA,
    {*SacOptions.model_fields, "exploration_type"},
    lambda given: SAC_DEFAULTS | network_defaults(given),
)
