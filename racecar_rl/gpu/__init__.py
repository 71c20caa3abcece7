"""Training on an NVIDIA GPU, with the CPU's `@device` functions and PPO's own loss."""
