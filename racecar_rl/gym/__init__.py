"""Gymnasium environments. Importing this registers their id, which is the public interface."""

import gymnasium

gymnasium.register(
    "Racecar-v0",
    entry_point="racecar_rl.gym.single:RacecarEnv",
    vector_entry_point="racecar_rl.gym.vector:RacecarVectorEnv",
)
