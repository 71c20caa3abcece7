"""One package for each algorithm. The rest of racecar_rl knows them only through `registry`."""
