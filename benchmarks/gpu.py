"""Measures training on a GPU through the racecar command, and races each model on the CPU.

    ./run shell python benchmarks/gpu.py

A rate is that of the whole run, with its traces, checkpoints and evaluations.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import fmean

from command import progress, train
from learning import report

BOTS = ("--race-type", "HEAD_TO_BOT")
RUNS = {
    # The options for training, and those for racing.
    "compact": (("--seconds", 10), ()),
    "convolutional": (("--seconds", 10, "--network", "convolutional"), ()),
    "declared": (("--seconds", 30, "--network", "declared"), ()),
    "everything": (
        ("--seconds", 20, "--network", "convolutional", "--randomise", "--track", "random:0-255", *BOTS),
        ("--track", "harbour", *BOTS),
    ),
}


def measure(name: str, folder: Path) -> None:
    training, racing = RUNS[name]
    run = train(folder, "--device", "cuda", *training)
    report(name, run, *racing, "--trials", 100, "--spread-starts")
    rows = progress(run)
    shares = {key: fmean(row[key] for row in rows) for key in rows[0] if key.endswith("_share")}
    print("   ", ", ".join(f"{key.removesuffix('_share')} {share:.0%}" for key, share in shares.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", action="append", choices=RUNS, help="measure just this run")
    names = parser.parse_args().only or RUNS
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            measure(name, Path(scratch))
