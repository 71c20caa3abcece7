"""A class of scripted students who all press Train at once, and then enter a race.

    python benchmarks/classroom.py --students 25
    python benchmarks/classroom.py --students 250 --seconds 60
    python benchmarks/classroom.py --rounds 10

Each student asks the server what the page would, as often. They share the server's cores.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import urllib3

REWARDS = ("Stay in the middle", "Cover ground quickly", "Slow down for bends")
PAGE = ("", "style.css", "studio/studio.js", "studio/workshop.js", "editor/ace.js")


class Person:
    def __init__(self, url: str, key: str, delays: list[float]) -> None:
        self.url, self.key, self.delays = url, key, delays
        self.connection = urllib3.PoolManager(retries=3)
        self.raced: list[tuple[float, float | None]] = []
        """For each round, the seconds from pressing Train to a result, and the race's time."""

    def fetch(self, method: str, route: str, body: Any = None) -> bytes:
        began, headers = time.monotonic(), {"Authorization": f"Bearer {self.key}"}
        response = self.connection.request(method, self.url + route, json=body, headers=headers)
        self.delays.append(time.monotonic() - began)
        assert response.status == 200, response.data
        return response.data

    def __call__(self, method: str, route: str, body: Any = None) -> Any:
        return json.loads(self.fetch(method, f"api/{route}", body))

    def wait(self, job: dict[str, Any]) -> dict[str, Any]:
        pause = 0.1
        while (job := self("GET", f"jobs/{job['id']}"))["state"] in ("waiting", "running"):
            time.sleep(pause)
            pause = min(1.4 * pause, 3)
        assert job["state"] == "done", job
        return job

    def study(self, number: int, code: str, race: int, rounds: int, bell: threading.Barrier) -> None:
        for route in PAGE:
            self.fetch("GET", route)
        self.key = self("POST", "join", {"code": code, "name": f"Student {number}"})["key"]
        offered = self("GET", "catalogue")
        draft = offered["draft"] | {"reward": offered["examples"][REWARDS[number % len(REWARDS)]]}
        for _ in range(rounds):
            self("GET", f"jobs/{self.wait(self('POST', 'checks', draft))['id']}/replay")
            bell.wait()
            began, model, seen = time.monotonic(), self("POST", "models", draft)["id"], 0
            while (job := self("GET", "desk")["models"][0])["state"] in ("waiting", "running"):
                if job["state"] == "running":
                    seen += len(self("GET", f"jobs/{model}/replay?after={seen}").get("generations", ()))
                time.sleep(min(0.7 + 0.2 * (job["place"] or 0), 8))
            self("GET", f"entry?id={job['label']['id']}")
            self.wait(self("POST", f"races/{race}/entries", {"model": model}))
            self.raced.append((time.monotonic() - began, self("GET", f"races/{race}")["mine"][-1]["time"]))
            threading.Thread(target=self.watch, args=(race, len(self.raced)), daemon=True).start()
            faster = [[angle, min(round(1.08 * speed, 1), 4)] for angle, speed in draft["actions"]]
            draft |= {"parent": model, "actions": faster}

    def watch(self, race: int, done: int) -> None:
        """The leaderboard, until this student's next result."""
        while len(self.raced) == done:
            self("GET", f"races/{race}")
            time.sleep(2)


def megabytes(server: psutil.Process) -> float:
    total = 0
    for process in (server, *server.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--students", type=int, default=25)
    parser.add_argument(
        "--rounds", type=int, default=1, help="Each clones the last model, with faster actions."
    )
    parser.add_argument("--seconds", type=float, default=7200, help="Stop this long after the first Train.")
    parser.add_argument("--folder", type=Path, help="Keep the class here.")
    options, further = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            "studio",
            options.folder or scratch,
            "--class",
            "--listen",
            "127.0.0.1",
            "--port",
            "0",
            "--json",
        ]
        with subprocess.Popen(
            [sys.executable, "-m", "racecar_rl", *command, *further], stdout=subprocess.PIPE
        ) as server:
            try:
                measure(server, options)
            finally:
                server.terminate()


def measure(server: subprocess.Popen, options: argparse.Namespace) -> None:
    text = b""
    while not text.rstrip().endswith(b"}"):
        text += server.stdout.readline() or sys.exit("The studio did not start.")
    facts, delays, rung = json.loads(text), [], []
    url, _, key = facts["url"].partition("#key=")
    teacher = Person(url, key, delays)
    race = teacher("POST", "races", {"name": "Benchmark", "track": "harbour", "max_entries": 100})["id"]
    students = [Person(url, "", delays) for _ in range(options.students)]
    bell = threading.Barrier(len(students), lambda: rung.append(time.monotonic()))
    threads = [
        threading.Thread(
            target=each.study, args=(k, facts["join_code"], race, options.rounds, bell), daemon=True
        )
        for k, each in enumerate(students)
    ]
    for thread in threads:
        thread.start()
        time.sleep(0.1)
    process, memory, longest = psutil.Process(server.pid), [], 0
    while any(map(threading.Thread.is_alive, threads)) and not (
        rung and time.monotonic() > rung[0] + options.seconds
    ):
        memory.append((megabytes(process), len(process.children(recursive=True))))
        longest = max(longest, *(each["place"] or 0 for each in teacher("GET", "class")["students"]))
        time.sleep(2)
    threading.excepthook = lambda _: None  # those who still wait will lose their server
    for number in range(options.rounds):
        if results := [each.raced[number] for each in students if len(each.raced) > number]:
            waits, times = [wait for wait, _ in results], [seconds for _, seconds in results if seconds]
            print(
                f"Round {number + 1}: {len(results)} raced, after {min(waits):.0f} to {max(waits):.0f} s. "
                f"{len(times)} finished, the best in {min(times, default=np.nan):.1f} s."
            )
    median, slow, slowest = 1000 * np.percentile(delays, [50, 95, 100])
    print(f"{len(delays):,} requests: median {median:.0f} ms, 95 % {slow:.0f} ms, slowest {slowest:.0f} ms.")
    peak, children = np.max(memory, axis=0)
    print(f"At most {peak:,.0f} MB resident, {children + 1:.0f} processes, and {longest} in the queue.")


if __name__ == "__main__":
    main()
