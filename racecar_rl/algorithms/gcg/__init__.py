"""GCG and CAPs: learning what a sequence of actions will lead to, and the driving that it learns from."""
