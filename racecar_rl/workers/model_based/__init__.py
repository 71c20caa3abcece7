"""The data, model and policy workers of ME-TRPO, MB-MPO and MPC, in turn or all at once."""
