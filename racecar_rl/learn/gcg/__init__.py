"""GCG and CAPs: the replay pool, labels, updates and their schedule."""
