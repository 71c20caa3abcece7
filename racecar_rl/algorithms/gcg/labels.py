"""From windows of recorded driving to what the network should have predicted. NaN stands for no label."""

import numpy as np

from racecar_rl.algorithms.gcg.replay_buffer import Windows
from racecar_rl.policy.gcg.design import CUES, REWARD, Design
from racecar_rl.policy.gcg.network import Network
from racecar_rl.policy.gcg.objective import Objective

TARGET_SEQUENCES = 100
WANDER = 0.25
"""The deviation of each step of the random walk that stands for the actions after an episode's end."""

Labels = dict[str, np.ndarray]


def labels_of(design: Design, windows: Windows, beyond: Labels) -> Labels:
    """Each cue's [batch, N]. `beyond` has the target network's word on the state after each action."""
    real, crashed, labels = windows.real, windows.crashed, {}
    for name, cue in design.cues.items():
        readings = Objective(CUES).of_steps(windows.cues) if name == REWARD else windows.cues[name]
        label = readings[:, 1:] - (readings[:, :1] if cue.transform == "offset" else 0)
        if cue.transform == "value":
            discounts = design.discount ** np.arange(real.shape[1], dtype=np.float32)
            to_come = np.where(crashed, 0, design.discount * discounts * beyond.get(name, 0))
            label = np.cumsum(discounts * np.where(real, label, 0), axis=1) + to_come
        elif name in beyond:
            label = np.maximum(label, beyond[name])
        known = real | (crashed & (cue.outlasts_crash or cue.transform == "value"))
        labels[name] = np.where(known, label, np.nan).astype(np.float32)
    return labels


def with_random_ends(actions: np.ndarray, real: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """So that a crash is seen to last whatever follows. They wander, since a jump would betray it."""
    last = actions[np.arange(len(actions)), real.sum(axis=1) - 1, None]
    walk = np.cumsum(random.normal(0, WANDER, actions.shape) * ~real[..., None], axis=1)
    return np.where(real[..., None], actions, np.clip(last + walk, -1, 1))


def target_values(
    online: Network, target: Network, frames: np.ndarray, past: np.ndarray, sequences: np.ndarray
) -> Labels:
    """Double Q-learning: the target network's predictions for the sequence that the online one likes best."""
    design, states = online.design, online.encode(frames, past)
    tried = np.tile(sequences, (len(frames), 1, 1))
    cues = online.predict(states.repeat(len(sequences), axis=0), tried)
    best = Objective(design.cues).of_sequences(design, cues, tried).reshape(len(frames), -1).argmax(axis=1)
    return target.predict(target.encode(frames, past), sequences[best])
