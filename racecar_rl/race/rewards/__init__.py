"""Rewards: the built-in ones, and a user's reward_function.py."""
