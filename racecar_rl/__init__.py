"""Train and race a simulated camera-driven car."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# onnxruntime starts its uploader and stores a device id as it is imported, unless this is already set.
# Every command, node and worker imports this file first, and child processes inherit the variable.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from racecar_rl.algorithms.model_free.learner import Critic, Learner
    from racecar_rl.algorithms.model_free.replay_buffer import ReplayBuffer
    from racecar_rl.api import Action, SavedRun, evaluate, load_policy, load_run, train
    from racecar_rl.settings.option import Options, option
    from racecar_rl.training.rollout import Rollout

_PUBLIC = {
    "api": ("train", "evaluate", "load_run", "load_policy", "SavedRun", "Action"),
    "algorithms.model_free.learner": ("Learner", "Critic"),
    "algorithms.model_free.replay_buffer": ("ReplayBuffer",),
    "settings.option": ("Options", "option"),
    "training.rollout": ("Rollout",),
}
__all__ = ["Action", "Critic", "Learner", "Options", "ReplayBuffer", "Rollout", "SavedRun"]
__all__ += ["evaluate", "load_policy", "load_run", "option", "train"]


def __getattr__(name: str) -> Any:
    """Each is imported when it is first used, so that a command loads only what its job needs."""
    for module, names in _PUBLIC.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
