"""Measures training on a GPU through the racecar command, and races each model on the CPU.

    ./run shell python benchmarks/gpu.py

A rate is that of the whole run, with its traces, checkpoints and evaluations.
"""

import argparse
import tempfile
from pathlib import Path

from learning import report, train

RUNS = {
    "compact": ("--seconds", 10),
    "convolutional": ("--seconds", 10, "--network", "convolutional"),
    "declared": ("--seconds", 30, "--network", "declared"),
    "randomised": (
        "--seconds",
        20,
        "--network",
        "convolutional",
        "--randomise",
        "--race-type",
        "HEAD_TO_BOT",
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", action="append", choices=RUNS, help="measure just this run")
    with tempfile.TemporaryDirectory() as scratch:
        for name in parser.parse_args().only or RUNS:
            race = RUNS[name][4:]
            run = train(Path(scratch), "--device", "cuda", *RUNS[name])
            report(name, run, *race, "--trials", 100, "--spread-starts")
