"""GCG and CAPs: from a frame and a sequence of actions, predict what will happen, and drive by that."""
