"""Made-up driving for GCG, in which every value tells where it came from."""

import numpy as np

from racecar_rl.algorithms.gcg.replay_buffer import EpisodeReplay
from racecar_rl.policy.gcg.design import CUES
from racecar_rl.policy.gcg.network import FRAME
from racecar_rl.store.rollouts import Episode


def episode(first, steps, ending="time-out"):
    """Step t's frame, controls and cues all hold first + t. Its collision cue is true to its ending."""
    marks = np.arange(first, first + steps, dtype=np.float32)
    cues = dict.fromkeys(CUES, marks) | {"collision": np.float32(ending == "crash") * (marks == marks[-1])}
    frames = np.broadcast_to(marks.astype(np.uint8)[:, None, None], (steps, *FRAME)).copy()
    return Episode(frames, np.column_stack([marks, marks]), cues, ending)


def pool_of(*episodes, capacity=1000):
    pool = EpisodeReplay(capacity, list(episodes[0].cues))
    for each in episodes:
        pool.add(each)
    return pool
