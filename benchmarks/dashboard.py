"""Measures what watching a run costs: the figures of benchmarks/README.md. Needs Linux, and `chromium`.

./run shell python benchmarks/dashboard.py [--seconds 60]
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from racecar_rl.report.curves import read_curves
from racecar_rl.store.local import LocalStore

RACECAR = [sys.executable, "-m", "racecar_rl"]


@contextmanager
def running(*arguments: str) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        [*RACECAR, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def cpu_seconds(process: subprocess.Popen) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(run: Path, server: subprocess.Popen, seconds: float) -> str:
    before, used = read_curves(LocalStore(run)), cpu_seconds(server)
    time.sleep(seconds)
    after, used = read_curves(LocalStore(run)), cpu_seconds(server) - used
    speed = (after.steps - before.steps) / (after.seconds - before.seconds)
    return f"{speed:,.0f} steps/s; the server used {60 * used / seconds:.2f} CPU seconds a minute"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    with (
        TemporaryDirectory() as folder,
        running("train", "--seconds", "100000", "--out", f"{folder}/a"),
        running("dashboard", folder, "--port", "0", "--json") as server,
        sync_playwright() as playwright,
    ):
        address = json.loads(b"".join(itertools.islice(server.stdout, 4)))["url"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 860})
        page.goto(f"{address}#run=a")
        for part in (".plan", "[data-measure=lap_time]"):  # past start-up, and the first crashes
            page.wait_for_selector(part, timeout=300_000)
        print("Watched:  ", measure(Path(folder, "a"), server, seconds))
        browser.close()
        print("Unwatched:", measure(Path(folder, "a"), server, seconds))


if __name__ == "__main__":
    main()
