"""Train and race a simulated camera-driven car."""
