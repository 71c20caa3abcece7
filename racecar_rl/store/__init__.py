"""A run's folder: checkpoints, traces and metrics."""
