"""Redraws docs/images/algorithms.svg: every algorithm's test laps against the steps that it has driven.

    ./run shell python benchmarks/algorithms.py [--seeds N] [--out FOLDER]

Each has its own defaults, on the default track, for about as many steps as it needs.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from racecar_rl.experiments.comparison import Comparison, Design
from racecar_rl.experiments.summary import FIGURE, describe_comparison, store_comparison

STEPS = {"PPO": 150_000, "SAC": 25_000, "ME-TRPO": 600, "MB-MPO": 900, "MPC": 400, "GCG": 6000}
PICTURE = Path(__file__).parents[1] / "docs/images/algorithms.svg"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=3, metavar="N")
    parser.add_argument("--out", help="a folder that keeps the runs, and in which the benchmark can go on")
    given = parser.parse_args()
    variants = {
        name: {"algorithm": name.lower(), "steps": steps, "curve_trials": 10} for name, steps in STEPS.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        design = Design(variants, list(range(given.seeds)), trials=20)
        store_comparison(result := Comparison(given.out or scratch, True, {}).run(design))
        shutil.copyfile(Path(result.out, FIGURE), PICTURE)
    print(describe_comparison(result))
