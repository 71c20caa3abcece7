"""What PPO, SAC and users' algorithms share: each improves a network that rollout workers drive."""
