"""The dynamics ensemble, and the policy updates of ME-TRPO, ME-PPO and MB-MPO."""
