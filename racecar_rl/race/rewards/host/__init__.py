"""The inside of a process that runs a user's reward file. It imports no numba, so that it starts quickly.

The file gets a process to itself because its streams, logging, random generators and imports are replaced.
"""
