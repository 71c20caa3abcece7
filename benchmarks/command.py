"""Runs the racecar command for the benchmarks, and reads what it leaves."""

import contextlib
import csv
import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BASE = ("--track", "reinvent_base")
TWO_SPEEDS = ("--model-metadata", HERE / "two_speeds.json")


def racecar(*arguments: object) -> dict[str, Any]:
    """Its result, its "wall" seconds, and the most "megabytes" that it was seen to hold."""
    command, start, most = ["racecar", *map(str, arguments), "--json"], time.monotonic(), 0.0
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        while process.returncode is None:
            most = max(most, megabytes(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.2)
        if process.returncode:
            errors.seek(0)
            raise SystemExit(errors.read())
    return json.loads(output) | {"wall": time.monotonic() - start, "megabytes": most}


def train(folder: Path, *arguments: object) -> dict[str, Any]:
    return racecar("train", "--out", folder / "run", "--overwrite", "--no-final-video", *arguments)


def launch(folder: Path, **options: object) -> dict[str, Any]:
    """Train through the ROS 2 nodes, on the base track with two speeds."""
    options |= {"track": BASE[1], "model_metadata": TWO_SPEEDS[1]}
    options |= {"out": folder / "run", "overwrite": True, "final_video": False}
    return racecar("launch", "training.launch.py", *(f"{name}:={value}" for name, value in options.items()))


def progress(run: dict[str, Any]) -> list[dict[str, float]]:
    with Path(run["run"], "metrics/progress.csv").open() as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


def megabytes(process: int) -> float:
    """The resident memory of a process and its descendants."""
    try:
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        children = " ".join(file.read_text() for file in Path(f"/proc/{process}/task").glob("*/children"))
    except OSError:  # it has just ended
        return 0.0
    return pages * resource.getpagesize() / 2**20 + sum(megabytes(int(child)) for child in children.split())
