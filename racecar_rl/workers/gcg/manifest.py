"""From a run's settings to the model that it trains."""

from racecar_rl.errors import InputError
from racecar_rl.policy.gcg.design import PRESET_CUES, Design
from racecar_rl.policy.gcg.network import weight_shapes
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.planner import Search
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.saved import Saved
from racecar_rl.workers.gcg.labeller import Labeller

SPEED_WEIGHT = 0.1


def design_of(settings: TrainingSettings, labeller: Labeller) -> Design:
    return Design(
        cues=PRESET_CUES[settings.preset] | labeller.cues,
        frames=settings.frames,
        convolutional=settings.network == "convolutional",
        cell=settings.cell,
        horizon=settings.horizon,
        weighting=settings.horizon_weights,
        discount=settings.discount_factor,
        speed_weight=SPEED_WEIGHT if settings.preset == "collision" else 0.0,
    )


def manifest_of(settings: TrainingSettings, metadata: ModelMetadata, labeller: Labeller) -> Manifest:
    search = Search(
        method=settings.planner,
        horizon=settings.horizon,
        knots=settings.knots,
        between="interpolate",
        candidates=settings.candidates,
        rounds=settings.rounds,
        elite_share=0.125,
        start="gaussian" if settings.horizon > 1 else "uniform",  # one action leaves no plan to go on with
        covariance="full",
        choice="best",
    )
    return Manifest(
        kind="gcg",
        metadata=metadata,
        network=settings.network,
        obstacles=None if settings.rollouts else settings.obstacles,
        bots=None if settings.rollouts else settings.bots,
        reverse=settings.reverse,
        search=search,
        gcg=design_of(settings, labeller),
    )


def inherited(settings: TrainingSettings, design: Design, parent: Model, source: str) -> Saved:
    """The weights that `--from` takes. A cue that the parent lacks starts afresh."""
    shapes, prefix = weight_shapes(design), "encoder." if settings.parent_part == "encoder" else ""
    theirs = weights_of(parent.graph)
    wanted = [n for n in shapes if n.startswith(prefix) and (n in theirs or not n.startswith("head."))]
    if any(name not in theirs or theirs[name].shape != shapes[name] for name in wanted):
        raise InputError(
            f"{source} cannot be continued with these settings. Keep its --network, --frames and --cell, "
            "and either its --preset and --horizon or only --parent-part encoder."
        )
    return {name: theirs[name] for name in wanted}
