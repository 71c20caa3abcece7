"""Measures the figures of docs/performance.md and benchmarks/README.md, through the racecar command.

    ./run tracks download reinvent_base reInvent2019_wide
    ./run shell python benchmarks/learning.py laps objects

Run it on an otherwise idle machine.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from command import BASE, HERE, TWO_SPEEDS, megabytes, progress, racecar, train

from racecar_rl.parallel.cores import usable_cores

CENTRE_LINE = HERE.parent / "examples/centre_line.py"
SEEDS = [0, 1, 2]


def report(label: str, run: dict[str, Any], *race: object) -> float:
    """Print how a run learned, and how its best checkpoint drives. Returns its percentage of clean laps."""
    race = race or ("--trials", 100, "--spread-starts")
    laps = racecar("evaluate", run["run"], "--resets", 0, *race)["cars"][0]["summary"]
    learned = next((row for row in progress(run) if row["laps_completed"] >= 90), None)
    when = (
        "never"
        if learned is None
        else f"by {learned['seconds']:.0f} s and {learned['episodes']:.0f} episodes"
    )
    print(
        f"{label}: {laps['clean']} of {laps['trials']} laps, median {laps['median_lap_seconds'] or 0:.2f} s; "
        f"90 % of training laps {when}; trained {run['seconds']:.0f} s ({run['wall']:.0f} s in all) "
        f"at {run['steps'] / run['seconds']:,.0f} steps/s",
        flush=True,
    )
    return 100 * laps["clean"] / laps["trials"]


def laps(folder: Path) -> None:
    for seed in SEEDS:
        report(f"20 s, seed {seed}", train(folder, *BASE, *TWO_SPEEDS, "--seconds", 20, "--seed", seed))


def objects(folder: Path) -> None:
    for race_type in ("OBJECT_AVOIDANCE", "HEAD_TO_BOT"):
        race, shares = ("--race-type", race_type), []
        for seed in SEEDS:
            run = train(folder, "--track", "reInvent2019_wide", *race, "--seconds", 120, "--seed", seed)
            shares.append(report(f"{race_type}, seed {seed}", run, *race, "--trials", 500, "--seed", 100))
        print(f"{race_type}: median {median(shares):.1f} %, lowest {min(shares):.1f} %", flush=True)


def continuous(folder: Path) -> None:
    ranges = {"steering_angle": {"low": -30, "high": 30}, "speed": {"low": 1, "high": 2}}
    metadata = {"action_space": ranges, "action_space_type": "continuous", "sensor": ["FRONT_FACING_CAMERA"]}
    (folder / "continuous.json").write_text(json.dumps(metadata | {"version": "5"}))
    for algorithm in ("ppo", "sac"):
        files = ("--model-metadata", folder / "continuous.json", "--reward", CENTRE_LINE)
        report(f"continuous {algorithm}", train(folder, *BASE, *files, "--algorithm", algorithm))


def cloud(folder: Path) -> None:
    """Run this one in a DeepRacer-for-Cloud folder, with its default run.env and custom_files/."""
    report("DeepRacer-for-Cloud's files", train(folder, "--params", "run.env", "--reward", CENTRE_LINE))


def costly_reward(folder: Path, microseconds: int) -> Path:
    """The centre-line example, after a fixed amount of processor time. A reward's own clock is simulated."""
    path = folder / "costly.py"
    path.write_text(
        f"{CENTRE_LINE.read_text()}\n"
        "import time\n"
        "plain = reward_function\n"
        "def reward_function(params):\n"
        f"    end = time.thread_time() + {microseconds}e-6\n"
        "    while time.thread_time() < end:\n"
        "        pass\n"
        "    return plain(params)\n"
    )
    return path


def slow_reward(folder: Path) -> None:
    """The racing-line example, with a line of so many points that a call takes about 200 us in Python."""
    source = (HERE.parent / "examples/racing_line.py").read_text()
    denser = "import numpy\nLINE = numpy.linspace(LINE, LINE[1:] + LINE[:1], 25, False, axis=1)"
    denser += ".reshape(-1, 3).tolist()"
    (path := folder / "line.py").write_text(f"{source}\n{denser}\n")
    job = ("--track", "oval", "--seconds", 8, "--reward")
    cost = racecar("check", "--track", "oval", "--reward", path)["trial"]["microseconds_per_call"]
    runs = (train(folder, *job, *more) for more in (["progress"], [path], [path, "--no-compile-reward"]))
    builtin, compiled, plain = (run["steps"] / run["seconds"] for run in runs)
    print(
        f"a {cost:.0f} us reward against a built-in one's {builtin:,.0f} steps/s: "
        f"{compiled / builtin:.2f} compiled, and {plain / builtin:.2f} in Python"
    )


def comparing(folder: Path) -> None:
    rewards = ("progress", "centre-line", HERE.parent / "examples/fast_progress.py")
    varied = [word for reward in rewards for word in ("--reward", reward)]
    result = racecar(
        "compare", *BASE, *varied, "--seeds", 5, "--steps", 200_000, "--out", folder / "compared"
    )
    ideal = (
        sum(run["processor_seconds"] for each in result["variants"] for run in each["runs"]) / usable_cores()
    )
    print(
        f"15 runs took {result['wall']:.0f} s, or {result['wall'] / ideal:.2f} times their share of the cores"
    )


def video(folder: Path) -> None:
    plain, filmed = (train(folder, *BASE, "--seconds", 45, flag) for flag in ("--no-video", "--video"))
    print(f"training with --video: {filmed['steps'] / plain['steps']:.2f} times the steps without")
    race = racecar("evaluate", filmed["run"], "--video")
    print(f"three videos of {race['cars'][0]['summary']['total_seconds']:.1f} s: {race['wall']:.1f} s in all")


def workers(folder: Path) -> None:
    slow = (*BASE, "--reward", costly_reward(folder, 1000), "--reward-processes", 1, "--seconds", 40)
    one, two = (
        run["steps"] / run["seconds"] for n in (1, 2) for run in [train(folder, *slow, "--workers", n)]
    )
    print(f"a 1 ms reward: {one:,.0f} steps/s with one worker, and {two / one:.2f} times that with two")


def soak(folder: Path) -> None:
    """Memory and speed in each minute of twenty."""
    command = [
        "racecar",
        "train",
        *BASE,
        "--seconds",
        "1200",
        "--out",
        str(folder / "long"),
        "--no-final-video",
    ]
    memory = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            memory.append((time.time(), megabytes(process.pid)))
            time.sleep(1)
    rows = progress({"run": folder / "long"})
    for minute in range(2, 21):
        first, *_, last = (row for row in rows if minute - 1 <= row["seconds"] / 60 <= minute)
        rate = (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])
        held = median(size for at, size in memory if first["wall_clock"] <= at <= last["wall_clock"])
        print(f"minute {minute}: {rate:,.0f} steps/s, {held:.0f} MB")
    print(f"on disk: {sum(path.stat().st_size for path in (folder / 'long').rglob('*')) / 1e6:.0f} MB")


BENCHMARKS = {
    each.__name__: each
    for each in (laps, objects, continuous, cloud, slow_reward, comparing, video, workers, soak)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS, help="for laps and objects")
    options = parser.parse_args()
    SEEDS[:] = options.seeds
    with tempfile.TemporaryDirectory() as scratch:
        racecar(
            "train", "--out", f"{scratch}/warm-up", "--steps", 1, "--reward", CENTRE_LINE
        )  # compiles kernels
        for name in options.names:
            BENCHMARKS[name](Path(scratch))
