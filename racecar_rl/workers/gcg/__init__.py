"""The loops that train GCG, drive for it, and record driving that it can learn from."""
