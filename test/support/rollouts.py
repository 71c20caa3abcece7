"""Experience made up for a learner."""

import numpy as np

from racecar_rl.training.rollout import Rollout


def rollout_of(rewards, **fields):
    """Rewards are [T, N]. By default every step is valid, no episode ends, and there is nothing to see."""
    rewards = np.asarray(rewards, float)
    nowhere = np.zeros(rewards.shape, bool)
    defaults = {
        "checkpoint": 0,
        "inputs": {},
        "next_inputs": {},
        "features": np.zeros((len(rewards) + 1, rewards.shape[1], 1), np.float32),
        "actions": np.zeros(rewards.shape, np.int64),
        "log_probabilities": np.zeros(rewards.shape, np.float32),
        "valid": ~nowhere,
        "terminated": nowhere,
        "truncated": nowhere,
        "progress": np.zeros(0),
        "seconds": np.zeros(0),
        "returns": np.zeros(0),
    }
    return Rollout(
        rewards=rewards,
        **defaults | {k: np.array(v) if isinstance(v, list) else v for k, v in fields.items()},
    )
