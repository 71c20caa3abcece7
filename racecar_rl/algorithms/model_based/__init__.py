"""ME-TRPO, MB-MPO and MPC, whose data, model and policy workers take turns or run at once."""
